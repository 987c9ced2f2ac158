"""Make one feature of those of consecutive clips: by their weighted average, or first through an MLP."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from shotseek.models.heads import Head
from shotseek.records import Floats, unit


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
            vector = unit(predict(fusor.weights, vectors[run], shares))
        total += lengths[run].sum() * vector
    return unit(total)


def predict(weights: Mapping[str, Any], parts: Any, shares: Any) -> Any:
    """A clip's direction from (..., parts, dimensions), whose (..., parts) shares of its length sum to 1.

    The MLP reads how long the parts are and how far they differ, and from that weighs them anew and shifts
    their mean. Given the vectors themselves, it learns a few hundred videos by heart instead.
    """
    shares = shares[..., None]
    mean = (shares * parts).sum(-2)
    offsets = parts - mean[..., None, :]
    distances = (offsets**2).sum(-1)[..., None]
    spread = (shares * distances).sum(-2)[..., None]
    hidden = shares * weights["share"] + distances * weights["distance"] + spread * weights["spread"]
    hidden = shares * (hidden + weights["bias"]).clip(0, None)
    return mean + (
        hidden @ weights["weigh"] * offsets + hidden @ weights["shift"] / parts.shape[-1] ** 0.5
    ).sum(-2)


def _runs(lengths_ms: Sequence[int], clip_ms: int) -> Iterator[slice]:
    first = filled = 0
    for place, length in enumerate(lengths_ms):
        if filled + length > clip_ms:
            yield slice(first, place)
            first, filled = place, 0
        filled += length
    yield slice(first, None)
