"""SmolVLM and LLaVA: a vision tower whose features stand in a chat model's prompt. Imports torch."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from shotseek.models.checkpoint import Checkpoint
from shotseek.models.graphs import pixel_graph
from shotseek.models.huggingface import fetch, image_graph, load_weights
from shotseek.models.language_runtime import Runtime
from shotseek.models.model import Model
from shotseek.models.parts import Card, Graph, Parts
from shotseek.models.vision_language import Draft
from shotseek.models.vision_language_beams import BeamSearch, Sentence
from shotseek.models.vision_language_style import Style
from shotseek.records import Pixels, View

# Asked to describe an image, a model lists clothes and poses. Asked about a clip, it says what people would.
STYLE = Style(
    "What is the main activity in this video clip, and what is it about? Answer in one short sentence.",
    beams=4,
    max_tokens=20,
    opening="In this clip",
    first_word="a",
)

_MIN_TOKENS = 2
_DRAFTS = 4
_ENDS_SENTENCE = re.compile(r"\s?[.!?]|\n")


def load_parts(checkpoint: Checkpoint) -> Parts:
    """The graph gives the features that take the place of a picture's tokens."""
    model = load_weights(transformers.AutoModelForImageTextToText, checkpoint, "auto").model
    is_llava = model.config.model_type == "llava"
    processor = fetch(transformers.AutoImageProcessor, checkpoint)
    delattr(model, "language_model" if is_llava else "text_model")
    view, graph = (_llava_tower if is_llava else _smolvlm_tower)(model.float(), processor)
    return Parts(Card(view), {"image": graph})


def _llava_tower(model: Any, processor: Any) -> tuple[View, Graph]:
    def see(values: Any) -> Any:
        states = model.vision_tower(values, output_hidden_states=True).hidden_states
        layers = np.atleast_1d(model.config.vision_feature_layer)
        first = int(model.config.vision_feature_select_strategy == "default")  # after the class token
        return model.multi_modal_projector(torch.cat([states[layer][:, first:] for layer in layers], dim=-1))

    return image_graph(model, see, processor)


def _smolvlm_tower(model: Any, processor: Any) -> tuple[View, Graph]:
    """One tile, which the picture fills, so that no patch needs a mask."""
    tower, side = model.vision_model, model.config.vision_config.image_size

    def see(values: Any) -> Any:
        patches = tower.embeddings.patch_embedding(values).flatten(2).transpose(1, 2)
        states = tower.encoder(inputs_embeds=patches + tower.embeddings.position_embedding.weight)
        return model.connector(tower.post_layernorm(states.last_hidden_state))

    view, mean, deviation = View(side, side), np.array(processor.image_mean), np.array(processor.image_std)
    return view, pixel_graph(model, see, view, (1 / 255 / deviation).tolist(), (-mean / deviation).tolist())


class Writer:
    def __init__(self, owner: Model, runtime: Runtime) -> None:
        self._runtime = runtime
        self._see = owner.network("image")
        model = load_weights(transformers.AutoModelForImageTextToText, owner.checkpoint, runtime.dtype)
        self._composer = Composer(model, fetch(transformers.AutoProcessor, owner.checkpoint), runtime.device)

    def caption(self, clips: Sequence[Sequence[Pixels]]) -> list[list[Draft]]:
        return self._runtime.in_batches(self._write, clips)

    def _write(self, clips: Sequence[Sequence[Pixels]]) -> list[list[Draft]]:
        (features,) = self._see(np.stack([picture for (picture,) in clips]))
        return self._composer.write(torch.from_numpy(features).to(self._runtime.device, self._runtime.dtype))


class Composer:
    """The language part: from pictures' features to drafts."""

    def __init__(self, model: Any, processor: Any, device: str) -> None:
        style, self._tokenizer = STYLE.of(model.config), processor.tokenizer
        self.before, self.after = (ids.to(device) for ids in _prompt(processor, model.config, style))
        self._start = [int(self.after[0, -1])] if style.first_word else []
        self.search = BeamSearch(
            model.get_decoder().to(device),
            model.get_output_embeddings().to(device),
            torch.tensor(_stops(self._tokenizer), device=device),
            width=style.beams,
            keep=_DRAFTS,
            lengths=range(_MIN_TOKENS, style.max_tokens + 1),
        )

    def write(self, pictures: Any) -> list[list[Draft]]:
        found = self.search(self.before, pictures, self.after)
        return [[self._draft(sentence, sentences[0]) for sentence in sentences] for sentences in found]

    def _draft(self, sentence: Sentence, best: Sentence) -> Draft:
        return Draft(
            text=self._tokenizer.decode([*self._start, *sentence.tokens]).strip(),
            likelihood=math.exp(sentence.log_probability / (len(sentence.tokens) + 1)),
            weight=math.exp(sentence.score - best.score),
        )


def _prompt(processor: Any, config: Any, style: Style) -> tuple[Any, Any]:
    """The token ids before a picture's features and after them, by the model's own chat template."""
    content = [{"type": "image"}, {"type": "text", "text": style.instruction}]
    chat = processor.apply_chat_template([{"role": "user", "content": content}], add_generation_prompt=True)
    opening = f"{style.opening} {style.first_word}".strip()
    processor.image_processor.do_image_splitting = False
    ids = processor(
        text=f"{chat} {opening}" if chat.endswith(":") else f"{chat}{opening}",
        images=Image.new("RGB", (64, 64)),
        return_tensors="pt",
    )["input_ids"]
    places = (ids[0] == config.image_token_id).nonzero()
    return ids[:, : places[0]], ids[:, places[-1] + 1 :]


def _stops(tokenizer: Any) -> list[int]:
    each = [[token] for token in range(len(tokenizer))]
    texts = tokenizer.backend_tokenizer.decode_batch(each, skip_special_tokens=False)
    marks = {token for token, text in enumerate(texts) if _ENDS_SENTENCE.match(text)}
    return sorted(marks | {*tokenizer.all_special_ids})
