"""The weights of sources, and their file: JSON that a person can edit."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import get_args

from shotseek.errors import FormatError, UsageError
from shotseek.files import PathLike, read_text, write_text
from shotseek.records import FusionMethod, Unit
from shotseek.runs.tables import json_values

_MOST = 1_000_000  # far beyond any use, and safe to add up as float32
_EXAMPLE = '{"weights": {"first": 1.0, "second": 0.4}}'


@dataclass(frozen=True)
class Weights:
    """A weight for each source by name, and the conditions under which the weights hold."""

    weights: Mapping[str, float]
    method: FusionMethod = "minmax"
    normalised_over: str = "library"  # or "folder X", or "runs"
    unit: Unit = "shot"
    revisions: Mapping[str, str] = field(default_factory=dict)  # of the model behind a source

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Mapping):
            raise UsageError(f"Give a weight for each source by name, as in {_EXAMPLE}.")
        for name, weight in self.weights.items():
            is_number = isinstance(weight, int | float) and not isinstance(weight, bool)
            if not is_number or not 0 <= weight <= _MOST:
                raise UsageError(f"The weight of {name!r} must be a number, 0 to {_MOST:,}, not {weight!r}.")
        if not any(self.weights.values()):
            raise UsageError("At least one source needs a weight above 0.")
        for name, value, choices in ("method", self.method, FusionMethod), ("unit", self.unit, Unit):
            if value not in get_args(choices):
                raise UsageError(f"The {name} must be {' or '.join(get_args(choices))}, not {value!r}.")
        if not isinstance(self.normalised_over, str):
            raise UsageError(f"normalised_over must be text such as 'library', not {self.normalised_over!r}.")
        if not isinstance(self.revisions, Mapping) or {*map(type, self.revisions.values())} - {str}:
            raise UsageError(f"revisions must give a text for each source by name, not {self.revisions!r}.")


def read_weights(path: PathLike) -> Weights:
    """Read a weights file. Every key but `weights` may be left out."""
    keys = [key.name for key in fields(Weights)]
    values = [value for _, value in json_values(path, read_text(path))]
    try:
        match values:
            case [{"weights": _} as content]:
                if unknown := [key for key in content if key not in keys]:
                    raise UsageError(f"The key {unknown[0]!r} is unknown. Choose from {', '.join(keys)}.")
                return Weights(**content)
        raise UsageError(f"Expected an object such as {_EXAMPLE}.")
    except UsageError as error:
        raise FormatError(f"{path}: {error}") from error


def write_weights(weights: Weights, path: PathLike) -> None:
    write_text(path, json.dumps(asdict(weights), indent=2, ensure_ascii=False) + "\n")
