"""What is said, heard and described as sources: by its words, by its meaning, and by a quoted phrase."""

import re
import warnings
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shotseek.avs.encoder_source import score_vectors
from shotseek.avs.query import Query
from shotseek.avs.scope import Scope
from shotseek.avs.source import Moment, Scores
from shotseek.avs.vector_index import VectorIndex
from shotseek.errors import ShotseekWarning
from shotseek.models.text_embedder import TextEmbedder
from shotseek.records import Evidence, text_name
from shotseek.store.evidence import Match, find_phrase, find_words, read_evidence, timed_terms
from shotseek.store.terms import terms, words

UNTUNED_WEIGHTS = {
    "speech:words": 0.3,
    "speech:meaning": 0.15,
    "sounds:words": 0.3,
    "sounds:meaning": 0.15,
    "captions:words": 0.05,
    "captions:meaning": 0.1,
    "objects:words": 0.0,  # the objects source reads the same detections better
    "objects:meaning": 0.0,
}
"""For a good match. Scaling gives the best row 1 however poor it is, so a poor match gets less weight."""

_STOP_WORDS = re.compile(
    "a|an|and|are|as|at|be|by|for|from|he|her|his|in|is|it|its|of|on|or|s|she|some|that|the|their|there|they|"
    "this|to|was|were|while|who|with"
)
_QUOTED = re.compile(
    '["\u201c\u201d\u201e\u00ab\u300c]([^"\u201c\u201d\u00bb\u300d]+)["\u201c\u201d\u00bb\u300d]'
)
_UNRELATED, _RELATED = 0.3, 0.7  # cosines of sentence embeddings
_VERBATIM_WORDS = 4  # a query with this many telling words, spoken exactly, is hardly a coincidence
_STEM_LETTERS = 4  # these stand in for FTS5's stemming, to see which words a match has


class WordsSource:
    """BM25 over the query's words."""

    def __init__(self, scope: Scope, kind: str) -> None:
        self._scope, self._kind, self._name = scope, kind, text_name(kind)
        finished = scope.snapshot.finished[self._name]
        self._blank = np.where(
            scope.rows_of(lambda video: video.id in finished), np.float32(0), np.float32("nan")
        )

    def scan(self, queries: Sequence[Query], *, exactly: bool = False) -> list[Scores | None]:
        return [self._answer(_telling(query.text) or words(query.text)) for query in queries]

    def _answer(self, wanted: Sequence[Sequence[str]]) -> Scores | None:
        best: dict[int, Match] = {}
        for match in find_words(self._scope.snapshot.folder, self._name, wanted) if wanted else ():
            row = self._scope.row_at(match.video_id, match.shot)
            if row is not None and (row not in best or match.bm25 > best[row].bm25):
                best[row] = match
        if not best:
            return None
        scores = self._blank.copy()
        scores[list(best)] = [match.bm25 for match in best.values()]
        stems = [{term[:_STEM_LETTERS] for term in word} for word in wanted]

        def moment(row: int) -> Moment | None:
            if row not in best or not (item := self._evidence(best[row])):
                return None
            times = (
                time
                for term, time in timed_terms(item)
                if any(term[:_STEM_LETTERS] in stem for stem in stems)
            )
            return Moment(item.shot, next(times, item.time), item.start, item.end, item.text)

        top = self._evidence(max(best.values(), key=lambda match: match.bm25))
        said = {term[:_STEM_LETTERS] for term in terms(top.text)} if top else set()
        found = sum(stem <= said for stem in stems) / len(stems)
        return Scores(scores, scores.take, moment, UNTUNED_WEIGHTS[f"{self._kind}:words"] * found**2)

    def _evidence(self, match: Match) -> Evidence | None:
        found = read_evidence(self._scope.snapshot.folder, match.video_id, self._name, match.place)
        return found[0] if found else None  # a writer may have removed it since


class QuoteSource:
    """The rows in which a phrase begins to be spoken. In quotes, it puts them ahead of all others."""

    def __init__(self, scope: Scope, kind: str) -> None:
        self._scope, self._name = scope, text_name(kind)

    def scan(self, queries: Sequence[Query], *, exactly: bool = False) -> list[Scores | None]:
        return [self._answer(query.text) for query in queries]

    def _answer(self, text: str) -> Scores | None:
        quoted = quotes(text)
        is_telling = sum(1 / len(word) for word in _telling(text)) >= _VERBATIM_WORDS
        if not (quoted or is_telling):
            return None
        first, *others = map(self._spoken, quoted or [text])
        rows = [row for row in first if all(row in other for other in others)]
        if not rows:
            if quoted:
                warn_unspoken(quoted, "Nobody is heard to say")
            return None
        # Not NaN where speech is unfinished: no other source can stand in for words being spoken.
        scores = np.zeros(self._scope.size, np.float32)
        scores[rows] = 1

        def moment(row: int) -> Moment | None:
            if not scores[row]:
                return None
            (time, item), *later = first[row]
            return Moment(item.shot, time, item.start, item.end, item.text, tuple(time for time, _ in later))

        return Scores(scores, scores.take, moment, weight=1.0, decisive=bool(quoted))

    def _spoken(self, text: str) -> dict[int, list[tuple[float, Evidence]]]:
        found = defaultdict(list)
        for video_id, time, item in find_phrase(self._scope.snapshot.folder, self._name, terms(text)):
            if (row := self._scope.row_at(video_id, item.shot)) is not None:
                found[row].append((time, item))
        return found


class MeaningSource:
    """The cosine between the query's sentence embedding and that of the nearest evidence."""

    def __init__(self, scope: Scope, kind: str, embedder: TextEmbedder) -> None:
        self._scope, self._kind, self._embedder = scope, kind, embedder
        self._index = VectorIndex(scope, text_name(kind), "best")
        finished = scope.snapshot.finished[text_name(kind)]
        self._empty = scope.rows_of(lambda video: video.id in finished) & ~self._index.seen()

    def scan(self, queries: Sequence[Query], *, exactly: bool = False) -> list[Scores | None]:
        texts = {number: query.text for number, query in enumerate(queries) if query.text.strip()}
        if not texts or not self._index.frames:
            return [None] * len(queries)
        vectors = self._embedder.embed_texts(list(texts.values()))
        answers = dict(
            zip(texts, map(self._weighed, score_vectors(self._index, vectors, exactly)), strict=True)
        )
        return [answers.get(number) for number in range(len(queries))]

    def _weighed(self, scores: Scores) -> Scores:
        closeness = (np.nanmax(scores.ceiling) - _UNRELATED) / (_RELATED - _UNRELATED)
        weight = UNTUNED_WEIGHTS[f"{self._kind}:meaning"] * float(np.clip(closeness, 0, 1))
        return replace(scores, moment=partial(self._moment, scores), weight=weight, empty=self._empty)

    def _moment(self, scores: Scores, row: int) -> Moment | None:
        moment = scores.moment(row) if scores.ceiling[row] > _UNRELATED else None
        if moment is None:
            return None
        video, _ = self._scope.locate(row)
        found = read_evidence(self._scope.snapshot.folder, video.id, text_name(self._kind), moment.place)
        return moment._replace(text=found[0].text) if found else None


def quotes(text: str) -> list[str]:
    return [quote for quote in _QUOTED.findall(text) if terms(quote)]


def warn_unspoken(quoted: Sequence[str], reason: str) -> None:
    phrases = " with ".join(f'"{quote}"' for quote in quoted)
    warnings.warn(f"{reason} {phrases}, so the hits match in other ways.", ShotseekWarning, stacklevel=2)


def _telling(text: str) -> list[tuple[str, ...]]:
    return [word for word in words(text) if not _STOP_WORDS.fullmatch(word[0])]
