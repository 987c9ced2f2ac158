"""Our light tokenizers against those of transformers and open_clip."""

import string

import open_clip
import pytest
import transformers as hf
from hypothesis import example, given, settings
from hypothesis import strategies as st

from shotseek.models.checkpoint import Checkpoint, resolve
from shotseek.models.huggingface import fetch, light_tokenizer
from shotseek.models.openclip import load_tokenizer
from shotseek.models.tokens import index_pieces, open_tokenizer

WORDS = [
    "a",
    "Dog",
    "red-haired",
    "it's",
    "<b>",
    "and/or",
    "3.5",
    "café",
    "İzmir",
    "北京",
    "दाल",
    "🐕",
    "…",
    "ﬁn",
]
LETTERS = string.printable + "äÖßéñçøДомあ한“”—€½\u00a0"
TEXTS = st.lists(st.sampled_from(WORDS) | st.text(LETTERS, max_size=12), max_size=30).map(" ".join)


@pytest.fixture(scope="module", params=["siglip", "siglip2"])
def tokenizers(request, tmp_path_factory):
    checkpoint = resolve(f"hf:google/{request.param}-base-patch16-224")
    theirs, folder = fetch(hf.AutoTokenizer, checkpoint), tmp_path_factory.mktemp(request.param)
    described = light_tokenizer(theirs, fetch(hf.AutoConfig, checkpoint)).to_str()
    (folder / "tokenizer.json").write_text(described, encoding="utf-8")
    index_pieces(described, folder)
    return open_tokenizer(folder), theirs


@settings(max_examples=200)
@given(texts=st.lists(TEXTS, min_size=1, max_size=3))
@example(texts=["a <b>bold</b> and/or plain sign", "", "  two\t\tspaces ", "a\0b"])
def test_siglip_tokens_are_those_of_transformers(tokenizers, texts):
    ours, theirs = tokenizers
    lower = [text.lower() for text in texts]
    tokens = ours(texts)
    assert (
        tokens.inputs[0].tolist()
        == theirs(lower, padding="max_length", truncation=True, max_length=64).input_ids
    )
    assert tokens.shortened == [len(ids) > 64 for ids in theirs(lower).input_ids]


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return load_tokenizer(Checkpoint("open_clip:ViT-B-32/openai", ""), tmp_path_factory.mktemp("clip"))


@settings(max_examples=200)
@given(texts=st.lists(TEXTS, min_size=1, max_size=3))
@example(texts=["Tom &amp;amp; Jerry's cafÃ©", "", "WE'LL\x1c see!'s", "a\0b \ud800", "a " * 75, "a " * 76])
def test_clip_tokens_are_those_of_open_clip(clip, texts):
    tokens = clip(texts)
    assert [ids.tolist() for ids in tokens.inputs] == [open_clip.tokenize(texts).tolist()]
    assert tokens.shortened == [bool(ids[77:].any()) for ids in open_clip.tokenize(texts, 78)]


def test_a_special_token_in_a_query_is_only_text(tokenizers):
    ours, theirs = tokenizers
    ids = ours([f"a {theirs.eos_token} dog"]).inputs[0][0].tolist()
    assert "dog" in theirs.decode(ids[: ids.index(theirs.eos_token_id)])
