"""The measures of one topic. The inferred ones follow NIST's sample_eval.pl.

Yilmaz, Kanoulas and Aslam, "A simple and efficient sampling method for estimating AP and NDCG", SIGIR 2008.
"""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from shotseek.records import Indices
from shotseek.runs.run import DEPTH

PRECISION_CUTS = (5, 10, 15, 20, 30, 100, 200, 500, 1000)
RECALL_CUTS = (1, 5, 10)
UNPOOLED = 0

Doubles = NDArray[np.float64]


class Pool:
    """The judgments of one topic.

    All that a measure needs of a shot is its *kind*: a small number that stands for its stratum and
    judgment, or UNPOOLED. A ranking is an array of kinds, best first, and at most DEPTH long.
    """

    def __init__(self, judgments: Mapping[str, tuple[str, int]]) -> None:
        """Take each shot's stratum and judgment. Above 0 is relevant; below 0 is pooled but not judged."""
        sizes = Counter(judgments.values())
        kinds = {pair: kind for kind, pair in enumerate(sizes, start=UNPOOLED + 1)}
        strata = sorted({stratum for stratum, _ in sizes})
        self.kinds = {shot: kinds[pair] for shot, pair in judgments.items()}

        # What a shot of each kind adds to each stratum's counts of pooled, judged and relevant shots. With a
        # fourth as padding the counts fill one 64-bit word, and a single cumulative sum advances them all.
        counts = np.zeros((len(strata), len(kinds) + 1, 4), np.uint16)
        for (stratum, judgment), kind in kinds.items():
            counts[strata.index(stratum), kind, :3] = True, judgment >= 0, judgment > 0
        self._words = counts.view(np.uint64)[..., 0]

        pooled, judged, _, _ = (np.array([0, *sizes.values()]) @ counts).T
        self._stands_for: Doubles = pooled / np.maximum(judged, 1) @ counts[..., 2]  # 0 unless relevant
        self.relevant = float(self._stands_for[1:] @ list(sizes.values()))
        """The estimated number of relevant shots."""

    def kinds_of(self, ids: Iterable[str]) -> Indices:
        return np.array([self.kinds.get(shot, UNPOOLED) for shot in ids], np.intp)

    def xinfap(self, rankings: Indices) -> Doubles:
        """Return extended inferred AP for each row of `rankings`. As in NIST's scorer, it can exceed 1."""
        hits = np.flatnonzero((self._stands_for > 0).take(rankings))
        if not hits.size:
            return np.zeros(len(rankings))
        ranking, position = np.divmod(hits, rankings.shape[1])
        kinds = rankings.take(hits)
        above = self._passed(rankings).reshape(len(self._words), -1).take(hits, axis=1)
        above -= self._words.take(kinds, axis=1)
        precision = (1 + _relevant_among(above)) / (position + 1)
        total = np.bincount(ranking, self._stands_for.take(kinds) * precision, minlength=len(rankings))
        return total / min(self.relevant, DEPTH)

    def inferred_measures(self, ranking: Indices) -> dict[str, float]:
        """Return NIST's measures of a ranking that is not empty."""
        passed = self._passed(ranking)
        found = _relevant_among(passed).tolist()
        return {
            "xinfap": float(self.xinfap(ranking[np.newaxis])[0]),
            "infndcg": self._infndcg(ranking, passed),
            **{f"ip{cut}": found[min(cut, len(found)) - 1] / cut for cut in PRECISION_CUTS},
            "inum_rel_ret": found[-1],
            "inum_rel": self.relevant,
        }

    def exact_measures(self, ranking: Indices) -> dict[str, float]:
        """Return AP, recall and reciprocal rank, which take every shot not judged as not relevant."""
        ranks = np.flatnonzero(self._stands_for[ranking]) + 1
        relevant = int(np.count_nonzero(self._stands_for[list(self.kinds.values())])) or 1
        return {
            "ap": float((np.arange(1, len(ranks) + 1) / ranks).sum() / relevant),
            **{f"r@{cut}": float(np.count_nonzero(ranks <= cut) / relevant) for cut in RECALL_CUTS},
            "mrr": float(1 / ranks[0]) if len(ranks) else 0.0,
        }

    def _passed(self, rankings: Indices) -> NDArray[np.uint64]:
        """Return each stratum's counts down to each rank, shaped (strata, *rankings.shape)."""
        words = self._words.take(rankings, axis=1)
        return np.cumsum(words, axis=-1, out=words)

    def _infndcg(self, ranking: Indices, passed: NDArray[np.uint64]) -> float:
        ideal = _discounts(min(int(self.relevant), DEPTH)).sum()
        pooled, judged, _ = _unpack(passed[:, -1])
        _, _, relevant = _unpack(self._words.take(ranking, axis=1))
        gain = pooled / np.maximum(judged, 1) @ relevant @ _discounts(len(ranking))
        return float(gain / ideal) if ideal else 0.0


def _unpack(words: NDArray[np.uint64]) -> list[Doubles]:
    """Return the counts of pooled, judged and relevant shots."""
    counts = words[..., np.newaxis].view(np.uint16)
    return [counts[..., field].astype(np.float64) for field in range(3)]


def _relevant_among(words: NDArray[np.uint64]) -> Doubles:
    """Estimate how many counted shots are relevant. With none of a stratum judged, a third of it is."""
    pooled, judged, relevant = _unpack(words)
    return (pooled * (relevant + 1e-5) / (judged + 3e-5)).sum(axis=0)


def _discounts(length: int) -> Doubles:
    return 1 / np.log2(np.arange(2, length + 2))
