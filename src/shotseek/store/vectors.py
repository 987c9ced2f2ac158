"""The columns that hold an encoder's vectors: exact enough to score, and compact enough to scan."""

import numpy as np
from numpy.typing import NDArray

from shotseek.records import Floats, Indices, Rows


def vector_columns(vectors: Floats, shots: NDArray[np.integer]) -> Rows:
    """Columns for one video's unit vectors, which are in the order of their `shots`."""
    code, step = quantise(vectors)
    return {
        "vector": vectors.astype(np.float16),
        "code": code,
        "step": step,
        "shot_lift": _lifts(vectors, np.flatnonzero(np.diff(shots, prepend=-1))),
        "video_lift": _lifts(vectors, np.zeros(1, np.intp)),
    }


def quantise(vectors: Floats) -> tuple[NDArray[np.int8], Floats]:
    """Codes and one step for each vector, such that code * step is the vector to within half a step."""
    step = np.maximum(np.abs(vectors).max(axis=1) / 127, np.finfo(np.float32).tiny)
    return np.rint(vectors / step[:, None]).astype(np.int8), step


def _lifts(vectors: Floats, firsts: Indices) -> Floats:
    """For each row, the most by which pooling its group can beat the group's best frame.

    Pooling scales a weighted mean of the frames to unit length. Along the direction of the plain mean, no
    weighted mean is shorter than the frame that points least that way.
    """
    if len(firsts) == len(vectors):
        return np.ones(len(vectors), np.float32)
    counts = np.diff(firsts, append=len(vectors))
    means = np.add.reduceat(vectors, firsts)
    means /= np.maximum(np.linalg.norm(means, axis=1, keepdims=True), 1e-6)
    along = np.einsum("ij,ij->i", vectors, np.repeat(means, counts, axis=0))
    return np.repeat(1 / np.maximum(np.minimum.reduceat(along, firsts), 1e-3), counts)
