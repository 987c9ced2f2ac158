import subprocess
import sys

import numpy as np
import pytest

from shotseek.models.voice import FRAME_SECONDS, RATE, Listener
from tests.sounds import read_pieces


@pytest.fixture(scope="module")
def talk(shared):
    """Over a minute of speech."""
    return np.tile(read_pieces(shared / "data/formats/speech_audio_only.mp3")[0].samples, 7)


def windows_of(samples, step):
    listener = Listener()
    firsts = range(0, len(samples), step)
    full = [
        window for first in firsts for window in listener.hear(first / RATE, samples[first : first + step])
    ]
    return full + listener.flush()


def test_windows_do_not_depend_on_where_pieces_join(talk):
    for whole, pieced in zip(windows_of(talk, len(talk)), windows_of(talk, 30 * RATE), strict=True):
        assert np.array_equal(whole.frames, pieced.frames)
        assert pieced.times == pytest.approx(whole.times)


def test_windows_end_in_pauses_and_keep_true_times(talk):
    windows = windows_of(talk, 30 * RATE)
    assert len(windows) == 3
    for window in windows:
        assert window.seconds <= 30
        first = round(window.times[-1] * RATE)
        assert np.array_equal(window.frames[-1], talk[first : first + round(FRAME_SECONDS * RATE)])
    assert all(window.chances[-1] < 0.35 for window in windows[:-1])


@pytest.mark.parametrize("loudness", [0, 0.1])
def test_speech_is_heard_as_well_after_long_silence_or_noise(talk, loudness):
    speech, before = talk[: 5 * RATE], np.random.default_rng(0).normal(0, loudness, 26 * RATE)
    (alone,), (after,) = (
        windows_of(np.float32(track), 30 * RATE) for track in (speech, np.r_[before, speech])
    )
    assert (after.chances > 0.5).sum() > 0.6 * (alone.chances > 0.5).sum()


def test_usage_reports_are_off_before_onnx_runtime_loads():
    script = """if True:
        import os, sys
        os.environ.pop("ORT_DISABLE_TELEMETRY", None)
        import shotseek.indexing.sound_passes
        assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
        assert not {"onnxruntime", "torch"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)
