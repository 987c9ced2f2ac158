"""Each family of captioners must write what its own library would."""

import math
from dataclasses import replace

import pytest
import torch
import transformers as hf
from PIL import Image

from shotseek.config import Settings
from shotseek.errors import ModelError
from shotseek.models import vision_language_chat as chat
from shotseek.models import vision_language_classic as classic
from shotseek.models.checkpoint import resolve
from shotseek.models.language import open_language_model
from shotseek.models.language_runtime import Runtime
from shotseek.models.quantise import drawing
from shotseek.models.vision_language import open_vision_language
from tests.captioners import CAPTIONERS, tiny_writer
from tests.checkpoints import tiny_encoder

CHAT_FAMILIES = ["llava", "smolvlm"]
EXACT = Settings(device="cpu", precision="float32")


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHOTSEEK_CACHE", str(tmp_path / "cache"))


def opened(folder, family, settings=EXACT):
    ours = open_vision_language(resolve(tiny_writer(folder, family)), settings)
    clips = [[drawing(10 * clip + frame, 64, 64) for frame in range(ours.frames)] for clip in range(3)]
    return ours, clips


def stock(folder):
    return hf.AutoModelForImageTextToText.from_pretrained(folder), hf.AutoProcessor.from_pretrained(folder)


@pytest.mark.usefixtures("own_cache")
@pytest.mark.parametrize("family", [family for family in CAPTIONERS if family not in CHAT_FAMILIES])
def test_a_batch_gives_what_generate_gives_for_each_clip_alone(tmp_path, family):
    ours, clips = opened(tmp_path, family)
    model, processor = stock(tmp_path)
    assert ours.frames == (6 if family == "git-video" else 1)
    for clip, (draft,) in zip(clips, ours.caption(clips), strict=True):
        text = classic.STYLE.instruction if family.startswith("instructblip") else None
        inputs = processor(images=[*map(Image.fromarray, clip)], text=text, return_tensors="pt")
        if family == "git-video":
            inputs["pixel_values"] = inputs["pixel_values"][None]
        output = model.generate(
            **inputs, num_beams=3, max_new_tokens=30, return_dict_in_generate=True, output_scores=True
        )
        reply = processor.decode(output.sequences[0], skip_special_tokens=True)
        prompt = processor.decode(inputs["input_ids"][0], skip_special_tokens=True) if text else ""
        assert draft.text == (reply.removeprefix(prompt) if family == "instructblip" else reply).strip()
        assert draft.likelihood == pytest.approx(output.sequences_scores.exp().item(), abs=1e-4)


@pytest.mark.usefixtures("own_cache")
@pytest.mark.parametrize("family", CHAT_FAMILIES)
def test_drafts_are_as_likely_as_the_whole_model_finds_them(tmp_path, family):
    ours, clips = opened(tmp_path, family)
    model, processor = stock(tmp_path)
    stops = [*processor.tokenizer.all_special_ids, processor.tokenizer.convert_tokens_to_ids(".")]
    for (picture,), drafts in zip(clips, ours.caption(clips), strict=True):
        assert len({draft.text for draft in drafts}) == len(drafts) > 3
        for draft in drafts:
            inputs = chat_inputs(processor, picture, draft.text)
            written = inputs["input_ids"][0, -(len(draft.text.split()) - 1) :]
            with torch.no_grad():
                scores = model(**inputs).logits[0, -len(written) - 1 :].log_softmax(-1)
            total = scores[range(len(written)), written].sum() + scores[-1, stops].logsumexp(0)
            assert draft.likelihood == pytest.approx(math.exp(total / len(scores)), rel=1e-3)


@pytest.mark.usefixtures("own_cache")
@pytest.mark.parametrize("family", CHAT_FAMILIES)
def test_the_search_follows_the_beams_of_generate(tmp_path, family, monkeypatch):
    monkeypatch.setattr(chat, "_MIN_TOKENS", 6)
    monkeypatch.setattr(chat, "STYLE", replace(chat.STYLE, max_tokens=6))
    ours, clips = opened(tmp_path, family)
    model, processor = stock(tmp_path)
    stops = [*processor.tokenizer.all_special_ids, processor.tokenizer.convert_tokens_to_ids(".")]
    for (picture,), drafts in zip(clips, ours.caption(clips), strict=True):
        beams = model.generate(
            **chat_inputs(processor, picture, "a"),
            num_beams=chat.STYLE.beams,
            num_return_sequences=chat.STYLE.beams,
            max_new_tokens=6,
            suppress_tokens=stops,
        )
        assert {draft.text for draft in drafts} == set(processor.batch_decode(beams[:, -7:]))


def chat_inputs(processor, picture, reply):
    text = f"user: <image> {chat.STYLE.instruction} assistant: In this clip {reply}"
    processor.image_processor.do_image_splitting = False
    return processor(images=Image.fromarray(picture), text=text, return_tensors="pt")


@pytest.mark.usefixtures("own_cache")
@pytest.mark.parametrize("family", ["blip-2", "git-video", *CHAT_FAMILIES])
def test_half_precision_is_close(tmp_path, family):
    half, clips = opened(tmp_path, family, Settings(device="cpu", precision="half"))
    exact = open_vision_language(half.checkpoint, EXACT)
    best = [
        [max(draft.likelihood for draft in drafts) for drafts in each.caption(clips)]
        for each in (half, exact)
    ]
    assert best[0] == pytest.approx(best[1], rel=0.2)


@pytest.mark.usefixtures("own_cache")
def test_a_language_model_replies_as_generate_does_whatever_is_beside_it(tmp_path):
    ours = open_language_model(resolve(tiny_writer(tmp_path, "llama")), EXACT)
    model, tokenizer = (
        hf.AutoModelForCausalLM.from_pretrained(tmp_path),
        hf.AutoTokenizer.from_pretrained(tmp_path),
    )
    chats = [[{"role": "user", "content": text}] for text in ("a dog", "a man runs . a dog runs . b c d")]
    for messages, reply in zip(chats, ours.reply(chats, max_tokens=8), strict=True):
        inputs = tokenizer.apply_chat_template(messages, return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=8)[0, inputs["input_ids"].shape[1] :]
        assert reply == tokenizer.decode(tokens, skip_special_tokens=True) != ""


@pytest.mark.usefixtures("own_cache")
@pytest.mark.parametrize(("family", "cause"), [("clip", "is a clip model"), ("blip", "has no weights")])
def test_an_encoder_is_refused_as_a_captioner(tmp_path, family, cause):
    with pytest.raises(ModelError, match=cause):
        open_vision_language(resolve(tiny_encoder(tmp_path, family)), EXACT).load()


def test_batches_shrink_until_they_fit():
    def work(batch, room=5):
        if len(batch) > room:
            raise torch.OutOfMemoryError
        return list(batch)

    assert Runtime("cpu", "float32").in_batches(work, range(100)) == list(range(100))
    with pytest.raises(ModelError, match="out of memory"):
        Runtime("cpu", "float32").in_batches(lambda batch: work(batch, room=0), range(100))
