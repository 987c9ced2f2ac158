"""How a training went."""

import json
from dataclasses import asdict, dataclass
from typing import Any, Self


@dataclass(frozen=True)
class TrainingReport:
    """`before`, `after` and `baselines` are scores on the validation videos.

    The saved weights are those of `best_step`, which is 0 if no step improved on the start.
    """

    recipe: str
    spec: str
    base: str
    measure: str
    before: float
    after: float
    baselines: dict[str, float]
    best_step: int
    steps: int
    training_examples: int
    validation_examples: int
    failed: dict[str, str]  # the cause for each file that could not be read
    options: dict[str, Any]
    losses: list[float]  # of each step
    scores: list[tuple[int, float]]  # each validation's step and score
    stamp: str  # stands for the data, the model and the options

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> Self:
        fields = json.loads(text)
        return cls(**fields | {"scores": list(map(tuple, fields["scores"]))})
