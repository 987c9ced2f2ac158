"""An encoder as a source: the cosine between a query and the frames."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shotseek.avs.source import Query, Scores
from shotseek.avs.vector_index import VectorIndex
from shotseek.models.encoder import Encoder
from shotseek.models.parts import Card
from shotseek.records import Floats, Indices

_FEW_FRAMES = 8192  # scoring this many exactly is as quick as scanning them first


class EncoderSource:
    def __init__(self, index: VectorIndex, encoder: Encoder, card: Card) -> None:
        self._index, self._encoder, self._card = index, encoder, card
        finished = index.scope.snapshot.finished[index.name]
        empty = index.scope.rows_of(lambda video: video.id in finished and not finished[video.id].frames)
        self._empty = empty if empty.any() else None

    def scan(self, queries: Sequence[Query], *, exactly: bool = False) -> list[Scores | None]:
        vectors = self._embed(queries) if self._index.frames else {}
        found = score_vectors(self._index, np.stack(list(vectors.values())), exactly) if vectors else []
        by_query = {
            number: replace(scores, empty=self._empty) for number, scores in zip(vectors, found, strict=True)
        }
        return [by_query.get(number) for number in range(len(queries))]

    def _embed(self, queries: Sequence[Query]) -> dict[int, Floats]:
        """A unit vector for each query that this encoder can read. Words and a picture count the same."""
        texts = {number: query.text for number, query in enumerate(queries) if query.text.strip()}
        vectors: dict[int, Floats] = {}
        if texts and self._card.reads_text:
            vectors = dict(zip(texts, self._encoder.embed_texts(list(texts.values())), strict=True))
        for number, query in enumerate(queries):
            if query.image is not None:
                from shotseek.media.pictures import fit

                seen = _unit(self._encoder.embed_images([fit(query.image, self._card.view)])[0].mean(axis=0))
                vectors[number] = _unit(seen + vectors.get(number, 0))
        return vectors


def score_vectors(index: VectorIndex, vectors: Floats, exactly: bool) -> list[Scores]:
    def rescore(vector: Floats, rows: Indices) -> Floats:
        return index.exact(vector[None], rows)[0]

    exactly = exactly or index.frames <= _FEW_FRAMES
    ceilings = index.exact(vectors, np.arange(index.scope.size)) if exactly else index.ceilings(vectors)
    return [
        Scores(ceiling, ceiling.take if exactly else partial(rescore, vector), partial(index.moment, vector))
        for vector, ceiling in zip(vectors, ceilings, strict=True)
    ]


def _unit(vector: Floats) -> Floats:
    return vector / np.linalg.norm(vector)
