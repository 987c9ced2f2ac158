"""Pool the frame vectors that indexing has stored."""

import math

import numpy as np

from shotseek.records import Floats, Rows, Sampling, unit

_ENOUGH = 0.5  # of a span
_STILL_PARTS = 1.75  # a frame stands for at most 1.5 parts of a shot, unless the picture does not change


def pool_stored(rows: Rows, start: float, end: float) -> Floats | None:
    """The unit mean of the frames, each counting by the time of the span that it stands for, if any does."""
    if not rows or not len(used := np.flatnonzero(overlaps := _overlaps(rows, start, end))):
        return None
    return unit((overlaps[used] @ rows["vector"][used]).astype(np.float32))


def suffice(rows: Rows, start: float, end: float, sampling: Sampling) -> bool:
    """Whether stored frames show the span, and not mostly what came just before or after it."""
    if not rows:
        return False
    is_outside = (rows["time"] < start) | (rows["time"] > end)
    is_still = rows["end"] - rows["start"] > (math.inf if sampling.every else _STILL_PARTS * sampling.seconds)
    shown = _overlaps(rows, start, end) * (is_still | ~is_outside)
    _, firsts = np.unique(rows["start"], return_index=True)  # BLIP-2 has many rows for a frame
    return bool(shown[firsts].sum() >= _ENOUGH * (end - start))


def _overlaps(rows: Rows, start: float, end: float) -> Floats:
    return np.fmax(np.minimum(rows["end"], end) - np.maximum(rows["start"], start), 0)  # 0 for unknown times
