"""Order the drafts of one shot, best first."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from shotseek.models.vision_language import Draft
from shotseek.records import Floats


def by_edit_distance(drafts: Sequence[Draft]) -> list[Draft]:
    """Least mean Levenshtein distance from the others first (Yao and others, TRECVID 2022)."""

    def distance(draft: Draft) -> tuple[int, float]:
        return sum(Levenshtein.distance(draft.text, other.text) for other in drafts), -draft.likelihood

    return sorted(drafts, key=distance)


def by_similarity(drafts: Sequence[Draft], texts: Floats, frames: Floats) -> list[Draft]:
    """Nearest to the frames first (Ueki and others, TREC 2024), given a dual encoder's vectors of both."""
    cosines = (frames @ texts.T).max(axis=1).mean(axis=0)
    return [drafts[index] for index in np.argsort(-cosines, kind="stable")]


def by_agreement(drafts: Sequence[Draft]) -> list[Draft]:
    return sorted(drafts, key=lambda draft: -agreement(draft.text, drafts))


def agreement(text: str, drafts: Sequence[Draft]) -> float:
    ours = _words(text)
    return float(np.mean([2 * (ours & (w := _words(d.text))).total() / (ours + w).total() for d in drafts]))


def _words(text: str) -> Counter[str]:
    return Counter(re.findall(r"\w+", text.casefold()))


def grounding(text: str, captions: Sequence[str]) -> float:
    """The share of a text's words that some caption has."""
    ours, theirs = _words(text), _words(" ".join(captions))
    return sum(word in theirs for word in ours.elements()) / max(ours.total(), 1)
