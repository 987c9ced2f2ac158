"""Put sources on one scale, add them up, and pick the best rows.

Scores are float32, one a shot, higher is better. NaN means that a source has not scored that shot.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from shotseek.records import Floats, Indices

_SPARE_ROWS = 64
_LEAST_GROUPS = 4096  # as NumPy is slow to reduce short lines


def bounds(scores: Floats) -> tuple[float, float]:
    """Return the lowest and highest score. Unless low < high, the source tells no shots apart."""
    return float(np.fmin.reduce(scores, initial=np.inf)), float(np.fmax.reduce(scores, initial=-np.inf))


def min_max(scores: NDArray[np.floating], low: float, high: float) -> Floats:
    """Scale `low`..`high` to 0..1. NaN stays NaN, and a constant source gives 0 to every shot.

    Nothing is clipped, so exact scores just beyond approximate bounds keep their order.
    """
    if not low < high:
        return np.zeros(scores.shape, np.float32)
    scaled = scores - float(low)
    scaled /= float(high) - float(low)
    return scaled.astype(np.float32, copy=False)


def reciprocal_ranks(scores: Floats, depth: int = 1000) -> Floats:
    """Give the best `depth` shots 1 / (60 + rank), and the others 0. NaN stays NaN.

    Equal scores share a rank. The lowest score earns nothing, so a constant source gives 0 to every shot.
    """
    low, high = bounds(scores)
    if not low < high:
        return np.zeros(scores.shape, np.float32)
    best = scores[top_rows(scores, depth)]
    rows = np.flatnonzero((scores >= best[-1]) & (scores > low))
    credit = np.where(np.isnan(scores), scores, np.float32(0))
    credit[rows] = rank_credit(1 + np.searchsorted(-best, -scores[rows]))
    return credit


def rank_credit(ranks: Indices) -> Floats:
    """Return what reciprocal rank fusion gives ranks from 1 (Cormack, Clarke and Büttcher, SIGIR 2009)."""
    return (1 / (60 + ranks)).astype(np.float32)


def weighted_sum(scaled: Sequence[Floats], weights: Sequence[float | Floats]) -> Floats:
    """Add up one or more scaled sources, in the order given. A column of weights gives a row of sums each.

    Where a source has not scored a shot, the weighted mean of the other sources stands in, so the gap moves
    the shot neither up nor down. Leave constant sources out: their zeros would lower that mean. A shot that
    no source has scored gets 0.
    """
    terms = [(np.asarray(weight, np.float32), part) for weight, part in zip(weights, scaled, strict=True)]
    total = _add([weight * part for weight, part in terms])
    gaps = np.isnan(total)
    if not gaps.any():
        return total
    known = _add([weight * np.nan_to_num(part) for weight, part in terms])
    known_weight = _add([weight * ~np.isnan(part) for weight, part in terms])
    mean = np.divide(known, known_weight, out=np.zeros_like(known), where=known_weight > 0)
    return np.where(gaps, mean * _add([weight for weight, _ in terms]), total)


def _add(terms: Sequence[Floats]) -> Floats:
    return sum(terms[1:], start=terms[0])


def spread_rows(size: int, count: int) -> Indices:
    """Return at most `count` rows, evenly spaced from the first to the last."""
    return np.unique(np.linspace(0, size - 1, count).astype(np.intp))


def top_rows(scores: Floats, k: int) -> Indices:
    """Return the rows of the `k` highest scores, best first, the lower row first on a tie, and no NaN."""
    if k < 1:
        return np.empty(0, np.intp)
    floor = _reached_by(scores, k)
    rows = np.flatnonzero(scores > floor)
    if len(rows) < k:
        rows = np.concatenate([rows, np.flatnonzero(scores == floor)[: k - len(rows)]])
    return rows[np.argsort(-scores[rows], kind="stable")[:k]]


def bottom_rows(scores: Floats, k: int) -> Indices:
    """Return `top_rows(-scores, k)`, without a copy of all the scores."""
    bar = np.sort(np.fmin.reduce(_dealt(scores, k), initial=np.inf))[k - 1] if len(scores) > k else np.inf
    rows = np.flatnonzero(scores <= bar)
    return rows[top_rows(-scores[rows], k)]


def best_rows(ceiling: Floats, exact: Callable[[Indices], Floats], k: int) -> tuple[Indices, Floats]:
    """The `k` rows with the highest exact scores, best first, scoring only those whose ceiling allows it."""
    rows = top_rows(ceiling, k + _SPARE_ROWS)
    scores = exact(rows)
    if len(rows) > k and ceiling[rows[-1]] >= (bar := np.partition(scores, -k)[-k]):
        waiting = np.setdiff1d(np.flatnonzero(ceiling >= bar), rows, assume_unique=True)
        ceilings = ceiling[waiting]
        # The likeliest go first, since each that beats the bar raises it and rules out others.
        while len(waiting):
            likeliest = top_rows(ceilings, len(rows))
            rows = np.concatenate([rows, waiting[likeliest]])
            scores = np.concatenate([scores, exact(waiting[likeliest])])
            left = ceilings >= np.partition(scores, -k)[-k]
            left[likeliest] = False
            waiting, ceilings = waiting[left], ceilings[left]
    order = np.lexsort((rows, -scores))[:k]
    return rows[order], scores[order]


def _reached_by(scores: Floats, k: int) -> np.float32:
    """Return a score that at least `k` rows reach and few more, or -inf if there are too few rows.

    Rows are dealt into 4k groups or more, whose maxima cost one vectorised pass. The k best groups hold k
    rows that reach the least of their maxima.
    """
    if len(scores) <= k:
        return np.float32(-np.inf)
    return np.partition(np.fmax.reduce(_dealt(scores, k), initial=-np.inf), -k)[-k]


def _dealt(scores: Floats, k: int) -> Floats:
    groups = min(max(4 * k, _LEAST_GROUPS), len(scores))
    return scores[: len(scores) // groups * groups].reshape(-1, groups)
