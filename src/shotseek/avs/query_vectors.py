"""All the parts of a query as one vector in an encoder's space, so that one scan answers it."""

from collections.abc import Sequence

import numpy as np

from shotseek.avs.query import Example, Query
from shotseek.avs.vector_index import VectorIndex
from shotseek.models.encoder import Encoder
from shotseek.models.parts import Card
from shotseek.records import Floats, unit

_AVOID, _GOOD, _BAD = 0.5, 0.25, 0.1  # beside words of weight 1; the last two are Rocchio's
_PICTURE_SPREAD = 3  # frames' cosines with a picture vary about this much more than with words


class QueryVectors:
    """Embeds the words of a batch of queries at once."""

    def __init__(self, queries: Sequence[Query], encoder: Encoder, card: Card, index: VectorIndex) -> None:
        self._encoder, self._card, self._index = encoder, card, index
        texts = list({text: 0 for query in queries for text in (query.text, *query.avoid) if text.strip()})
        readable = texts and card.reads_text
        self._words = dict(zip(texts, encoder.embed_texts(texts), strict=True)) if readable else {}

    def of(self, query: Query) -> Floats | None:
        """A unit vector, if the encoder can read the query. Words and pictures count the same."""
        parts = [self._words[query.text]] if query.text in self._words else []
        pictures = self._known(query.like)
        if query.image is not None:
            from shotseek.media.pictures import fit

            pictures.append(unit(self._encoder.embed_images([fit(query.image, self._card.view)])[0].mean(0)))
        if not parts and not pictures:
            pictures = self._known(query.good)
        parts += [unit(np.mean(pictures, axis=0))] if pictures else []
        return self.steered(np.sum(parts, axis=0), query, is_picture=bool(pictures)) if parts else None

    def steered(self, vector: Floats, query: Query, *, is_picture: bool) -> Floats:
        """Turn a vector away from what the query avoids or has marked bad, and towards the good."""
        pulls = [-_AVOID * self._words[text] for text in query.avoid if text in self._words]
        for weight, examples in (_GOOD, query.good), (-_BAD, query.bad):
            if marked := self._known(examples):
                # Only what sets a marked shot apart counts, since all frames have much in common.
                pulls.append(weight * (np.mean(marked, axis=0) - self._index.centre))
        return unit(vector + (_PICTURE_SPREAD if is_picture else 1) * sum(pulls))

    def _known(self, examples: Sequence[Example]) -> list[Floats]:
        return [vector for each in examples if (vector := each.vector(self._index.name)) is not None]
