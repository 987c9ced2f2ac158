"""R1, mAP and the highlight measures of QVHighlights (Lei, Berg and Bansal, NeurIPS 2021), in percent."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from shotseek.errors import UsageError
from shotseek.runs.metrics import Doubles
from shotseek.runs.moments import CLIP_SECONDS, FoundMoments, MomentQuery
from shotseek.runs.questions import paired

_OVERLAPS = np.arange(50, 100, 5) / 100
_WINDOWS_SCORED = 10
_LENGTHS = {"full": (-1, math.inf), "short": (0, 10), "middle": (10, 30), "long": (30, 150)}
_GRADES = {"Fair": 2, "Good": 3, "VeryGood": 4}


def score_moments(found: Iterable[FoundMoments], queries: Sequence[MomentQuery]) -> dict[str, float]:
    """The measures under the benchmark's own names. A query without a prediction scores 0."""
    if not (judged := [query for query in queries if query.windows]):
        raise UsageError("The references have no true windows. Give a file with relevant_windows.")
    pairs = [(query, moments or FoundMoments(query.id, ())) for query, moments in paired(judged, found)]
    scores: dict[str, float] = {"queries": len(pairs)}
    for length, (least, most) in _LENGTHS.items():
        measures = [
            _window_measures(moments.windows[:_WINDOWS_SCORED], windows)
            for query, moments in pairs
            if (windows := [(start, end) for start, end in query.windows if least < end - start <= most])
        ]
        if measures:
            recall, precision = np.mean(measures, axis=0)
            scores[f"MR-{length}-mAP"] = _percent(precision.mean())
            for name, values in ("mAP", precision), ("R1", recall):
                keys = (f"MR-{length}-{name}@{overlap:g}" for overlap in _OVERLAPS)
                scores.update(zip(keys, map(_percent, values), strict=True))
    rated = [(query, moments.saliency) for query, moments in pairs if query.ratings]
    if any(len(saliency) for _, saliency in rated):
        for grade, least in _GRADES.items():
            precision, hit = np.mean([_highlight_measures(*pair, least) for pair in rated], axis=0)
            scores |= {f"HL-min-{grade}-mAP": _percent(precision), f"HL-min-{grade}-Hit1": _percent(hit)}
    return scores


def _window_measures(found: Sequence[tuple[float, ...]], true: Sequence[tuple[float, float]]) -> Doubles:
    """R1 and AP at each overlap. R1 takes the first window listed, and AP goes by score."""
    if not found:
        return np.zeros((2, len(_OVERLAPS)))
    starts, ends, scores = np.array(found, float).T[..., np.newaxis]
    true_starts, true_ends = np.array(true, float).T
    common = np.maximum(np.minimum(ends, true_ends) - np.maximum(starts, true_starts), 0)
    either = (ends - starts) + (true_ends - true_starts) - common
    overlaps = common / np.where(either > 0, either, 1)

    each = np.arange(len(_OVERLAPS))
    free = np.ones((len(_OVERLAPS), len(true)), bool)
    hits = np.zeros((len(_OVERLAPS), len(found)), bool)
    for rank, overlap in enumerate(overlaps[np.argsort(-scores[:, 0], kind="stable")]):
        offered = overlap * free
        best = len(true) - 1 - offered[:, ::-1].argmax(axis=1)  # the later of equals, as in the scorer
        hits[:, rank] = offered[each, best] >= _OVERLAPS
        free[each, best] &= ~hits[:, rank]
    precision = _interpolated(hits.cumsum(axis=1) / np.arange(1, len(found) + 1))
    return np.array([overlaps[0].max() >= _OVERLAPS, (precision * hits).sum(axis=1) / len(true)])


def _highlight_measures(query: MomentQuery, saliency: Sequence[float], least: int) -> tuple[float, float]:
    """The raters' mean AP, and whether any of them rates the best-scoring clip `least` or more."""
    if not len(saliency):
        return 0, 0
    clips = int((query.duration or 0) // CLIP_SECONDS)
    ratings = np.array(list(query.ratings.values()))
    positive = np.zeros((clips, ratings.shape[1]), bool)
    positive[list(query.ratings)] = ratings >= least
    scores = np.pad(np.asarray(saliency, float), (0, clips))[:clips]
    top = int(np.argmax(saliency))

    order = np.argsort(-scores)
    thresholds = np.flatnonzero(np.diff(scores[order], append=-np.inf))
    passed = positive[order].cumsum(axis=0)[thresholds].T
    gains = np.diff(passed, prepend=0) > 0
    precision = (_interpolated(passed / (thresholds + 1)) * gains).sum(axis=1) / gains.sum(axis=1).clip(1)
    return precision.mean(), top < clips and bool(positive[top].any())


def _interpolated(precision: NDArray[np.floating]) -> Doubles:
    """Each precision raised to the highest that follows it."""
    return np.maximum.accumulate(precision[:, ::-1], axis=1)[:, ::-1]


def _percent(share: float) -> float:
    return round(100 * float(share), 2)
