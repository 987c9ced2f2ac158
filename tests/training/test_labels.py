from pathlib import Path
from types import SimpleNamespace

import pytest

from shotseek import UsageError
from shotseek.training.data import match_labels


def test_a_label_reaches_only_its_own_video():
    videos = {"1": Path("/set/train/1.mp4"), "take": Path("/set/take.mov"), "7": Path("/flat/7.mp4")}
    job = SimpleNamespace(videos=videos, labels="labels.json")
    labels = {"train/1.mp4": "a", "test/1.mp4": "b", "1": "c", "take.2": "d", "take.mov": "e", "0011/7": "f"}
    assert match_labels(job, labels) == {"1": ["a", "c"], "7": ["f"], "take": ["e"]}
    with pytest.raises(UsageError, match="could each be for"):
        match_labels(job, {"x/7.mp4": "a", "y/7.mp4": "b"})
