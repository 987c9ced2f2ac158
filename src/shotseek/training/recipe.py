"""What a recipe gives the loop, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from shotseek.config import Settings
from shotseek.models.checkpoint import Checkpoint
from shotseek.records import Progress

if TYPE_CHECKING:
    from shotseek.qa.retrieval import Retriever

Example = TypeVar("Example")


class Options(BaseModel):
    """What every recipe takes. A recipe's subclass adds its own options, and may change these defaults."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    model: str = ""
    epochs: int = Field(10, ge=1)
    batch_size: int = Field(32, ge=1)
    micro_batch: int = Field(0, ge=0)  # the examples in memory at once; 0 for the whole batch
    learning_rate: float = Field(1e-3, gt=0)
    weight_decay: float = Field(0.01, ge=0)
    warmup_steps: int = Field(0, ge=0)
    decay: bool = True  # of the learning rate, in a line to zero
    validation: float = Field(0.1, gt=0, lt=1)
    check_steps: int = Field(0, ge=0)  # between validations; 0 for an epoch
    patience: int = Field(3, ge=0)  # validations without a better score; 0 never to stop early
    keep: Literal["best", "last"] = "best"
    seed: int = Field(0, ge=0)


@dataclass(frozen=True)
class Job:
    """One training. `base` is the model that it starts from, and `settings.device` is never `auto`."""

    videos: dict[str, Path]
    labels: Path | None
    base: Checkpoint
    settings: Settings
    progress: Progress
    retriever: Callable[[Path], "Retriever"] | None = None  # looks in one file as `ask` does
    failed: dict[Path, str] = field(default_factory=dict)  # the cause for each file that could not be read


class Recipe(ABC, Generic[Example]):
    """The constructor reads the labels, computes frozen features, and sets the three attributes below.

    The loop seeds torch before that and before every step. So a recipe that draws only on torch's global
    generator, and keeps no state outside `model`, resumes to the same weights.
    """

    model: Any
    """A torch module on the job's device. Its parameters that require gradients are trained."""
    training: Sequence[Example]
    validation: Sequence[Example]

    options_type: ClassVar[type[Options]] = Options
    needs_labels: ClassVar[bool] = True
    measure: str
    """The name of the validation score."""
    lower_is_better = False
    mixed_precision = False
    """Whether `loss` and `score` run under autocast to bfloat16."""

    @abstractmethod
    def __init__(self, job: Job, options: Any) -> None: ...

    @staticmethod
    @abstractmethod
    def default_model(settings: Settings) -> str:
        """The spec to start from, where the option `model` names none."""

    @abstractmethod
    def loss(self, batch: Sequence[Example]) -> Any:
        """The mean loss of some of `training`, as a tensor. The model is in training mode."""

    @abstractmethod
    def score(self) -> float:
        """The score on `validation`. The model is in evaluation mode, with no gradients."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write the model, which has its best weights and is not used again, so that `hf:folder` loads it."""

    def baselines(self) -> dict[str, float]:
        """The validation scores of plain methods, by name, to report beside the model's."""
        return {}

    def saved(self, folder: Path) -> None:
        """Called once the folder is complete, and so has its final revision."""
