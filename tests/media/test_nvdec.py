"""What decoding on a GPU relies on, as far as it shows without one. The rest is in models/test_gpu.py."""

import sys

import av
import numpy as np
import pytest

from shotseek.indexing import decoders
from shotseek.media.decode import decode
from shotseek.media.frame import Scaler
from tests.media.reading import REQUESTS, assert_same, through_a_process


@pytest.mark.parametrize("size", [(320, 180), (224, 224)])
def test_a_gpus_layout_scales_to_the_same_pixels(size):
    planes = np.random.default_rng(0).integers(0, 256, (270, 320), np.uint8)
    planar = av.VideoFrame.from_ndarray(planes, "yuv420p")
    found, expected = (
        Scaler().scale(raw, size, "rgb24", "BICUBIC").to_ndarray()
        for raw in (planar.reformat(format="nv12"), planar)
    )
    np.testing.assert_array_equal(found, expected)


def test_the_cpu_stands_in_for_a_missing_gpu(clip):
    assert_same(through_a_process(clip, gpu=99), decode(clip, "detect", REQUESTS, threads=1))


@pytest.mark.parametrize("fault", ["raise MemoryError", "os._exit(1)"])
def test_the_cpu_takes_over_part_way(clip, monkeypatch, fault):
    script = f"""
import os
from shotseek.indexing import worker

def failing(gpu, real=worker.decode, **order):
    for number, message in enumerate(real(**order)):
        if gpu is not None and number == 3:
            {fault}
        yield message

worker.decode = failing
worker.main()
"""
    monkeypatch.setattr(decoders, "WORKER", (sys.executable, "-c", script))
    assert_same(through_a_process(clip, gpu=0), decode(clip, "detect", REQUESTS, threads=1))
