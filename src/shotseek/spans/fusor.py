"""Make one feature of those of consecutive clips: by their weighted average, or first through an MLP."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from shotseek.models.heads import Head
from shotseek.records import Floats


class Fusor(Head):
    recipe = "fusor"


def fuse(vectors: Floats, lengths_ms: Sequence[int], clip_ms: int, fusor: Fusor | None) -> Floats:
    """A unit vector. Where several clips would fit in one, the MLP says what the model would make of that."""
    lengths = np.array(lengths_ms, np.float32)
    total = np.zeros_like(vectors[0])
    for run in _runs(lengths_ms, clip_ms):
        shares = lengths[run] / lengths[run].sum()
        vector = shares @ vectors[run]
        if fusor and len(shares) > 1:
            vector = _unit(predict(fusor.weights, vectors[run], shares))
        total += lengths[run].sum() * vector
    return _unit(total)


def predict(weights: Mapping[str, Any], parts: Any, shares: Any) -> Any:
    """A clip's direction from (..., parts, dimensions), whose (..., parts) shares of its length sum to 1."""
    shares = shares[..., None]
    mean = (shares * parts).sum(-2)
    hidden = (parts - mean[..., None, :]) @ weights["part"] + (mean @ weights["mean"])[..., None, :]
    hidden = (hidden + shares * weights["share"] + weights["bias"]).clip(0, None)
    return mean + (shares * hidden).sum(-2) @ weights["out"]


def _runs(lengths_ms: Sequence[int], clip_ms: int) -> Iterator[slice]:
    first = filled = 0
    for place, length in enumerate(lengths_ms):
        if filled + length > clip_ms:
            yield slice(first, place)
            first, filled = place, 0
        filled += length
    yield slice(first, None)


def _unit(vector: Floats) -> Floats:
    return vector / np.linalg.norm(vector)
