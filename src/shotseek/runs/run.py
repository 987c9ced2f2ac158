"""A run: ranked ids for each topic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

from shotseek.errors import UsageError

DEPTH = 1000
"""How many shots of a topic NIST accepts and scores."""


@dataclass(frozen=True)
class Ranking:
    """One topic's distinct hits, best first. The order of `ids` is the ranking, even where scores tie."""

    ids: Sequence[str]
    scores: Sequence[float]
    elapsed_seconds: float | None = None


@dataclass(frozen=True)
class Run:
    topics: Mapping[str, Ranking]


def check_depth(k: object) -> None:
    if not isinstance(k, Integral) or int(k) < 1:
        raise UsageError(f"k must be 1 or more, as a whole number, not {k!r}.")
