"""CIDEr-D as a reward: for any caption of one video, with words weighed by their rarity in the whole set."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

from shotseek.runs.caption_metrics import CIDER_SIGMA, LONGEST_NGRAM
from shotseek.runs.caption_tokens import tokenise

Gram = tuple[str, ...]


class _Vector(NamedTuple):
    weights: dict[Gram, float]
    norms: list[float]  # for each length of n-gram
    bigrams: int


class Reward:
    def __init__(self, references: Mapping[str, Sequence[str]]) -> None:
        self._references = references
        self._videos_with = Counter(
            gram for texts in references.values() for gram in set().union(*map(_grams, texts))
        )

    def __call__(self, video: str, captions: Sequence[str], sources: Sequence[int] = ()) -> list[float]:
        """`sources` gives the reference from which each caption was made.

        That one does not judge it, unless there is no other, or every reference would earn alike.
        """
        references = list(map(self._vector, self._references[video]))
        rewards = []
        for place, caption in enumerate(map(self._vector, captions)):
            judges = [
                each for number, each in enumerate(references) if not sources or number != sources[place]
            ]
            rewards.append(fmean(_similarity(caption, judge) for judge in judges or references))
        return rewards

    def _vector(self, text: str) -> _Vector:
        grams, squares = _grams(text), [0.0] * LONGEST_NGRAM
        weights = {
            gram: times * math.log(len(self._references) / (self._videos_with[gram] or 1))
            for gram, times in grams.items()
        }
        for gram, weight in weights.items():
            squares[len(gram) - 1] += weight**2
        bigrams = sum(times for gram, times in grams.items() if len(gram) == 2)
        return _Vector(weights, [math.sqrt(square) or 1 for square in squares], bigrams)


def _grams(text: str) -> Counter[Gram]:
    words = tuple(tokenise(text))
    lengths = range(1, LONGEST_NGRAM + 1)
    return Counter(words[start : start + n] for n in lengths for start in range(len(words) - n + 1))


def _similarity(caption: _Vector, reference: _Vector) -> float:
    total = sum(
        min(weight, theirs) * theirs / caption.norms[len(gram) - 1] / reference.norms[len(gram) - 1]
        for gram, weight in caption.weights.items()
        if (theirs := reference.weights.get(gram))
    )
    penalty = math.exp(-((caption.bigrams - reference.bigrams) ** 2) / (2 * CIDER_SIGMA**2))
    return 10 / LONGEST_NGRAM * total * penalty
