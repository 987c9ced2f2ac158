"""Run `decode` to its end, and compare pictures."""

import numpy as np

from shotseek.indexing.decoders import Order, decode_all
from shotseek.media.decode import decode
from shotseek.records import FrameRequest, Sampling, View

WHOLE_PICTURE = View(320, 320, "inside")
REQUESTS = [FrameRequest(Sampling(seconds=0.5), view) for view in (WHOLE_PICTURE, View(224, 224))]


def read(path, shots="detect", *, view=WHOLE_PICTURE, threads=1, **sampling):
    """Return the samples and the `Decoded` for one request."""
    *samples, decoded = decode(path, shots, [FrameRequest(Sampling(**sampling), view)], threads=threads)
    return samples, decoded


def read_on_gpu(path, shots):
    return list(decode(path, shots, REQUESTS, gpu=0))


def through_a_process(path, gpu):
    """Return the samples and the `Decoded` for `REQUESTS`, as indexing gets them."""
    order = Order(path, 0, "detect", REQUESTS, thumbnails=True)  # without a size, it is given one thread
    batches = decode_all([order], gpus=[gpu], backlog=8, stall_seconds=60)
    return [message for batch in batches for _, message in batch if not isinstance(message, float)]


def assert_same(found, expected):
    np.testing.assert_equal([vars(each) for each in found], [vars(each) for each in expected])


def times(samples):
    return [sample.time for sample in samples]


def difference(a, b):
    assert np.shape(a) == np.shape(b)
    return np.abs(np.asarray(a, float) - b).mean()
