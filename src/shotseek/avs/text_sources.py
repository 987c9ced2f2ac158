"""What is said, heard and described as sources: by its words, by its meaning, and by a quoted phrase."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shotseek.avs.encoder_source import score_vectors
from shotseek.avs.scope import Scope
from shotseek.avs.source import Moment, Query, Scores
from shotseek.avs.vector_index import VectorIndex
from shotseek.models.text_embedder import TextEmbedder
from shotseek.records import Evidence, text_name
from shotseek.store.evidence import Match, find_evidence, read_evidence
from shotseek.store.terms import phrase, terms, words

UNTUNED_WEIGHTS = {
    "speech:words": 0.6,
    "speech:meaning": 0.3,
    "sounds:words": 0.3,
    "sounds:meaning": 0.1,
    "captions:words": 0.1,
    "captions:meaning": 0.2,
    "objects:words": 0.0,  # the objects source reads the same detections better
    "objects:meaning": 0.0,
}
"""For a good match. Scaling gives the best row 1 however poor it is, so a poor match gets less weight."""

_STOP_WORDS = re.compile(
    "a|an|and|are|as|at|be|by|for|from|he|her|his|in|is|it|its|of|on|or|s|she|some|that|the|their|there|they|this|"
    "to|was|were|while|who|with"
)
_QUOTED = re.compile(
    '["\u201c\u201d\u201e\u00ab\u300c]([^"\u201c\u201d\u00bb\u300d]+)["\u201c\u201d\u00bb\u300d]'
)
_UNRELATED, _RELATED = 0.3, 0.7  # cosines of sentence embeddings
_VERBATIM_TERMS = 4  # a query this long, found word for word, is hardly a coincidence


class _MatchSource:
    def __init__(self, scope: Scope, kind: str) -> None:
        self._scope, self._kind, self._name = scope, kind, text_name(kind)
        finished = scope.snapshot.finished[self._name]
        self._blank = np.where(
            scope.rows_of(lambda video: video.id in finished), np.float32(0), np.float32("nan")
        )

    def _best_matches(self, expression: str) -> dict[int, Match]:
        """For each row of the scope that has any."""
        best: dict[int, Match] = {}
        for match in find_evidence(self._scope.snapshot.folder, self._name, expression) if expression else ():
            row = self._scope.row_at(match.video_id, match.shot)
            if row is not None and (row not in best or match.bm25 > best[row].bm25):
                best[row] = match
        return best

    def _scores(self, best: dict[int, Match], values: Sequence[float], sought: Sequence[str] = ()) -> Scores:
        scores = self._blank.copy()
        scores[list(best)] = values

        def moment(row: int) -> Moment | None:
            item = self._evidence(best[row]) if row in best else None
            return (
                Moment(item.shot, _time_of(sought, item), item.start, item.end, item.text) if item else None
            )

        return Scores(scores, scores.take, moment)

    def _evidence(self, match: Match) -> Evidence | None:
        found = read_evidence(self._scope.snapshot.folder, match.video_id, self._name, match.place)
        return found[0] if found else None  # a writer may have removed it since


class WordsSource(_MatchSource):
    """BM25 over the query's words."""

    def scan(self, queries: Sequence[Query], *, exactly: bool = False) -> list[Scores | None]:
        return [self._answer(query.text) for query in queries]

    def _answer(self, text: str) -> Scores | None:
        wanted = [word for word in words(text) if not _STOP_WORDS.fullmatch(word[0])] or words(text)
        best = self._best_matches(" OR ".join(map(phrase, wanted)))
        if not best:
            return None
        top = self._evidence(max(best.values(), key=lambda match: match.bm25))
        # The first four letters stand in for FTS5's stemming.
        said = {term[:4] for term in terms(top.text)} if top else set()
        found = np.mean([all(term[:4] in said for term in word) for word in wanted])
        weight = UNTUNED_WEIGHTS[f"{self._kind}:words"] * float(found) ** 2
        return replace(self._scores(best, [match.bm25 for match in best.values()]), weight=weight)


class QuoteSource(_MatchSource):
    """The rows in which a phrase is spoken. In quotes, it puts them ahead of all others."""

    def scan(self, queries: Sequence[Query], *, exactly: bool = False) -> list[Scores | None]:
        return [self._answer(query.text) for query in queries]

    def _answer(self, text: str) -> Scores | None:
        quoted = [run for quote in _QUOTED.findall(text) if (run := terms(quote))]
        runs = quoted or [run for run in [terms(text)] if len(run) >= _VERBATIM_TERMS]
        best = self._best_matches(" AND ".join(map(phrase, runs)))
        if not best:
            return None
        return replace(self._scores(best, [1] * len(best), runs[0]), weight=1.0, decisive=bool(quoted))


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


def _time_of(sought: Sequence[str], item: Evidence) -> float:
    """When a phrase is said, going by its place in the sentence."""
    spoken = " ".join(terms(item.text))
    position = spoken.find(" ".join(sought))
    return (
        item.time
        if not sought or position < 0
        else item.start + (item.end - item.start) * position / len(spoken)
    )
