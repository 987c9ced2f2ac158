import os

import numpy as np
import pytest

from shotseek.config import Settings
from shotseek.models.checkpoint import Checkpoint
from shotseek.records import FrameRequest, Sampling, View
from shotseek.training.features import frame_features
from shotseek.training.recipe import Job
from tests.training.planted import planted_video
from tests.videos import write_sound


@pytest.fixture
def colours(tmp_path, monkeypatch):
    """Computes each frame's strongest channel, and returns the features, the failures and the frames seen."""
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))

    def compute(videos, stamp="colours", **settings):
        seen = []

        def see(pictures):
            seen.extend(pictures)
            return [picture.mean(axis=(0, 1)).argmax() for picture in pictures]

        job = Job(videos, None, Checkpoint("hf:none", ""), Settings(**settings), lambda *_: None)
        request = FrameRequest(Sampling(positions=(0.25, 0.75)), View(8, 8))
        return frame_features(job, videos, request, see, stamp), job.failed, len(seen)

    return compute


def test_a_frame_is_seen_once_under_any_name_and_again_when_it_changes(colours, tmp_path):
    path = planted_video(tmp_path / "a.mp4", ["dog", "man"], 0)
    bad = {"gone": tmp_path / "gone.mp4", "sound": write_sound(tmp_path / "sound.wav", 1)}
    features, failed, seen = colours({"a": path, **bad})
    assert (list(features), set(failed), seen) == (["a"], set(bad.values()), 2)
    np.testing.assert_allclose(features["a"], [[1, 3], [0, 2]], atol=0.01)
    path = path.rename(tmp_path / "b.mp4")
    assert colours({"b": path})[2] == 0
    planted_video(path, ["man", "nothing"], 0)
    assert colours({"b": path})[0]["b"].values.tolist() == [2, 1]


def test_only_features_that_nobody_uses_give_way_to_the_limit(colours, tmp_path):
    videos = {"a": planted_video(tmp_path / "a.mp4", ["dog"], 0)}
    colours(videos, "old")
    (old,) = tmp_path.rglob("*.npz")
    os.utime(old, (0, 0))
    colours(videos, "recent")
    assert old.exists()
    colours(videos, "new", cache_gigabytes=0)
    assert (old.exists(), len(list(tmp_path.rglob("*.npz")))) == (False, 2)
