"""Run `decode` to its end, and compare pictures."""

import numpy as np

from shotseek.media.decode import decode
from shotseek.records import FrameRequest, Sampling, View

WHOLE_PICTURE = View(320, 320, "inside")


def read(path, shots="detect", *, view=WHOLE_PICTURE, threads=1, **sampling):
    """Return the samples and the `Decoded` for one request."""
    *samples, decoded = decode(path, shots, [FrameRequest(Sampling(**sampling), view)], threads=threads)
    return samples, decoded


def times(samples):
    return [sample.time for sample in samples]


def difference(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, float) - b).mean()
