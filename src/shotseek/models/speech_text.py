"""Turn timed words into whole sentences, without loops, guesses, or what another track already says."""

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from rapidfuzz import fuzz

from shotseek.english import ABBREVIATIONS

_MIN_CONFIDENCE = 0.35
_MIN_SHORT_CONFIDENCE = 0.45  # Whisper hears a word or two in a bark or a sneeze
_MOST_WORDS_A_SECOND = 20  # words that it makes up have no sound to align with
_LONGEST_PAUSE_SECONDS = 3.0  # within a sentence
_LONGEST_SECONDS = 30.0  # Whisper sometimes writes no punctuation at all
_LONGEST_LOOP_WORDS = 40
_ECHO_SECONDS = 0.5  # how far the times of one word on two tracks may differ
_ECHO_LIKENESS = 65  # percent: two readings of the same speech differ in their mistakes

_FULL_STOP = re.compile(
    r"[.?!\u3002\uff01\uff1f\u0964\u0965\u061f\u06d4\u1362\u104b]['\"\u2019\u201d\u00bb\u300d)]*$"
)
_ABBREVIATION = re.compile(rf" ?(?:(?:[A-Z]\.)+|(?:{'|'.join(ABBREVIATIONS)})\.)")


@dataclass(frozen=True, slots=True)
class Word:
    """`text` includes its punctuation, and the space before it in scripts that have one."""

    text: str
    start: float
    end: float
    confidence: float


@dataclass(frozen=True)
class Sentence:
    words: Sequence[Word]

    @property
    def text(self) -> str:
        return " ".join("".join(word.text for word in self.words).replace("\ufffd", "").split())

    @property
    def start(self) -> float:
        return self.words[0].start

    @property
    def end(self) -> float:
        return self.words[-1].end

    @property
    def confidence(self) -> float:
        return fmean(word.confidence for word in self.words)


def sentences_of(tracks: Iterable[Sequence[Word]]) -> list[Sentence]:
    """The sentences of a video's tracks, in time order. Of two that say the same, the clearer counts."""
    kept: list[Sentence] = []
    for words in sorted(filter(None, tracks), key=lambda words: -Sentence(words).confidence):
        said = sorted((word for sentence in kept for word in sentence.words), key=lambda word: word.start)
        kept += [item for item in _divide(words) if _is_credible(item) and not _is_echo(item, said)]
    return sorted(kept, key=lambda sentence: sentence.start)


def without_loops(words: Sequence[Word]) -> list[Word]:
    """Keep one turn of a phrase that comes three times in a row, or five times if it is a word or two."""
    bare = [_bare(word.text) for word in words]
    kept: list[Word] = []
    place = 0
    while place < len(words):
        taken = passed = 1
        for length in range(1, min(_LONGEST_LOOP_WORDS, (len(words) - place) // 3) + 1):
            end = place + length
            while end < len(words) and bare[end] == bare[end - length]:
                end += 1
            if (turns := (end - place) // length) >= (5 if length <= 2 else 3):
                taken, passed = length, end - place if end == len(words) else turns * length
                break
        kept += [
            word for word in words[place : place + taken] if not re.search(r"(\D{1,12}?)\1{5}", word.text)
        ]
        place += passed
    return kept


def _divide(words: Sequence[Word]) -> Iterator[Sentence]:
    first = 0
    for place, (word, following) in enumerate(pairwise(words), 1):
        if _ends_sentence(word, following):
            yield from _shortened(words[first:place])
            first = place
    yield from _shortened(words[first:])


def _ends_sentence(word: Word, following: Word) -> bool:
    if following.start - word.end > _LONGEST_PAUSE_SECONDS:
        return True
    continues = following.text.lstrip()[:1].islower() or following.text[:1].isdigit()  # as in "3.5"
    goes_on = continues and following.confidence >= _MIN_CONFIDENCE  # or a guess would ride along
    return bool(_FULL_STOP.search(word.text)) and not goes_on and not _ABBREVIATION.fullmatch(word.text)


def _shortened(words: Sequence[Word]) -> Iterator[Sentence]:
    """Divide an endless sentence at its longest pause near the middle, until the parts are short enough."""
    if len(words) < 4 or words[-1].end - words[0].start <= _LONGEST_SECONDS:
        yield Sentence(words)
        return
    places = range(len(words) // 4, len(words) * 3 // 4)
    place = max(places, key=lambda place: words[place].start - words[place - 1].end)
    yield from _shortened(words[:place])
    yield from _shortened(words[place:])


def _is_credible(sentence: Sentence) -> bool:
    count = len(sentence.words)
    return (
        bool(_bare(sentence.text))
        and sentence.confidence >= (_MIN_CONFIDENCE if count > 3 else _MIN_SHORT_CONFIDENCE)
        and count - 1 <= _MOST_WORDS_A_SECOND * (sentence.end - sentence.start)
    )


def _is_echo(sentence: Sentence, said: Sequence[Word]) -> bool:
    first, last = (
        bisect_left(said, time, key=lambda word: word.start)
        for time in (sentence.start - _ECHO_SECONDS, sentence.end + _ECHO_SECONDS)
    )
    ours, theirs = _bare(sentence.text), _bare(Sentence(said[first:last]).text)
    compare = fuzz.partial_ratio if len(theirs) > len(ours) else fuzz.ratio
    return compare(ours, theirs) >= _ECHO_LIKENESS


def _bare(text: str) -> str:
    return re.sub(r"\W", "", text.casefold())
