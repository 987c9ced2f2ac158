"""Expand a query by the library's own best frames, which takes no further model."""

import numpy as np

from shotseek.avs.source import Scores
from shotseek.avs.vector_index import VectorIndex
from shotseek.records import Floats, unit

_ROWS = 20
_TEMPERATURE = 0.02


def feedback_vector(index: VectorIndex, query: Floats, answer: Scores) -> Floats:
    """What sets the best frames of the best rows apart from the rest. Nearer rows count for more."""
    rows, scores = answer.best(_ROWS)
    weights = np.exp((scores - scores[0]) / np.float32(_TEMPERATURE))
    frames = [each[(each @ query).argmax()] for each in map(index.frames_of, rows.tolist())]
    return unit(np.average(frames, axis=0, weights=weights) - index.centre)
