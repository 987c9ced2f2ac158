"""Frames that show their own number, as black and white bars."""

import av
import numpy as np

_BITS = 8


def numbered(count):
    bits = (np.arange(count)[:, None] >> np.arange(_BITS)) & 1
    return [np.tile(row.repeat(16)[None, :, None], (64, 1, 3)) for row in (bits * 255).astype(np.uint8)]


def numbers_in(path):
    with av.open(f"file:{path}") as container:
        rows = [frame.to_ndarray(format="gray")[32, 8::16] for frame in container.decode(video=0)]
    return [int((row > 128) @ (1 << np.arange(_BITS))) for row in rows]
