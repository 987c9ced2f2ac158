"""Every family of encoders must give the vectors of its own library, on both runtimes."""

from dataclasses import dataclass

import numpy as np
import open_clip
import pytest
import torch
import transformers as hf
from PIL import Image

from shotseek.config import Settings
from shotseek.errors import ShotseekWarning
from shotseek.media.pictures import fit
from shotseek.models.checkpoint import resolve
from shotseek.models.encoder import Encoder
from shotseek.models.quantise import drawing
from tests.checkpoints import ENCODERS, tiny_encoder

PICTURES = [Image.fromarray(drawing(101, 200, 120)), Image.fromarray(drawing(102, 90, 150))]
TEXTS = ["a dog", "A Red Car", "two people, one of them in a hat, cross 5th street!"]
TEXT_FAMILIES = [family for family in ENCODERS if family != "dinov2"]


@dataclass(frozen=True)
class Reference:
    spec: str
    images: np.ndarray
    texts: np.ndarray | None


@pytest.fixture(autouse=True)
def cache(tmp_path_factory, monkeypatch):
    """One for all the tests, so that each family is converted once."""
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path_factory.getbasetemp() / "contract-cache"))


@pytest.fixture(scope="module", params=ENCODERS)
def family(request):
    return request.param


@pytest.fixture(scope="module")
def reference(family, tmp_path_factory):
    folder = tmp_path_factory.mktemp(family)
    spec = tiny_encoder(folder, family)
    with torch.no_grad():
        images, texts = (
            by_open_clip(folder) if spec.startswith("open_clip") else by_transformers(folder, family)
        )
    images = unit(images).reshape(len(PICTURES), -1, images.shape[-1])
    return Reference(spec, images, None if texts is None else unit(texts))


def by_open_clip(folder):
    model, prepare = open_clip.create_model_from_pretrained(f"local-dir:{folder}")
    tokens = open_clip.get_tokenizer(f"local-dir:{folder}")(TEXTS)
    return model.eval()(torch.stack([prepare(picture) for picture in PICTURES]), tokens)[:2]


def by_transformers(folder, family):
    model = getattr(hf, hf.AutoConfig.from_pretrained(folder).architectures[0]).from_pretrained(folder)
    pixels = hf.AutoImageProcessor.from_pretrained(folder)(PICTURES, return_tensors="pt")
    if family == "dinov2":
        return model(**pixels).pooler_output, None
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    if family.startswith("siglip"):  # as its model card says
        texts = [text.lower() for text in TEXTS]
        options = {"padding": "max_length", "max_length": 64, "return_attention_mask": False}
    else:
        texts, options = TEXTS, {"padding": True}
    tokens = tokenizer(texts, return_token_type_ids=False, return_tensors="pt", **options)
    if family == "blip":  # it returns only similarities, so take the vectors on their way there
        seen = []
        for projection in (model.vision_proj, model.text_proj):
            projection.register_forward_hook(lambda _, __, vectors: seen.append(vectors))
        model(**pixels, **tokens, use_itm_head=False)
        return seen
    output = model(**pixels, **tokens)
    return output.image_embeds, output.text_embeds


def unit(vectors):
    return torch.nn.functional.normalize(vectors, dim=-1).numpy()


def load(spec, precision):
    return Encoder(resolve(spec), Settings(device="cpu", precision=precision))


def distances(ours, theirs):
    assert ours.shape == theirs.shape
    return np.linalg.norm(ours - theirs, axis=-1)


# Between unit vectors, a distance of 0.005 is a cosine of 0.99999, and 0.1 one of 0.995.
@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 0.005), ("auto", 0.1)])
def test_vectors_are_those_of_the_models_own_library(reference, precision, tolerance):
    encoder = load(reference.spec, precision)
    images = encoder.embed_images([fit(picture, encoder.card.view) for picture in PICTURES])
    assert encoder.card.dimensions == images.shape[-1]
    assert encoder.card.reads_text == (reference.texts is not None)
    pairs = [(images, reference.images)]
    if encoder.card.reads_text:
        pairs.append((encoder.embed_texts(TEXTS), reference.texts))
    for ours, theirs in pairs:
        assert distances(ours, theirs).max() < tolerance
        assert distances(ours, theirs).max() < distances(theirs[0], theirs[1]).min() / 3  # tells inputs apart


@pytest.mark.parametrize("family", TEXT_FAMILIES, indirect=True)
@pytest.mark.parametrize("precision", ["float32", "auto"])
def test_a_text_is_not_changed_by_a_long_neighbour_which_is_shortened(reference, precision):
    encoder = load(reference.spec, precision)
    with pytest.warns(ShotseekWarning, match="zebra.* was shortened") as said:
        together = encoder.embed_texts(["a dog", "a zebra crossing the road " * 60])
    assert len([warning for warning in said if warning.category is ShotseekWarning]) == 1
    assert together[0] == pytest.approx(encoder.embed_texts(["a dog"])[0], abs=1e-5)


@pytest.mark.parametrize("family", [name for name in TEXT_FAMILIES if name != "metaclip_2"], indirect=True)
def test_models_trained_on_lower_case_ignore_case(reference):
    upper, lower = load(reference.spec, "auto").embed_texts(["A Red Car", "a red car"])
    assert upper == pytest.approx(lower, abs=1e-6)


@pytest.mark.parametrize("family", ["long_clip"], indirect=True)
@pytest.mark.filterwarnings("error::shotseek.errors.ShotseekWarning")
def test_a_long_text_clip_reads_past_77_tokens(reference):
    start = "a " * 230
    dog, car = load(reference.spec, "float32").embed_texts([start + "dog", start + "car"])
    assert distances(dog, car) > 0.003
