"""Make one score of the frames of a shot or a video."""

import numpy as np

from shotseek.records import Floats, Pooling

_TEMPERATURE = 0.05
_MOST_FRAMES = 8  # so that an hour of background cannot outvote three matching seconds


def pool(frames: Floats, queries: Floats, pooling: Pooling) -> Floats:
    """Score (groups, frames, dimensions) against (queries, dimensions), giving (groups, queries).

    `best` is the cosine of the nearest frame, and `mean` that of the mean frame. `weighted` is the cosine of
    a mean in which the frames count by the softmax of their own cosines.
    """
    groups, count, dimensions = frames.shape
    cosines = (frames.reshape(-1, dimensions) @ queries.T).reshape(groups, count, -1)
    if pooling == "best" or count == 1:
        return cosines.max(axis=1)
    if pooling == "mean":
        return cosines.sum(axis=1) / _safe(np.linalg.norm(frames.sum(axis=1), axis=1, keepdims=True))
    weights = np.exp((cosines - cosines.max(axis=1, keepdims=True)) / np.float32(_TEMPERATURE))
    if count > _MOST_FRAMES:
        weights *= cosines >= np.partition(cosines, -_MOST_FRAMES, axis=1)[:, [-_MOST_FRAMES]]
    if count <= len(queries):  # the frames' products with one another then cost less than each query's mean
        squares = ((frames @ frames.mT @ weights) * weights).sum(axis=1)
    else:
        means = weights.mT @ frames
        squares = np.einsum("gqd,gqd->gq", means, means)
    return (weights * cosines).sum(axis=1) / _safe(np.sqrt(np.abs(squares)))


def unit(vector: Floats) -> Floats:
    return vector / _safe(np.linalg.norm(vector, axis=-1, keepdims=True))


def _safe(lengths: Floats) -> Floats:
    return np.maximum(lengths, np.float32(1e-6))
