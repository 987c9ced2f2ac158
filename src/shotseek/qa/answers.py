"""How to answer, and what comes back."""

from dataclasses import dataclass
from typing import Literal, get_args

from shotseek.errors import UsageError

Method = Literal["auto", "encoder", "shortlist", "localize", "uniform", "voting", "text"]
MomentMethod = Literal["auto", "encoder", "shortlist", "localize"]
Retrieve = Literal["both", "frames", "text"]

FRAMES = 4
MAX_FRAMES = 32
WINDOWS = 10


@dataclass(frozen=True)
class Citation:
    """A moment that an answer rests on. `time` is None for shots that were imported without times.

    `source` says where `text` is from: speech, captions, sounds or objects, or `frame` for the picture.
    """

    video_id: str
    shot_id: str
    time: float | None
    text: str
    source: str


@dataclass(frozen=True)
class Answer:
    """`answer` is None where there is no evidence. `ranked` has every answer that was weighed, best first."""

    answer: str | None
    confidence: float
    evidence: tuple[Citation, ...]
    ranked: tuple[str, ...] = ()


@dataclass(frozen=True)
class Window:
    """A stretch of a video. `score` is the mean of its frames' scores."""

    start: float
    end: float
    score: float


@dataclass(frozen=True)
class Approach:
    """docs/ask.md describes the first four. A benchmark wants `guesses` answers, even without evidence."""

    method: Method = "auto"
    retrieve: Retrieve = "both"
    k: int = FRAMES
    describe: bool = True
    guesses: int = 0

    def __post_init__(self) -> None:
        check_choice("method", self.method, Method)
        check_choice("retrieve", self.retrieve, Retrieve)
        if not isinstance(self.k, int) or not 1 <= self.k <= MAX_FRAMES:
            raise UsageError(f"k must be from 1 to {MAX_FRAMES}, not {self.k!r}.")


def check_choice(name: str, value: object, kind: object) -> None:
    if value not in get_args(kind):
        raise UsageError(f"There is no {name} {value!r}. Choose from {', '.join(get_args(kind))}.")
