import json
import shutil

import diffusers
import numpy as np
import pytest
import torch
import transformers as hf

from shotseek import Library, ShotseekError
from shotseek.config import Settings
from shotseek.media.pictures import read_image
from shotseek.models.checkpoint import resolve
from shotseek.models.encoder import Encoder
from shotseek.models.image_generator import ImageGenerator
from shotseek.query_expansion import closeness
from tests.captioners import chat_server
from tests.checkpoints import _clip_tokenizer
from tests.helpers import clip

pytestmark = pytest.mark.filterwarnings("ignore")


def tiny_pipeline(folder, *, xl=False):
    """Stable Diffusion 2.1 or SDXL with random weights, which draws 32 pixels square."""
    torch.manual_seed(0)
    tokenizer = _clip_tokenizer()
    tokenizer.model_max_length = 77
    layers = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    text = hf.CLIPTextConfig(vocab_size=len(tokenizer), projection_dim=16, **layers)
    small = {"block_out_channels": (8, 8), "norm_num_groups": 4, "layers_per_block": 1}
    added = {
        "addition_embed_type": "text_time",
        "addition_time_embed_dim": 4,
        "projection_class_embeddings_input_dim": 40,
    }
    parts = {
        "unet": diffusers.UNet2DConditionModel(
            sample_size=16,
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
            cross_attention_dim=32 if xl else 16,
            attention_head_dim=2,
            **small | (added if xl else {}),
        ),
        "vae": diffusers.AutoencoderKL(
            down_block_types=["DownEncoderBlock2D"] * 2, up_block_types=["UpDecoderBlock2D"] * 2, **small
        ),
        "scheduler": diffusers.EulerDiscreteScheduler(steps_offset=1),
        "text_encoder": hf.CLIPTextModel(text),
        "tokenizer": tokenizer,
    }
    if xl:
        second = {"text_encoder_2": hf.CLIPTextModelWithProjection(text), "tokenizer_2": tokenizer}
        pipeline = diffusers.StableDiffusionXLPipeline(**parts, **second)
    else:
        pipeline = diffusers.StableDiffusionPipeline(
            **parts, safety_checker=None, feature_extractor=None, requires_safety_checker=False
        )
    pipeline.save_pretrained(folder)
    return f"hf:{folder}"


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("sd-2-1", {"num_inference_steps": 30}),
        ("sdxl-turbo", {"num_inference_steps": 2, "guidance_scale": 0}),
    ],
)
def test_a_picture_is_the_one_that_diffusers_draws(tmp_path, name, options):
    generator = ImageGenerator(tiny_pipeline(tmp_path / name, xl="xl" in name), Settings(device="cpu"))
    stock = diffusers.DiffusionPipeline.from_pretrained(tmp_path / name)
    (truth,) = stock("a dog", generator=torch.Generator().manual_seed(3), **options).images
    np.testing.assert_array_equal(generator.draw("a dog", 3), truth)


def test_drawn_pictures_are_searched_and_can_be_carried_to_a_machine_with_no_generator(
    tiny, tmp_path, monkeypatch
):
    monkeypatch.setitem(closeness.LEAST, "text", -np.inf)  # the tiny encoder knows no words
    monkeypatch.setitem(closeness.LEAST, "image", 0)
    generators = [tiny_pipeline(tmp_path / "models/sd"), tiny_pipeline(tmp_path / "models/xl", xl=True)]
    settings = {"image_generators": generators, "images": 3, "image_steps": 2, "paraphraser": "openai:chatty"}
    with chat_server(lambda _: "a hound") as (url, _):
        library = Library(
            tmp_path / "library", encoders=tiny, endpoint=url, expansions=tmp_path / "a", **settings
        )
        library.index(clip(tmp_path / "clip.mp4"))
        hits = library.search("a dog", expand="image")
    assert list(hits[0].sources) == ["small", "small:images"]
    ((_, made),) = library.expand({"1": "a dog"}, "image")
    assert [read_image(file).shape for file in made.path.glob("*.png")] == [(32, 32, 3)] * 3
    about = (made.path / "about.txt").read_text().splitlines()
    assert about[-2:] == ["002.png: xl, seed 1: a hound", "003.png: sd, seed 2: a dog"]

    shutil.rmtree(tmp_path / "models")
    (tmp_path / "a").rename(tmp_path / "b")
    elsewhere = Library(library.folder, expansions=tmp_path / "b", **settings)
    assert elsewhere.search("a dog", expand="image") == hits
    with pytest.raises(ShotseekError, match=r"Cannot load .*models/sd"):
        elsewhere.search("a cat", expand="image")


def test_the_real_encoder_keeps_pictures_of_the_query_and_drops_others(shared):
    labels = sorted(json.loads((shared / "data/images/labels.json").read_text()).items())[:12]
    judge = closeness.Closeness(Encoder(resolve(Settings().encoders[0]), Settings()))
    pictures = closeness.embed_pictures(
        judge.encoder, [read_image(shared / "data/images" / n) for n, _ in labels]
    )
    kept = np.array([judge.of_pictures(each["captions"][0], pictures) for _, each in labels])
    kept = kept >= closeness.LEAST["image"]
    assert kept.diagonal().all()
    assert kept[~np.eye(12, dtype=bool)].mean() < 0.2
