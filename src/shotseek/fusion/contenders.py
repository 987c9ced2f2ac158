"""Rank one topic under many weightings, looking only at the rows that can reach its top 1,000.

The rankings equal `top_rows(weighted_sum(...))` over all rows, ties included. Three bounds narrow the rows:

1. Once: the *corner* is a score for each source such that 1,000 rows reach all of them. A row that is below
   the corner in every source loses to those rows under any weights.
2. For each source tried: a row's *lead* is the most by which it passes the corner in any source. With the
   rows sorted by lead, all beyond some point are too weak.
3. Among the rest: a row's score is a straight line in the weight tried, so two weights tell for all.

Each bound leaves room for rounding. Rows that score 0 cannot be beaten by a margin, but ties go to the
lower row, so the first 1,000 rows stand for them all.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from shotseek.errors import UsageError
from shotseek.fusion.combine import bounds, min_max, weighted_sum
from shotseek.fusion.topic_scores import TopicScores
from shotseek.records import Floats, Indices
from shotseek.runs.run import DEPTH

MAX_WEIGHT = 2.0
NO_HIT = -1
"""Ends a ranking where the weighted sources offer no more rows."""

_SAMPLE_SIZE = 8192
_QUANTILES = 1 - 0.5 ** np.arange(1, 11, 0.125)
_HEAD = 16 * DEPTH  # this many rows of highest lead hold most of any top 1,000

_Weighting = Mapping[str, float]


class Contenders:
    """The rows of a topic that matter while each weight is from `least_weight` to MAX_WEIGHT."""

    def __init__(self, topic: TopicScores, least_weight: float) -> None:
        self.row_count = _row_count(topic)
        self._from_lists, self._answered = topic.from_lists, set(topic.sources)
        limits = _limits(topic)
        # A sum of n terms is at most n * MAX_WEIGHT, and takes a few times n roundings.
        self._rounding = 8 * len(limits) ** 2 * MAX_WEIGHT * float(np.finfo(np.float32).eps)

        raw = {name: np.asarray(topic.sources[name]) for name in limits}
        rows, self._corner = _near_corner(raw, limits, self.row_count, self._rounding / least_weight)
        scaled = {name: min_max(raw[name].take(rows), *limits[name]) for name in limits}
        lead = np.full(len(rows), -1, np.float32)
        for name, ceiling in _ceilings(scaled).items():
            np.maximum(lead, ceiling - self._corner[name], out=lead)

        order = np.argsort(-lead)
        self._rows, self._minus_lead = rows.take(order), -lead.take(order)
        for scores in scaled.values():
            scores[:] = scores.take(order)
        self._scaled, self._ceilings = scaled, _ceilings(scaled)

    def rank(self, weights: _Weighting) -> Indices:
        """Return the best rows under one weighting, best first."""
        known = {name: weight for name, weight in weights.items() if name in self._scaled}
        if self._answered.isdisjoint(weights):
            return np.array([NO_HIT])
        if not known:  # every row ties
            return np.arange(min(self.row_count, DEPTH))
        last, weight = known.popitem()
        return next(self.rank_additions(known, [last], np.array([weight], np.float32)))[0]

    def rank_additions(self, chosen: _Weighting, names: Sequence[str], grid: Floats) -> Iterator[Indices]:
        """For each name, yield a ranking for each weight of the rising `grid` at which it joins `chosen`."""
        named, chosen = chosen, {name: weight for name, weight in chosen.items() if name in self._scaled}
        base = self._sum(chosen, _HEAD)
        for name in names:
            if name not in self._scaled:
                yield np.tile(self.rank({**named, name: 1}), (len(grid), 1))
                continue
            places = np.arange(len(base))
            if len(self._rows) > 2 * DEPTH:
                bar = self._bar(chosen, base, name, grid)
                end = self._end(chosen, name, grid, bar)
                if end > len(base):
                    base = self._sum(chosen, end + end // 2)  # with room for the next name
                places = self._above(base[:end], name, grid, bar)
            yield self._order(self._rows.take(places), self._totals(chosen, base, name, grid, places))

    def _sum(self, weights: _Weighting, end: int) -> Floats:
        """Return the most that the rows before `end` can score: their very scores, if there are no gaps."""
        if not weights:
            return np.zeros(min(end, len(self._rows)), np.float32)
        return weighted_sum([self._ceilings[name][:end] for name in weights], list(weights.values()))

    def _totals(self, chosen: _Weighting, base: Floats, name: str, grid: Floats, places: Indices) -> Floats:
        """Return the fused scores at `places`, shaped (grid, places)."""
        if self._ceilings is self._scaled:
            terms = [(base, 1.0)]
        else:
            terms = [(self._scaled[other], weight) for other, weight in chosen.items()]
        scaled, weights = zip(*terms, (self._scaled[name], grid[:, np.newaxis]), strict=True)
        return weighted_sum([scores.take(places) for scores in scaled], weights)

    def _at_ends(self, base: Floats, name: str, grid: Floats) -> list[Floats]:
        return [base + weight * self._ceilings[name][: len(base)] for weight in (grid[0], grid[-1])]

    def _bar(self, chosen: _Weighting, base: Floats, name: str, grid: Floats) -> NDArray[np.float64]:
        """Return, for each weight, a score that 1,000 rows pass by more than rounding."""
        first, last = (
            ends >= np.partition(ends, -DEPTH)[-DEPTH] for ends in self._at_ends(base[:_HEAD], name, grid)
        )
        totals = self._totals(chosen, base, name, grid, np.flatnonzero(first | last))
        totals.partition(-DEPTH)
        return totals[:, -DEPTH].astype(np.float64) - self._rounding

    def _end(self, chosen: _Weighting, name: str, grid: Floats, bar: NDArray[np.float64]) -> int:
        """Return how many rows have the lead that it takes to reach `bar` at some weight."""
        at_corner = sum(chosen[other] * self._corner[other] for other in chosen) + grid * self._corner[name]
        needed = (bar - at_corner) / (sum(chosen.values()) + grid)
        return int(np.searchsorted(self._minus_lead, np.float32(-needed.min()), side="right"))

    def _above(self, base: Floats, name: str, grid: Floats, bar: NDArray[np.float64]) -> Indices:
        """Return the places that reach a straight line under `bar`, which they must do at one of its ends."""
        line = np.interp(grid, grid[[0, -1]], bar[[0, -1]])
        line -= (line - bar).max()
        first, last = self._at_ends(base, name, grid)
        above = (first >= float(line[0])) | (last >= float(line[-1]))
        if line.min() <= 0:
            above &= (last > 0) | (self._rows[: len(base)] < DEPTH)
        return np.flatnonzero(above)

    def _order(self, rows: Indices, totals: Floats) -> Indices:
        """Return the best of `rows` under each row of `totals`, the lower row first on a tie."""
        # Floats from 0 up sort as their bits do, and sorting keys that end in the row is several times
        # faster than a stable argsort.
        keys = np.abs(totals).view(np.int32).astype(np.int64)
        keys <<= 32
        np.subtract(rows, keys, out=keys)
        keys.sort()
        best = keys[:, :DEPTH] & 0xFFFFFFFF
        if self._from_lists:
            best[keys[:, :DEPTH] >= 0] = NO_HIT
        return best


def _row_count(topic: TopicScores) -> int:
    counts = {name: len(scores) for name, scores in topic.sources.items()}
    if len(set(counts.values())) > 1:
        raise UsageError(f"The sources of topic {topic.topic} must score the same rows, but have {counts}.")
    return max(counts.values(), default=0)


def _limits(topic: TopicScores) -> dict[str, tuple[float, float]]:
    """Return the bounds of each source that is not constant."""
    if topic.from_lists:
        return dict.fromkeys(topic.sources, (0.0, 1.0))
    limits = {name: bounds(scores) for name, scores in topic.sources.items()}
    for name, (low, high) in limits.items():
        if low == -np.inf or high == np.inf:
            raise UsageError(f"{name} has infinite scores for topic {topic.topic}. Give NaN for no score.")
    return {name: (low, high) for name, (low, high) in limits.items() if low < high}


def _near_corner(
    raw: Mapping[str, Floats], limits: Mapping[str, tuple[float, float]], count: int, margin: float
) -> tuple[Indices, dict[str, float]]:
    """Return the rows that have a gap or come within `margin` of the corner somewhere, and the corner.

    The margin and the corner that is returned are on the scale from 0 to 1.
    """
    if count <= DEPTH or not raw:
        return np.arange(min(count, DEPTH)), dict.fromkeys(raw, 0.0)
    corner = {}
    beaten = np.ones(count, bool)
    for name, reached in zip(
        raw, _corner(list(raw.values()), [limits[name][0] for name in raw]), strict=True
    ):
        low, high = limits[name]
        corner[name] = (reached - low) / (high - low)
        bar = np.float32(reached - margin * (high - low))
        beaten &= raw[name] < bar if bar > low else raw[name] == low
    beaten[:DEPTH] = False
    return np.flatnonzero(~beaten), corner


def _corner(sources: Sequence[Floats], lows: Sequence[float]) -> Sequence[float]:
    """Return a high score for each source, such that 1,000 rows reach all of them at once."""
    samples = [
        np.fmax(scores[:: len(scores) // _SAMPLE_SIZE + 1], low)
        for scores, low in zip(sources, lows, strict=True)
    ]
    corner = lows
    for higher in np.quantile(samples, _QUANTILES, axis=1, method="lower"):
        rows = np.flatnonzero(reduce(np.logical_and, map(np.greater_equal, sources, higher)))
        if len(rows) < DEPTH:
            break
        corner, sources = higher.tolist(), [scores.take(rows) for scores in sources]
    return corner


def _ceilings(scaled: dict[str, Floats]) -> dict[str, Floats]:
    """Fill each gap with the most that can stand in for it. Without gaps, return `scaled` itself."""
    gappy = [name for name, scores in scaled.items() if np.isnan(scores).any()]
    if not gappy:
        return scaled
    most = np.nan_to_num(reduce(np.fmax, scaled.values()))
    return scaled | {name: np.where(np.isnan(scaled[name]), most, scaled[name]) for name in gappy}
