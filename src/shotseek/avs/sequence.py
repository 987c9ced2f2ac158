"""Find one thing followed by another in the same video."""

from typing import NamedTuple

import numpy as np

from shotseek.avs.ranking import Fusion
from shotseek.avs.scope import Scope
from shotseek.fusion.combine import best_rows
from shotseek.records import Floats, Indices, Unit

_GAP_COST = 0.1  # the share of its score that a pair loses when its parts lie far apart
_GAP_SECONDS = 60  # at which it loses half of that


class Pair(NamedTuple):
    first: int
    second: int
    score: float


class Sequences:
    """A pair of shots scores the geometric mean of its parts, so both must be there.

    Both parts may lie in one shot, if the first one's best moment there is the earlier.
    """

    def __init__(self, scope: Scope, first: Fusion, second: Fusion) -> None:
        self._scope, self._first, self._second = scope, first, second
        self._seconds: dict[int, Floats] = {}  # the second part's exact scores in each video, by its place
        self._pairs: dict[int, Pair] = {}  # by the first row
        self._places = np.repeat(np.arange(len(scope.videos)), np.diff(scope.first_rows))
        # Lifting each video above all later ones makes one running maximum start afresh in each.
        later = _scaled(second, second.ceiling).astype(np.float64)
        lift = (len(scope.videos) - self._places) * (later.max() + 1)
        later = np.maximum.accumulate((later + lift)[::-1])[::-1] - lift
        self._ceiling = np.sqrt(_scaled(first, first.ceiling) * later.astype(np.float32)) + np.float32(1e-6)

    def best(self, k: int, by: Unit) -> list[Pair]:
        """The best pairs that begin in `k` different shots, or videos."""
        if by == "shot":
            rows = best_rows(self._ceiling, self._exact, k)[0].tolist()
        else:
            ceiling = np.maximum.reduceat(self._ceiling, self._scope.first_rows[:-1])
            places, _ = best_rows(
                ceiling, lambda places: self._exact(np.fromiter(map(self._best_in, places), np.intp)), k
            )
            rows = list(map(self._best_in, places))
        return [pair for row in rows if (pair := self._pairs[row]).score > 0]

    def _best_in(self, place: int) -> int:
        begin, end = self._scope.first_rows[place : place + 2]
        return int(
            begin + best_rows(self._ceiling[begin:end], lambda rows: self._exact(begin + rows), 1)[0][0]
        )

    def _exact(self, rows: Indices) -> Floats:
        new = np.array([row for row in rows.tolist() if row not in self._pairs], np.intp)
        for row, score in zip(
            new.tolist(), _scaled(self._first, self._first.exact(new)).tolist(), strict=True
        ):
            self._pairs[row] = self._pair(row, score)
        return np.array([self._pairs[row].score for row in rows.tolist()], np.float32)

    def _pair(self, row: int, first_score: float) -> Pair:
        place, (video, shot) = int(self._places[row]), self._scope.locate(row)
        if place not in self._seconds:
            rows = np.arange(*self._scope.first_rows[place : place + 2])
            self._seconds[place] = _scaled(self._second, self._second.exact(rows))
        gaps = np.nan_to_num(video.shots[shot:, 0] - video.shots[shot, 1]).clip(0)
        scores = np.sqrt(first_score * self._seconds[place][shot:])
        scores = scores * (1 - _GAP_COST * gaps / (gaps + _GAP_SECONDS))
        if not scores.argmax() and not self._is_in_order(row):
            scores[0] = 0
        return Pair(row, row + int(scores.argmax()), float(scores.max()))

    def _is_in_order(self, row: int) -> bool:
        first, second = self._first.moments(row), self._second.moments(row)
        return bool(first and second and first[0].time < second[0].time)


def _scaled(fusion: Fusion, scores: Floats) -> Floats:
    """From 0 to 1, whatever the weights. A lone shot has nothing to be scaled against, and counts fully."""
    if len(fusion.ceiling) == 1 and fusion.moments(0):
        return np.ones_like(scores)
    return np.fmax(scores / np.float32(sum(fusion.weights.values())), 0)
