"""A source turns a query into a score for each row of a scope."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from shotseek.errors import UsageError
from shotseek.records import Floats, Indices, Pixels, Rows

MAX_QUERY_CHARACTERS = 10_000


@dataclass(frozen=True)
class Query:
    """Words, a picture, or both."""

    text: str = ""
    image: Pixels | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise UsageError(f"A query must be text, not {self.text!r}.")
        image = self.image
        if image is not None and (image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] != 3):
            raise UsageError(
                f"An image must be uint8 of (height, width, 3), not {image.dtype} of {image.shape}."
            )
        if not self.text.strip() and self.image is None:
            raise UsageError("Give something to search for: words, or an image.")
        if len(self.text) > MAX_QUERY_CHARACTERS:
            raise UsageError(f"A query may have {MAX_QUERY_CHARACTERS:,} characters, not {len(self.text):,}.")


class Moment(NamedTuple):
    """The frame or the words of a shot or video that match best."""

    shot: int
    time: float
    start: float
    end: float
    text: str | None = None
    later_times: tuple[float, ...] = ()
    place: int = 0  # among the rows that its pass has for the video

    @classmethod
    def at(cls, rows: Rows, place: int) -> "Moment":
        shot, time, start, end = (rows[column][place].item() for column in cls._fields[:4])
        return cls(shot, time, start, end, place=place)


@dataclass(frozen=True)
class Scores:
    """One source's answer to one query. NaN marks a row that the source has not seen."""

    ceiling: Floats
    """For every row, a number that its exact score does not exceed."""
    exact: Callable[[Indices], Floats]
    moment: Callable[[int], Moment | None]
    weight: float | None = None
    """What the source deserves when nobody has tuned it. None leaves that to its agreement with the first."""
    decisive: bool = False
    """Its rows come first, whatever the other sources say."""
    empty: NDArray[np.bool_] | None = None
    """NaN rows that were seen and held nothing, like a sound file for an encoder. They count as lowest."""

    def for_tuning(self) -> Floats:
        if self.empty is None:
            return self.ceiling
        return np.where(self.empty, np.fmin.reduce(self.ceiling), self.ceiling)


class Source(Protocol):
    def scan(self, queries: Sequence[Query], *, exactly: bool = False) -> Sequence[Scores | None]:
        """Answer each query, or give None where the source has nothing to say.

        With `exactly`, each ceiling is the exact score, however long that takes.
        """
