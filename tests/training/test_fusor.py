import numpy as np
import pytest

from shotseek import Library
from shotseek.api.training import train
from shotseek.errors import ModelError
from shotseek.models.video import VideoModel
from tests.helpers import unit
from tests.training.stopping import assert_same_weights, train_with_a_break
from tests.video_models import tiny_video_model
from tests.videos import edit, write_video


def film(path, seed):
    return write_video(path, edit(10, 10, 10, 10, size=(64, 64), seed=10 * seed), rate=10)


@pytest.fixture
def planted(monkeypatch, tmp_path):
    """A video model with a direction for change within a clip, which the average of its parts understates."""
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))
    embed = VideoModel.embed_images

    def marking_change(self, strips):
        change = np.stack(strips).reshape(len(strips), self.frames, -1).std(axis=1).mean(axis=1)
        vectors = embed(self, strips)
        vectors[:, 0, 0] += change / 40
        return unit(vectors)

    monkeypatch.setattr(VideoModel, "embed_images", marking_change)
    return tiny_video_model(tmp_path / "model", "videomae")


def test_the_fusor_learns_resumes_and_serves_embed_span(planted, tmp_path):
    for seed in range(12):
        film(tmp_path / f"clips/{seed}.mp4", seed)
    (tmp_path / "clips/broken.mp4").write_text("not a video")
    options = {"model": planted, "precision": "float32", "learning_rate": 0.01, "patience": 0}
    report = train("fusor", tmp_path / "clips", **options, output=tmp_path / "one")
    assert report.after < report.before / 2
    assert list(report.failed) == [str(tmp_path / "clips/broken.mp4")]
    train_with_a_break("fusor", tmp_path / "clips", **options, output=tmp_path / "two", after=5)
    assert_same_weights(tmp_path / "one", tmp_path / "two")

    def opened(**named):
        return Library(tmp_path / "none", precision="float32", **named)

    new = film(tmp_path / "new.mp4", 50)
    truth = opened(video_model=planted, cache_gigabytes=0).embed_span(new, 0, 3)
    assert (opened(fusor=report.spec, cache_gigabytes=0).embed_span(new, 0, 3) == truth).all()
    averaging, fusing = opened(video_model=planted), opened(fusor=report.spec)
    for start in range(3):
        averaging.embed_span(new, start, start + 1)
    assert 1 - fusing.embed_span(new, 0, 3) @ truth < (1 - averaging.embed_span(new, 0, 3) @ truth) / 2
    with pytest.raises(ModelError, match="cannot read the vectors"):
        opened(fusor=report.spec, video_model=tiny_video_model(tmp_path / "other")).embed_span(new, 0, 3)
