"""The encoder role: pictures, and for a dual encoder texts too, as unit vectors in one space."""

import textwrap
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from shotseek.errors import ModelError, ShotseekWarning
from shotseek.models.checkpoint import naming
from shotseek.models.model import Model
from shotseek.models.parts import Parts
from shotseek.models.tokens import CLIP_TOKENIZER, Tokens, clip_tokenizer, index_pieces, open_tokenizer
from shotseek.records import Floats, Pixels

# Text from a PDF has ligatures, soft hyphens and spaces without width, for which a tokenizer cuts up a word.
_AS_TYPED = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
_AS_TYPED |= dict.fromkeys([0xAD, 0x200B, 0xFEFF], "")


class Encoder(Model):
    role = "encoder"

    def embed_images(self, pictures: Sequence[Pixels]) -> Floats:
        """(pictures, vectors a picture, dimensions), for pictures in the card's view.

        Only BLIP-2 has more than one vector a picture.
        """
        (vectors,) = self.network("image")(np.stack(pictures))
        return self._unit(vectors.reshape(len(pictures), -1, vectors.shape[-1]))

    def embed_texts(self, texts: Sequence[str]) -> Floats:
        """(texts, dimensions). A text's vector does not depend on the texts beside it."""
        network = self.network("text")
        tokens = self._tokenize([text.translate(_AS_TYPED) for text in texts])
        for text, shortened in zip(texts, tokens.shortened, strict=True):
            if shortened:
                warnings.warn(
                    f'"{textwrap.shorten(text, 60)}" was shortened to the first '
                    f"{tokens.inputs[0].shape[1]} tokens, all that {self.checkpoint.name} reads.",
                    ShotseekWarning,
                    stacklevel=2,
                )
        return self._unit(network(*tokens.inputs)[0])

    @cached_property
    def _tokenize(self) -> Callable[[Sequence[str]], Tokens]:
        with naming(self.checkpoint.spec):
            if self.checkpoint.backend != "open_clip":
                return open_tokenizer(self.cache)
            if (self.cache / CLIP_TOKENIZER).exists():
                return clip_tokenizer(self.cache)
            from shotseek.models.openclip import load_tokenizer

            return load_tokenizer(self.checkpoint, self.cache)

    def _load_parts(self) -> Parts:
        if self.checkpoint.backend == "open_clip":
            from shotseek.models import openclip

            return openclip.load_encoder(self.checkpoint, self.cache)
        self.require("hf")
        from shotseek.models import huggingface

        parts = huggingface.load_encoder(self.checkpoint)
        if parts.tokenizer_json:
            index_pieces(parts.tokenizer_json, self.cache)
        return parts

    def _unit(self, vectors: Floats) -> Floats:
        lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
        if not (np.isfinite(lengths) & (lengths > 0)).all():
            raise ModelError(f"{self.checkpoint.spec} gave an invalid vector. Try --precision float32.")
        return vectors / lengths
