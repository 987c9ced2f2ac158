"""A source turns a query into a score for each row of a scope."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from shotseek.errors import UsageError
from shotseek.records import Floats, Indices, Pixels, Rows

MAX_QUERY_CHARACTERS = 10_000


@dataclass(frozen=True)
class Query:
    """Words, a picture, or both."""

    text: str = ""
    image: Pixels | None = None

    def __post_init__(self) -> None:
        if not self.text.strip() and self.image is None:
            raise UsageError("Give something to search for: words, or an image.")
        if len(self.text) > MAX_QUERY_CHARACTERS:
            raise UsageError(f"A query may have {MAX_QUERY_CHARACTERS:,} characters, not {len(self.text):,}.")


class Moment(NamedTuple):
    """The frame of a shot or video that matches best."""

    shot: int
    time: float
    start: float
    end: float

    @classmethod
    def at(cls, rows: Rows, index: int) -> "Moment":
        return cls(*(rows[column][index].item() for column in cls._fields))


@dataclass(frozen=True)
class Scores:
    """One source's answer to one query. NaN marks a row that the source has not seen."""

    ceiling: Floats
    """For every row, a number that its exact score does not exceed."""
    exact: Callable[[Indices], Floats]
    moment: Callable[[int], Moment | None]
    weight: float | None = None
    """What the source deserves when nobody has tuned it. None leaves that to its agreement with the first."""


class Source(Protocol):
    def scan(self, queries: Sequence[Query], *, exactly: bool = False) -> Sequence[Scores | None]:
        """Answer each query, or give None where the source has nothing to say.

        With `exactly`, each ceiling is the exact score, however long that takes.
        """
