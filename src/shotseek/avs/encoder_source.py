"""An encoder as sources: the cosine of the frames with a query, and with each of its expansions."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shotseek.avs.feedback import feedback_vector
from shotseek.avs.query import Query
from shotseek.avs.query_vectors import QueryVectors
from shotseek.avs.source import Scores, Source
from shotseek.avs.vector_index import VectorIndex
from shotseek.models.encoder import Encoder
from shotseek.models.parts import Card
from shotseek.query_expansion.expander import Expander
from shotseek.records import Expand, Floats, Indices

Answers = list[Scores | None]

_FEW_FRAMES = 8192  # scoring this many exactly is as quick as scanning them first
_UNTUNED_WEIGHTS = {"text": 0.5, "image": 0.3, "feedback": 0.3}  # as shares of the encoder's own


class Scanner:
    """Answers for all of one encoder's sources, from one pass over its vectors and one more for feedback."""

    def __init__(self, index: VectorIndex, encoder: Encoder, card: Card, expander: Expander) -> None:
        self.index, self._encoder, self.card, self._expander = index, encoder, card, expander
        finished = index.scope.snapshot.finished[index.name]
        empty = index.scope.rows_of(lambda video: video.id in finished and not finished[video.id].frames)
        self._empty = empty if empty.any() else None

    def embed(self, queries: Sequence[Query]) -> QueryVectors:
        return QueryVectors(queries, self._encoder, self.card, self.index)

    def scan(
        self, kinds: Collection[Expand | None], queries: Sequence[Query], exactly: bool
    ) -> dict[Expand | None, Answers]:
        """The answers with each kind of expansion, where None is the query as it is."""
        if not self.index.frames or not queries:
            return {kind: [None] * len(queries) for kind in kinds}
        with self.index.carpool.boarding():
            embedded = self.embed(queries)
            vectors: dict[Expand | None, list[Floats | None]] = {
                kind: [self._vector(kind, query, embedded) for query in queries]
                for kind in dict.fromkeys(None if kind == "feedback" else kind for kind in kinds)
            }
        answers = self._score(vectors, exactly)
        if "feedback" in kinds:
            fed_back = [
                feedback_vector(self.index, vector, answer) if answer and vector is not None else None
                for vector, answer in zip(vectors[None], answers[None], strict=True)
            ]
            answers |= self._score({"feedback": fed_back}, exactly)
        return answers

    def _vector(self, kind: Expand | None, query: Query, embedded: QueryVectors) -> Floats | None:
        if kind is None:
            return embedded.of(query)
        mean = self._expander.vector(kind, query.text, self._encoder) if query.text.strip() else None
        return None if mean is None else embedded.steered(mean, query, is_picture=kind == "image")

    def _score(
        self, vectors: Mapping[Expand | None, Sequence[Floats | None]], exactly: bool
    ) -> dict[Expand | None, Answers]:
        given = [vector for each in vectors.values() for vector in each if vector is not None]
        found = iter(score_vectors(self.index, np.stack(given), exactly) if given else ())

        def answer(kind: Expand | None) -> Scores:
            scores = replace(next(found), empty=self._empty)
            return replace(scores, weight=_UNTUNED_WEIGHTS[kind], part_of=self.index.name) if kind else scores

        return {
            kind: [None if vector is None else answer(kind) for vector in each]
            for kind, each in vectors.items()
        }


@dataclass(frozen=True)
class EncoderSource:
    scanner: Scanner
    kind: Expand | None = None

    def scan(self, queries: Sequence[Query], *, exactly: bool = False) -> Answers:
        return self.scanner.scan([self.kind], queries, exactly)[self.kind]


def scan_together(
    sources: Mapping[str, Source], queries: Sequence[Query]
) -> dict[str, Sequence[Scores | None]]:
    """Each source's answers, with the sources of one encoder sharing their pass."""
    kinds = defaultdict(list)
    for source in sources.values():
        if isinstance(source, EncoderSource):
            kinds[source.scanner].append(source.kind)
    shared = {scanner: scanner.scan(wanted, queries, False) for scanner, wanted in kinds.items()}
    return {
        name: shared[source.scanner][source.kind]
        if isinstance(source, EncoderSource)
        else source.scan(queries)
        for name, source in sources.items()
    }


def score_vectors(index: VectorIndex, vectors: Floats, exactly: bool) -> list[Scores]:
    def rescore(vector: Floats, rows: Indices) -> Floats:
        return index.exact(vector[None], rows)[0]

    exactly = exactly or index.frames <= _FEW_FRAMES
    ceilings = index.exact(vectors, np.arange(index.scope.size)) if exactly else index.carpool.ride(vectors)
    return [
        Scores(ceiling, ceiling.take if exactly else partial(rescore, vector), partial(index.moment, vector))
        for vector, ceiling in zip(vectors, ceilings, strict=True)
    ]
