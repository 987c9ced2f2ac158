"""Score the drafts of one shot. Higher is better."""

import re
from collections.abc import Callable, Sequence

from rapidfuzz.distance import Levenshtein

from shotseek.models.vision_language import Draft

Scorer = Callable[[str, Sequence[Draft], float], float]
"""From a text, all the shot's drafts, and a dual encoder's mean cosine of that text with the frames."""

_SMALL_WORDS = frozenset(
    re.findall(r"\w+", "a an the is are in on of and with to at it its his her their some")
)
_SMALL_WORD_WEIGHT = 0.3
_RECALL = 2.0  # the F-measure's beta: with 1, "A man is talking" wins too often over captions that say more
_COSINE_WEIGHT = 4.0  # measured on MSR-VTT, where anything from 2 to 8 beats either score alone


def edit_closeness(text: str, drafts: Sequence[Draft], cosine: float) -> float:
    """Minus the mean Levenshtein distance from the drafts (Yao and others, TRECVID 2022)."""
    return -sum(Levenshtein.distance(text, draft.text) for draft in drafts) / len(drafts)


def similarity(text: str, drafts: Sequence[Draft], cosine: float) -> float:
    """The encoder's word alone (Ueki and others, TREC 2024)."""
    return cosine


def agreement_and_similarity(text: str, drafts: Sequence[Draft], cosine: float) -> float:
    """Agreement alone favours the bland, and the encoder alone favours details that few people mention."""
    return agreement(text, drafts) + _COSINE_WEIGHT * cosine


def agreement(text: str, drafts: Sequence[Draft]) -> float:
    """The expected overlap in words with a draft, from 0 to 1, as in minimum Bayes risk decoding."""
    ours = _words(text)

    def overlap(theirs: set[str]) -> float:
        return (1 + _RECALL**2) * _mass(ours & theirs) / (_mass(ours) + _RECALL**2 * _mass(theirs))

    total = sum(draft.weight for draft in drafts)
    return sum(draft.weight * overlap(_words(draft.text)) for draft in drafts) / total


def grounding(text: str, captions: Sequence[str]) -> float:
    """The share of a text's words that some caption has."""
    ours = _words(text)
    return _mass(ours & _words(" ".join(captions))) / _mass(ours) if ours else 0.0


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _mass(words: set[str]) -> float:
    return len(words - _SMALL_WORDS) + _SMALL_WORD_WEIGHT * len(words & _SMALL_WORDS)
