"""Fuse the sources' answers to one query, and find the best rows exactly."""

from collections.abc import Collection, Mapping
from functools import cache, cached_property

import numpy as np

from shotseek.avs.source import Moment, Scores
from shotseek.fusion.combine import (
    best_rows,
    bottom_rows,
    min_max,
    reciprocal_ranks,
    spread_rows,
    top_rows,
    weighted_sum,
)
from shotseek.records import Floats, FusionMethod, Indices

_RRF_DEPTH = 1000
_BLOCK_ROWS = 65_536  # fused at once, in the processor's cache
_LOWEST_ROWS = 64  # the lowest score is sought among this many of the lowest ceilings
_AGREEMENT_ROWS = 400
_AGREEMENT_POWER = 3
_HEARD_SHARE = 0.15  # of a row's score, above which the speech gives its time
_LEAST_AGREEMENT = 0.1  # not 0, as a source may have rows that the first lacks


class Fusion:
    """The weighted sum of the sources' scaled scores. Without `weights`, it chooses its own.

    Where a source gives only a shortlist, all are narrowed to the rows that are on one. The methods then
    number those rows from 0, and `in_scope` gives their numbers in the scope.
    """

    def __init__(
        self,
        answers: Mapping[str, Scores],
        weights: Mapping[str, float] | None,
        method: FusionMethod,
        size: int,
    ) -> None:
        self._rows = _shortlisted(answers.values())
        self.answers = answers
        if self._rows is not None:
            self.answers = {name: answer.narrowed(self._rows) for name, answer in answers.items()}
        self._scales = {
            name: (_Ranks if method == "rrf" else _Range)(answer) for name, answer in self.answers.items()
        }
        # A source that tells no rows apart has no say, unless none does.
        names = [name for name, scale in self._scales.items() if scale.varies] or list(answers)[:1]
        heard = {name: answers[name] for name in names}
        self.weights = {name: weights.get(name, 0) for name in names} if weights else _untuned(heard, size)
        for name, answer in heard.items():
            if answer.decisive:
                self.weights[name] = 2 * sum(self.weights.values()) / self._scales[name].top or 1
        self.weights = {name: weight for name, weight in self.weights.items() if weight} or {names[0]: 1}

    @cached_property
    def ceiling(self) -> Floats:
        """What each row scores at most, or NaN where no source has seen it."""
        weights = list(self.weights.values())
        answers = [self.answers[name] for name in self.weights]
        ceiling = np.empty_like(answers[0].ceiling)
        for start in range(0, len(ceiling), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            ceiling[block] = weighted_sum(
                [self._scales[name].ceiling(block) for name in self.weights], weights
            )
        unseen = np.flatnonzero(np.isnan(answers[0].ceiling))
        for answer in answers:
            unseen = unseen[np.isnan(answer.ceiling[unseen])]
            unseen = unseen if answer.empty is None else unseen[~answer.empty[unseen]]
        ceiling[unseen] = np.nan
        return ceiling

    def exact(self, rows: Indices) -> Floats:
        return weighted_sum(self._scaled(rows), list(self.weights.values()))

    def in_scope(self, rows: Indices) -> Indices:
        return rows if self._rows is None else self._rows[rows]

    def best(self, k: int) -> tuple[Indices, Floats]:
        """The `k` best of the rows that some source has seen, and their scores."""
        (name, answer), *others = self.answers.items()
        if others or answer.empty is not None or not isinstance(scale := self._scales[name], _Range):
            return best_rows(self.ceiling, self.exact, k)
        rows, scores = answer.best(k)  # scaling one source keeps its order
        return rows, weighted_sum([min_max(scores, scale.low, scale.high)], [self.weights[name]])

    def moments(self, row: int, shares: Mapping[str, float] | None = None) -> list[Moment]:
        """Where the sources found their match in a row, from the one whose share mattered most."""
        if shares is None:
            rows = np.array([row])
            shares = {name: float(share[0]) for name, share in self.shares(rows, self.exact(rows)).items()}
        heard = _HEARD_SHARE * sum(shares.values())

        def importance(name: str) -> tuple[bool, bool, float, float]:
            answer, share = self.answers[name], shares.get(name, 0)
            # A spoken word has its own second, while the frames of a shot look much alike.
            is_heard = name.startswith("speech:") and share > heard
            # The weight decides where shares cannot, as in a library of one long shot.
            weight = 0.5 if answer.weight is None or answer.part_of else answer.weight
            return answer.decisive, is_heard, share, weight

        names = sorted(self.answers, key=importance, reverse=True)
        return [moment for name in names if (moment := self.answers[name].moment(row))]

    def shares(self, rows: Indices, scores: Floats) -> dict[str, Floats]:
        """What each source adds to the rows' scores. For a row that it has not seen, the others stand in."""
        if len(self.weights) == 1:
            return dict.fromkeys(self.weights, scores)
        mean = scores / np.float32(sum(self.weights.values()))
        return {
            name: np.where(np.isnan(scaled), mean, scaled) * np.float32(weight)
            for (name, weight), scaled in zip(self.weights.items(), self._scaled(rows), strict=True)
        }

    def _scaled(self, rows: Indices) -> list[Floats]:
        return [self._scales[name].exact(rows) for name in self.weights]


def _shortlisted(answers: Collection[Scores]) -> Indices | None:
    """The rows of all shortlists, and those at either end of the other sources' scales."""
    if all(answer.rows is None for answer in answers):
        return None
    lists = [answer.rows for answer in answers if answer.rows is not None]
    depth = max(map(len, lists))
    for answer in answers:
        if answer.rows is None:
            lists += [top_rows(answer.ceiling, depth), bottom_rows(answer.ceiling, _LOWEST_ROWS)]
    return np.unique(np.concatenate(lists)) if len(lists) > 1 else lists[0]


class _Range:
    """Min-max scaling over the whole scope."""

    top = 1.0

    def __init__(self, answer: Scores) -> None:
        self._answer = answer
        self.high = float(answer.best(1)[1].max(initial=-np.inf))
        self.low = float(answer.exact(bottom_rows(answer.ceiling, _LOWEST_ROWS)).min(initial=np.inf))
        if answer.empty is not None and self.low == self.high and answer.empty.any():
            self.low -= 1  # a lone row still beats the empty ones
        self.varies = self.low < self.high

    def ceiling(self, rows: slice) -> Floats:
        return _emptied(min_max(self._answer.ceiling[rows], self.low, self.high), self._answer, rows)

    def exact(self, rows: Indices) -> Floats:
        return _emptied(min_max(self._answer.exact(rows), self.low, self.high), self._answer, rows)


class _Ranks:
    """Reciprocal ranks, which are exact for every row at once."""

    def __init__(self, answer: Scores) -> None:
        rows, scores = answer.best(_RRF_DEPTH + 1)
        known = np.where(np.isnan(answer.ceiling), np.float32(np.nan), scores.min(initial=np.inf))
        known[rows] = scores
        self._credit = _emptied(reciprocal_ranks(known, _RRF_DEPTH), answer, slice(None))
        self.top = float(np.nanmax(self._credit, initial=0))
        self.varies = self.top > 0

    def exact(self, rows: Indices | slice) -> Floats:
        return self._credit[rows]

    ceiling = exact


def _emptied(scaled: Floats, answer: Scores, rows: Indices | slice) -> Floats:
    if answer.empty is not None:
        scaled[answer.empty[rows]] = 0
    return scaled


def _untuned(answers: Mapping[str, Scores], size: int) -> dict[str, float]:
    """Weights that need no judgments, and under which a weak source does no harm.

    The first source has weight 1. Another encoder counts by how well it agrees with the first on this query:
    two good encoders agree closely, while a useless one agrees with nothing and drops out.
    """
    (leader, first), *others = answers.items()
    weights = {leader: 1.0}
    rows = spread_rows(size, _AGREEMENT_ROWS)
    lead = cache(lambda: first.exact(rows))
    for name, answer in others:
        if answer.weight is None:
            weights[name] = _agreement(lead(), answer.exact(rows)) ** _AGREEMENT_POWER
        else:
            weights[name] = answer.weight * weights.get(answer.part_of, 1)
    return weights


def _agreement(first: Floats, second: Floats) -> float:
    """The correlation on the rows that both have seen, or next to none where those cannot tell."""
    both = ~np.isnan(first + second)
    if both.sum() < 3 or not (np.ptp(first[both]) and np.ptp(second[both])):
        return _LEAST_AGREEMENT
    return max(float(np.corrcoef(first[both], second[both])[0, 1]), _LEAST_AGREEMENT)
