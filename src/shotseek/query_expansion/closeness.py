"""How near an expansion is to its query, on a scale that means the same for every encoder.

Encoders' cosines have ranges of their own, so each is measured against sentences on other things.
"""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from shotseek.english import EVERYDAY_SCENES
from shotseek.models.encoder import Encoder
from shotseek.records import Floats, Pixels

LEAST = {"text": 0.5, "image": 0.95}

_OTHER_THINGS = EVERYDAY_SCENES[:20]


class Closeness:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder

    def of_texts(self, query: str, texts: Floats) -> Floats:
        """1 for the query itself, and 0 for what is no nearer to it than other things are."""
        (vector,) = self.encoder.embed_texts([query])
        unrelated = (self._others @ vector).mean()
        return (texts @ vector - unrelated) / max(1 - unrelated, np.float32(1e-6))

    def of_pictures(self, query: str, pictures: Floats) -> Floats:
        """The share of the other things that describe each picture worse than the query does."""
        (vector,) = self.encoder.embed_texts([query])
        return (pictures @ self._others.T < (pictures @ vector)[:, None]).mean(axis=1, dtype=np.float32)

    @cached_property
    def _others(self) -> Floats:
        return self.encoder.embed_texts(_OTHER_THINGS)


def embed_pictures(encoder: Encoder, pictures: Iterable[Pixels]) -> Floats:
    from shotseek.media.pictures import fit

    return encoder.embed_images([fit(picture, encoder.card.view) for picture in pictures]).mean(axis=1)
