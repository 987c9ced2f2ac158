"""BLEU, ROUGE-L, CIDEr and CIDEr-D, equal to the COCO caption scorer's, and an embedding similarity."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shotseek.english import name_some
from shotseek.errors import ShotseekWarning, UsageError
from shotseek.records import Floats, Indices
from shotseek.runs.caption_tokens import tokenise

Words = Sequence[str]
Values = NDArray[np.float64]

LONGEST_NGRAM = 4
_ROUGE_BETA = 1.2
CIDER_SIGMA = 6.0
_VIDEOS_EMBEDDED_AT_ONCE = 256


@dataclass(frozen=True)
class CaptionScores:
    """`overall` has bleu1 to bleu4, rouge_l, cider and cider_d. `videos` has each video's CIDEr-D."""

    overall: dict[str, float]
    videos: dict[str, float]


def score_captions(
    captions: Mapping[str, str],
    references: Mapping[str, Sequence[str]],
    *,
    split: Callable[[str], Words] = tokenise,
) -> CaptionScores:
    """Score one caption a video against its references. `split=str.split` takes text as tokenised."""
    # Tuples, as the garbage collector would visit so many lists again and again.
    videos = [[tuple(split(text)) for text in texts] for texts in with_references(captions, references)]
    if missing := [video for video in references if video not in captions]:
        message = f"No caption for {name_some(missing)}. The scores leave these videos out."
        warnings.warn(message, ShotseekWarning, stacklevel=2)
    if len(videos) == 1:
        message = "CIDEr is always 0 for one video, as it weighs words by their rarity among the videos."
        warnings.warn(message, ShotseekWarning, stacklevel=2)

    corpus = _Corpus(videos)
    orders = list(corpus.ngrams())
    cider, cider_d = _cider(corpus, orders)
    overall = {
        **_bleu(corpus, orders),
        "rouge_l": float(np.mean([_rouge_l(caption, others) for caption, *others in videos])),
        "cider": float(cider.mean()),
        "cider_d": float(cider_d.mean()),
    }
    return CaptionScores(overall, dict(zip(captions, cider_d.tolist(), strict=True)))


def embedding_similarity(
    captions: Mapping[str, str], references: Mapping[str, Sequence[str]], embed: Callable[[list[str]], Floats]
) -> float:
    """The cosine of a caption and a reference, averaged over a video's references and then over videos.

    `embed` gives a unit vector for each text. This is not NIST's STS, and its values do not compare.
    """
    videos = with_references(captions, references)
    cosines = []
    for first in range(0, len(videos), _VIDEOS_EMBEDDED_AT_ONCE):
        batch = videos[first : first + _VIDEOS_EMBEDDED_AT_ONCE]
        ends = np.cumsum([len(texts) for texts in batch])
        for vectors in np.split(embed(list(chain.from_iterable(batch))), ends[:-1]):
            cosines.append(float(np.mean(vectors[1:] @ vectors[0])))
    return float(np.mean(cosines))


def with_references(captions: Mapping[str, str], references: Mapping[str, Sequence[str]]) -> list[list[str]]:
    """For each video, its caption and then its references."""
    if not captions:
        raise UsageError("There are no captions to score.")
    if unknown := [video for video in captions if not references.get(video)]:
        raise UsageError(
            f"No references for {name_some(unknown)}. Check that both sides use the same ids: "
            f"the references have {name_some(references, limit=3)}."
        )
    if any(isinstance(references[video], str) for video in captions):
        raise UsageError("Give each video a list of references, even if it has only one.")
    return [[caption, *references[video]] for video, caption in captions.items()]


class _Ngrams(NamedTuple):
    """A row for each distinct n-gram of each sentence, sorted by n-gram and then by sentence."""

    sentence: Indices
    times: Indices  # in that sentence
    times_in_caption: Indices  # in the caption of that sentence's video
    times_in_references: Indices  # in the one reference of that video that has it most
    videos: Indices  # whose references have it


class _Corpus:
    """All sentences in a row, each video's caption before its references."""

    def __init__(self, videos: Sequence[Sequence[Words]]) -> None:
        sentences = list(chain.from_iterable(videos))
        sizes = np.array([len(video) for video in videos])
        self.captions = np.cumsum(sizes) - sizes
        self.video = np.repeat(np.arange(len(videos)), sizes)
        self.own_caption = self.captions[self.video]
        self.is_reference = self.own_caption != np.arange(len(sentences))
        self.lengths = np.array([len(sentence) for sentence in sentences])
        # A word's number is the place where it first occurs.
        numbers: dict[str, int] = {}
        self._words = np.fromiter(map(numbers.setdefault, chain.from_iterable(sentences), count()), np.intp)

    def ngrams(self) -> Iterator[_Ngrams]:
        """Count single words, then pairs, and so on. An n-gram is numbered by its start and its last word."""
        sentence = np.repeat(np.arange(len(self.lengths)), self.lengths)
        last = np.arange(len(self._words))
        words_left = np.cumsum(self.lengths)[sentence] - last
        grams = np.zeros_like(last)
        for _ in range(LONGEST_NGRAM):
            grams = np.unique(grams * len(self._words) + self._words[last], return_inverse=True)[1]
            yield self._count(grams, sentence[last])
            goes_on = words_left[last] > 1
            grams, last = grams[goes_on], last[goes_on] + 1

    def _count(self, grams: Indices, sentences: Indices) -> _Ngrams:
        keys, times = np.unique(grams * len(self.lengths) + sentences, return_counts=True)
        gram, sentence = np.divmod(keys, len(self.lengths))
        # The rows of one n-gram in one video are a group, and the caption's row, if any, comes first.
        begins = np.diff(gram * len(self.captions) + self.video[sentence], prepend=-1) != 0
        first, group = np.flatnonzero(begins), np.cumsum(begins) - 1
        as_reference = times * self.is_reference[sentence]
        in_caption, in_references = (times - as_reference)[first], np.maximum.reduceat(as_reference, first)
        videos = np.bincount(gram[first[in_references > 0]], minlength=len(keys))
        return _Ngrams(sentence, times, in_caption[group], in_references[group], videos[gram])

    def sum_by_sentence(self, ngrams: _Ngrams, values: Values) -> Values:
        return np.bincount(ngrams.sentence, values, len(self.lengths)).astype(np.float64)

    def mean_over_references(self, values: Values) -> Values:
        totals = np.add.reduceat(values * self.is_reference, self.captions)
        return totals / (np.bincount(self.video) - 1)


def _bleu(corpus: _Corpus, orders: Sequence[_Ngrams]) -> dict[str, float]:
    """Papineni et al. 2002, over the whole corpus, with the COCO scorer's guards against zero."""
    tiny, small = 1e-15, 1e-9
    gap = np.abs(corpus.lengths - corpus.lengths[corpus.own_caption])
    # In each video the caption sorts first, and then the closest reference, the shorter on a tie.
    closest = np.lexsort((corpus.lengths, gap, corpus.is_reference, corpus.video))[corpus.captions + 1]
    ratio = (corpus.lengths[corpus.captions].sum() + tiny) / (corpus.lengths[closest].sum() + small)
    brevity = np.exp(1 - 1 / min(ratio, 1))
    scores, product = {}, 1.0
    for n, ngrams in enumerate(orders, start=1):
        proposed = ngrams.times * ~corpus.is_reference[ngrams.sentence]
        matched = np.minimum(proposed, ngrams.times_in_references)
        product *= (matched.sum() + tiny) / (proposed.sum() + small)
        scores[f"bleu{n}"] = float(brevity * product ** (1 / n))
    return scores


def _cider(corpus: _Corpus, orders: Sequence[_Ngrams]) -> tuple[Values, Values]:
    """Vedantam et al. 2015: each video's CIDEr, and its CIDEr-D, which clips counts and punishes length."""
    plain, clipped = np.zeros((2, len(corpus.lengths)))
    for ngrams in orders:
        weight = ngrams.times * np.log(len(corpus.captions) / np.maximum(ngrams.videos, 1)) ** 2
        norms = np.sqrt(corpus.sum_by_sentence(ngrams, weight * ngrams.times))
        norms[norms == 0] = 1
        both = norms * norms[corpus.own_caption]
        plain += corpus.sum_by_sentence(ngrams, weight * ngrams.times_in_caption) / both
        in_both = np.minimum(ngrams.times_in_caption, ngrams.times)
        clipped += corpus.sum_by_sentence(ngrams, weight * in_both) / both
    bigrams = np.maximum(corpus.lengths - 1, 0)  # the scorer's measure of length
    penalty = np.exp(-((bigrams - bigrams[corpus.own_caption]) ** 2) / (2 * CIDER_SIGMA**2))
    scale = 10 / len(orders)
    return corpus.mean_over_references(scale * plain), corpus.mean_over_references(scale * penalty * clipped)


def _rouge_l(caption: Words, references: Sequence[Words]) -> float:
    """Lin 2004, from the best precision and the best recall, which may come from different references."""
    places: dict[str, int] = {}
    for place, word in enumerate(caption):
        places[word] = places.get(word, 0) | 1 << place
    everywhere = (1 << len(caption)) - 1
    precision = recall = 0.0
    for reference in references:
        # The longest common subsequence, with one row of its table in one integer (Hyyrö 2004).
        row = everywhere
        for matches in filter(None, map(places.get, reference)):
            taken = row & matches
            row = (row + taken) | (row - taken)
        if common := (everywhere & ~row).bit_count():
            precision, recall = max(precision, common / len(caption)), max(recall, common / len(reference))
    return recall and (1 + _ROUGE_BETA**2) * precision * recall / (recall + _ROUGE_BETA**2 * precision)
