"""An encoder as sources: the cosine of the frames with a query, and with each of its expansions."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from shotseek.avs.carpool import Carpool
from shotseek.avs.faiss_process import Faiss
from shotseek.avs.feedback import feedback_vector
from shotseek.avs.query import Query
from shotseek.avs.query_vectors import QueryVectors
from shotseek.avs.resident import Resident
from shotseek.avs.shortlist import Shortlist, open_shortlist
from shotseek.avs.source import Scores, Source
from shotseek.avs.vector_index import VectorIndex
from shotseek.models.encoder import Encoder
from shotseek.models.parts import Card
from shotseek.query_expansion.expander import Expander
from shotseek.records import Expand, Floats

Answers = list[Scores | None]

_FEW_FRAMES = 8192  # scoring this many exactly is as quick as scanning them first
_UNTUNED_WEIGHTS = {"text": 0.5, "image": 0.3, "feedback": 0.3}  # as shares of the encoder's own


class Scanner:
    """Answers for all of one encoder's sources, from one pass over its vectors and one more for feedback."""

    def __init__(
        self,
        index: VectorIndex,
        encoder: Encoder,
        card: Card,
        expander: Expander,
        faiss: Callable[[Path], Faiss] | None,
    ) -> None:
        self.index, self._encoder, self.card, self._expander = index, encoder, card, expander
        self._faiss, self._carpool = faiss, Carpool(index.ceilings)
        finished = index.scope.snapshot.finished[index.name]
        empty = index.scope.rows_of(lambda video: video.id in finished and not finished[video.id].frames)
        self._empty = empty if empty.any() else None

    @cached_property
    def shortlist(self) -> Shortlist | None:
        return open_shortlist(self.index, self._faiss) if self._faiss else None

    @cached_property
    def _resident(self) -> Resident:
        return Resident(self.index, self._encoder.device)

    def embed(self, queries: Sequence[Query]) -> QueryVectors:
        return QueryVectors(queries, self._encoder, self.card, self.index)

    def scan(
        self, kinds: Collection[Expand | None], queries: Sequence[Query], exactly: bool, depth: int = 0
    ) -> dict[Expand | None, Answers]:
        """The answers with each kind of expansion, where None is the query as it is.

        With a `depth`, only that many best rows are needed, so a shortlist may stand for all.
        """
        if not self.index.frames or not queries:
            return {kind: [None] * len(queries) for kind in kinds}
        with self._carpool.boarding():
            embedded = self.embed(queries)
            vectors: dict[Expand | None, list[Floats | None]] = {
                kind: [self._vector(kind, query, embedded) for query in queries]
                for kind in dict.fromkeys(None if kind == "feedback" else kind for kind in kinds)
            }
        answers = self._score(vectors, exactly, depth)
        if "feedback" in kinds:
            fed_back = [
                feedback_vector(self.index, vector, answer) if answer and vector is not None else None
                for vector, answer in zip(vectors[None], answers[None], strict=True)
            ]
            answers |= self._score({"feedback": fed_back}, exactly, depth)
        return answers

    def _vector(self, kind: Expand | None, query: Query, embedded: QueryVectors) -> Floats | None:
        """Where there is no expansion the query stands in, as the weights may name no other source."""
        mean = self._expander.vector(kind, query.text, self._encoder) if kind and query.text.strip() else None
        return (
            embedded.of(query) if mean is None else embedded.steered(mean, query, is_picture=kind == "image")
        )

    def _score(
        self, vectors: Mapping[Expand | None, Sequence[Floats | None]], exactly: bool, depth: int
    ) -> dict[Expand | None, Answers]:
        given = [vector for each in vectors.values() for vector in each if vector is not None]
        found = iter(self._answer(np.stack(given), exactly, depth) if given else ())

        def answer(kind: Expand | None) -> Scores:
            scores = replace(next(found), empty=self._empty)
            return replace(scores, weight=_UNTUNED_WEIGHTS[kind], part_of=self.index.name) if kind else scores

        return {
            kind: [None if vector is None else answer(kind) for vector in each]
            for kind, each in vectors.items()
        }

    def _answer(self, vectors: Floats, exactly: bool, depth: int) -> list[Scores]:
        if depth and (shortlist := self.shortlist):
            return [
                shortlist.scores(each, depth) or self._answer(each[None], False, 0)[0] for each in vectors
            ]
        if self.index.frames > _FEW_FRAMES and (scores := self._resident.scores(vectors)) is not None:
            return _exact_answers(self.index, vectors, scores)
        return score_vectors(self.index, vectors, exactly, self._carpool.ride)


@dataclass(frozen=True)
class EncoderSource:
    scanner: Scanner
    kind: Expand | None = None

    def scan(self, queries: Sequence[Query], *, exactly: bool = False) -> Answers:
        return self.scanner.scan([self.kind], queries, exactly)[self.kind]


def scan_together(
    sources: Mapping[str, Source], queries: Sequence[Query], depth: int
) -> dict[str, Sequence[Scores | None]]:
    """Each source's answers, with the sources of one encoder sharing their pass."""
    kinds = defaultdict(list)
    for source in sources.values():
        if isinstance(source, EncoderSource):
            kinds[source.scanner].append(source.kind)
    shared = {scanner: scanner.scan(wanted, queries, False, depth) for scanner, wanted in kinds.items()}
    return {
        name: shared[source.scanner][source.kind]
        if isinstance(source, EncoderSource)
        else source.scan(queries)
        for name, source in sources.items()
    }


def score_vectors(
    index: VectorIndex, vectors: Floats, exactly: bool, scan: Callable[[Floats], Floats] | None = None
) -> list[Scores]:
    if exactly or index.frames <= _FEW_FRAMES:
        return _exact_answers(index, vectors, index.exact(vectors, np.arange(index.scope.size)))
    return [
        Scores(ceiling, partial(index.exact_for, vector), partial(index.moment, vector))
        for vector, ceiling in zip(vectors, (scan or index.ceilings)(vectors), strict=True)
    ]


def _exact_answers(index: VectorIndex, vectors: Floats, scores: Floats) -> list[Scores]:
    pairs = zip(vectors, scores, strict=True)
    return [Scores(exact, exact.take, partial(index.moment, vector)) for vector, exact in pairs]
