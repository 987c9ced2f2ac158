import numpy as np
import pytest
import torch
import transformers as hf

from shotseek.config import Settings
from shotseek.errors import ModelError
from shotseek.media.pictures import fit
from shotseek.models.checkpoint import resolve
from shotseek.models.video import VideoModel
from tests.helpers import unit
from tests.video_models import FAMILIES, FRAMES, tiny_video_model
from tests.videos import scene


def stock_feature(folder, family, frames):
    values = hf.VideoMAEImageProcessor.from_pretrained(folder)(frames, return_tensors="pt").pixel_values
    with torch.no_grad():
        if family == "xclip":
            return hf.XCLIPModel.from_pretrained(folder).get_video_features(values).pooler_output[0]
        if family == "videomae":
            return hf.VideoMAEModel.from_pretrained(folder)(values).last_hidden_state[0].mean(0)
        model = hf.VideoMAEForVideoClassification.from_pretrained(folder)
        return model.fc_norm(model.videomae(values).last_hidden_state[0].mean(0))


@pytest.mark.usefixtures("tiny")
@pytest.mark.parametrize(("precision", "least"), [("float32", 0.9999), ("auto", 0.99)])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_clip_gets_the_stock_models_feature(tmp_path, family, precision, least):
    model = VideoModel(
        resolve(tiny_video_model(tmp_path, family)), Settings(device="cpu", precision=precision)
    )
    frames = [scene(seed, (112, 64)) for seed in range(FRAMES)]
    strip = [fit(frame, model.frame_view) for frame in frames]
    forwards, backwards = model.embed_images([np.concatenate(strip), np.concatenate(strip[::-1])])[:, 0]
    expected = unit(stock_feature(tmp_path, family, frames).numpy())
    assert model.frames == FRAMES
    assert forwards @ expected > max(least, backwards @ expected)


def test_a_model_of_pictures_is_refused(tiny):
    with pytest.raises(ModelError, match="clip model, and video_model must be X-CLIP or VideoMAE"):
        _ = VideoModel(resolve(tiny), Settings()).card
