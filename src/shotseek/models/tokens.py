"""Texts as the fixed-length token ids that a text tower reads."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Tokens:
    inputs: tuple[NDArray[np.int64], ...]  # each (texts, length)
    shortened: list[bool]


def tokenize(tokenizer: Any, texts: Sequence[str]) -> Tokens:
    """Ids and their mask, from a `tokenizers.Tokenizer` that pads and truncates."""
    tokenizer.encode_special_tokens = True  # "</s>" in a query is text
    encodings = [tokenizer.encode(text) for text in texts]
    ids = np.array([encoding.ids for encoding in encodings], np.int64)
    mask = np.array([encoding.attention_mask for encoding in encodings], np.int64)
    return Tokens((ids, mask), [bool(encoding.overflowing) for encoding in encodings])
