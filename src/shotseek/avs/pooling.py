"""Make one score of the frames of a shot or a video."""

from typing import Any

import numpy as np

from shotseek.records import Pooling

_TEMPERATURE = 0.05
_MOST_FRAMES = 8  # so that an hour of background cannot outvote three matching seconds
_SHORTEST = 1e-6


def pool(frames: Any, queries: Any, pooling: Pooling, arrays: Any = np) -> Any:
    """Score (groups, frames, dimensions) against (queries, dimensions), giving (groups, queries).

    `best` is the cosine of the nearest frame, and `mean` that of the mean frame. `weighted` is the cosine of
    a mean in which the frames count by the softmax of their own cosines. `arrays` is NumPy or torch.
    """
    groups, count, dimensions = frames.shape
    cosines = (frames.reshape(-1, dimensions) @ queries.T).reshape(groups, count, -1)
    best = arrays.amax(cosines, 1)
    if pooling == "best" or count == 1:
        return best
    if pooling == "mean":
        return cosines.sum(1) / arrays.linalg.norm(frames.sum(1), axis=1)[:, None].clip(_SHORTEST)
    weights = arrays.exp((cosines - best[:, None]) / _TEMPERATURE)
    if count > _MOST_FRAMES:
        ordered = np.partition(cosines, -_MOST_FRAMES, 1) if arrays is np else cosines.sort(1).values
        weights *= cosines >= ordered[:, [-_MOST_FRAMES]]
    if count <= len(queries):  # the frames' products with one another then cost less than each query's mean
        squares = ((frames @ frames.mT @ weights) * weights).sum(1)
    else:
        means = weights.mT @ frames
        squares = arrays.einsum("gqd,gqd->gq", means, means)
    return (weights * cosines).sum(1) / arrays.sqrt(abs(squares)).clip(_SHORTEST)
