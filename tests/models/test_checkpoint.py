"""Specs, revisions, and models that cannot be loaded."""

import re
from pathlib import Path

import open_clip
import pytest
from safetensors.torch import load_file, save_file

import shotseek
from shotseek.caching import cache_folder
from shotseek.config import Settings, gather
from shotseek.errors import ModelError, UsageError
from shotseek.models.checkpoint import Checkpoint, full_spec, resolve
from shotseek.models.detector import Detector
from shotseek.models.encoder import Encoder
from shotseek.models.openclip import view_of
from tests.checkpoints import tiny_encoder

PRESETS = [file.stem for file in (Path(shotseek.__file__).parent / "presets").glob("*.toml")]
SPECS = sorted({spec for name in PRESETS for spec in Settings(**gather(name, None, {})).encoders})


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def spec(tmp_path):
    return tiny_encoder(tmp_path / "clip")


def card(spec, role=Encoder):
    return role(resolve(spec), Settings(device="cpu")).card


@pytest.mark.parametrize("spec", [spec for spec in SPECS if spec.startswith("open_clip:")])
def test_presets_name_open_clip_weights_that_exist_and_that_we_can_feed(spec):
    architecture, _, tag = Checkpoint(spec, "").name.partition("/")
    assert (architecture, tag) in open_clip.list_pretrained()
    size = open_clip.get_model_config(architecture)["vision_cfg"]["image_size"]
    recipe = open_clip.get_pretrained_cfg(architecture, tag) | {"size": size}
    assert view_of(recipe, spec).width == size


@pytest.mark.parametrize("spec", ["siglip", "hf:", "torch:resnet"])
def test_a_malformed_spec_is_refused(spec):
    with pytest.raises(UsageError, match="is not a model spec"):
        full_spec(spec)


def test_an_unknown_tag_lists_the_known_ones():
    with pytest.raises(ModelError, match=r"open_clip:ViT-B-32/nope.*laion2b_s34b_b79k"):
        resolve("open_clip:ViT-B-32/nope")


@pytest.mark.parametrize("name", ["config.json", "model.safetensors", "preprocessor_config.json"])
def test_a_damaged_file_gives_an_error_that_names_the_model(spec, name):
    (resolve(spec).folder / name).write_text("damaged")
    with pytest.raises(ModelError, match=re.escape(f"Cannot load {spec}")):
        card(spec)


def test_missing_weights_are_not_made_up(spec):
    file = resolve(spec).folder / "model.safetensors"
    save_file({name: rows for name, rows in load_file(file).items() if "text_proj" not in name}, file)
    with pytest.raises(ModelError, match=re.escape(f"{spec} has no weights for text_projection")):
        card(spec)


def test_a_missing_tokenizer_is_not_made_up(spec):
    for file in resolve(spec).folder.glob("tokenizer*"):
        file.unlink()
    with pytest.raises(ModelError, match=re.escape(spec)):
        card(spec)


def test_an_encoder_is_no_detector(spec):
    with pytest.raises(ModelError, match=re.escape(spec)):
        card(spec, Detector)


def test_a_folder_whose_weights_changed_is_not_the_pinned_model(spec):
    first = resolve(spec)
    assert resolve(spec, first.revision) == first
    tiny_encoder(first.folder, seed=1)
    with pytest.raises(ModelError, match="its files have changed"):
        resolve(spec, first.revision)


def test_the_cache_may_be_named_from_the_home_folder(monkeypatch):
    monkeypatch.setenv("SHOTSEEK_CACHE", "~/kept")
    assert cache_folder() == Path.home() / "kept"
