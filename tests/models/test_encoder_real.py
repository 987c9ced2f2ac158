"""Published weights on the tuned runtime, against transformers in float32."""

import numpy as np
import pytest
import torch
import transformers as hf

from shotseek.config import Settings
from shotseek.errors import ShotseekWarning
from shotseek.media.pictures import fit, read_image
from shotseek.models.checkpoint import resolve
from shotseek.models.encoder import Encoder
from shotseek.models.huggingface import fetch

SIGLIPS = ["google/siglip-base-patch16-224", "google/siglip2-base-patch16-224"]


@pytest.fixture(scope="module", params=[*SIGLIPS, "facebook/dinov2-small"])
def encoder(request):
    return Encoder(resolve(f"hf:{request.param}"), Settings(device="cpu"))


def cosines(ours, theirs):
    return (ours * torch.nn.functional.normalize(theirs, dim=-1).numpy()).sum(axis=-1)


@torch.no_grad()
def test_vectors_are_close_to_float32(encoder, shared):
    photographs = [read_image(file) for file in sorted((shared / "data/images").glob("*.jpg"))[:6]]
    model = fetch(hf.AutoModel, encoder.checkpoint)
    pixels = fetch(hf.AutoImageProcessor, encoder.checkpoint)(photographs, return_tensors="pt")
    theirs = getattr(model, "vision_model", model)(**pixels).pooler_output
    ours = encoder.embed_images([fit(photograph, encoder.card.view) for photograph in photographs])
    assert cosines(ours[:, 0], theirs).mean() > 0.985
    assert cosines(ours[:, 0], theirs).min() > 0.97
    if encoder.card.reads_text:
        texts = ["a dog", "two people cook in a narrow kitchen"]
        tokenizer = fetch(hf.AutoTokenizer, encoder.checkpoint)
        ids = tokenizer(texts, padding="max_length", max_length=64, return_tensors="pt").input_ids
        assert cosines(encoder.embed_texts(texts), model.text_model(ids).pooler_output).min() > 0.999


@pytest.mark.parametrize("encoder", SIGLIPS, indirect=True)
def test_case_and_neighbours_do_not_change_a_text(encoder):
    with pytest.warns(ShotseekWarning, match="shortened to the first 64 tokens"):
        vectors = encoder.embed_texts(["A Red Car", "word " * 40, "word " * 100])
    assert np.array_equal(vectors[0], encoder.embed_texts(["a red car"])[0])


@pytest.mark.parametrize("encoder", SIGLIPS, indirect=True)
def test_text_from_a_pdf_reads_as_typed(encoder):
    pasted, typed = encoder.embed_texts(
        ["a \ufb01re at a con\xadstruction\u200b site", "a fire at a construction site"]
    )
    np.testing.assert_array_equal(pasted, typed)
