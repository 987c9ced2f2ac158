"""Each role on a GPU against float32 on the CPU, where there is a GPU."""

import numpy as np
import pytest

from shotseek.config import Settings
from shotseek.media.pictures import fit
from shotseek.models.checkpoint import resolve
from shotseek.models.detector import Detector
from shotseek.models.encoder import Encoder
from shotseek.models.model import choose_device
from shotseek.models.vision_language import open_vision_language
from tests.captioners import tiny_writer
from tests.checkpoints import tiny_detector, tiny_encoder
from tests.videos import scene

pytestmark = pytest.mark.skipif(choose_device("auto") == "cpu", reason="needs a GPU")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))


def both(role, spec):
    """The model on the GPU, the reference, and pictures for them."""
    models = [
        role(resolve(spec), settings)
        for settings in (Settings(), Settings(device="cpu", precision="float32"))
    ]
    return *models, [fit(scene(seed), models[0].card.view) for seed in range(5)]


@pytest.mark.parametrize("family", ["clip", "siglip", "align", "blip", "blip2", "dinov2"])
def test_encoders(tmp_path, family):
    ours, reference, pictures = both(Encoder, tiny_encoder(tmp_path / "model", family))
    assert np.sum(ours.embed_images(pictures) * reference.embed_images(pictures), axis=-1).min() > 0.999
    if ours.card.reads_text:
        assert ours.embed_texts(["a dog"])[0] @ reference.embed_texts(["a dog"])[0] > 0.999


def test_the_detector(tmp_path):
    ours, reference, pictures = both(Detector, tiny_detector(tmp_path / "model"))
    found, expected = (model.network("objects")(np.stack(pictures)) for model in (ours, reference))
    np.testing.assert_allclose(np.concatenate(found, axis=-1), np.concatenate(expected, axis=-1), atol=0.03)


@pytest.mark.parametrize("family", ["blip", "git", "llava", "smolvlm"])
def test_captioners(tmp_path, family):
    ours, reference, pictures = both(open_vision_language, tiny_writer(tmp_path / "model", family))
    found, expected = (
        [drafts[0].likelihood for drafts in model.caption([[picture] for picture in pictures])]
        for model in (ours, reference)
    )
    assert np.median(np.divide(found, expected)) == pytest.approx(1, abs=0.1)
