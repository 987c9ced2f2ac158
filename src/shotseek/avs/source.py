"""A source turns a query into a score for each row of a scope."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from shotseek.avs.query import Query
from shotseek.fusion.combine import best_rows, top_rows
from shotseek.records import Floats, Indices, Rows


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

    part_of: str = ""
    """The source that this one expands, of whose weight its own `weight` is a share."""
    rows: Indices | None = None
    """A rising shortlist. `ceiling` then holds the exact scores of these rows alone."""

    def best(self, k: int) -> tuple[Indices, Floats]:
        if self.rows is None:
            return best_rows(self.ceiling, self.exact, k)
        places = top_rows(self.ceiling, k)
        return self.rows[places], self.ceiling[places]

    def narrowed(self, rows: Indices) -> "Scores":
        """The answer for some rising rows alone, which are numbered from 0 and include any shortlist."""
        if self.rows is None:
            scores = self.exact(rows)
        else:
            scores, is_new = (
                np.empty(len(rows), np.float32),
                np.isin(rows, self.rows, invert=True, kind="sort"),
            )
            scores[~is_new], scores[is_new] = self.ceiling, self.exact(rows[is_new])
        return replace(
            self,
            ceiling=scores,
            exact=scores.take,
            moment=lambda place: self.moment(int(rows[place])),
            empty=None if self.empty is None else self.empty[rows],
            rows=None,
        )

    def for_tuning(self) -> Floats:
        if self.empty is None:
            return self.ceiling
        return np.where(self.empty, np.fmin.reduce(self.ceiling), self.ceiling)


class Source(Protocol):
    def scan(self, queries: Sequence[Query], *, exactly: bool = False) -> Sequence[Scores | None]:
        """Answer each query, or give None where the source has nothing to say.

        With `exactly`, each ceiling is the exact score, however long that takes.
        """
