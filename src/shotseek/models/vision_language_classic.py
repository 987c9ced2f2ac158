"""BLIP, BLIP-2, GIT and InstructBLIP, each through its own `generate`. Imports torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image

from shotseek.models.checkpoint import Checkpoint
from shotseek.models.huggingface import fetch, image_graph
from shotseek.models.language_runtime import Runtime
from shotseek.models.model import Model
from shotseek.models.parts import Card, Parts
from shotseek.models.vision_language import Draft
from shotseek.models.vision_language_style import Style
from shotseek.records import Pixels

STYLE = Style(
    "A short image caption:",  # for InstructBLIP alone, which was tuned on it
    beams=3,  # as in CMU-VIDION (Yao and others, TRECVID 2022)
    max_tokens=30,
)


def load_parts(checkpoint: Checkpoint) -> Parts:
    """The graph only normalises, as these models keep their vision towers inside `generate`."""
    processor = fetch(transformers.AutoImageProcessor, checkpoint)
    view, graph = image_graph(torch.nn.Identity(), lambda values: values, processor)
    return Parts(Card(view), {"image": graph})


class Writer:
    def __init__(self, owner: Model, runtime: Runtime) -> None:
        self._runtime = runtime
        self._normalise = load_parts(owner.checkpoint).graphs["image"].module.to(runtime.device)
        model = runtime.load(transformers.AutoModelForImageTextToText, owner.checkpoint)
        self._composer = Composer(model, fetch(transformers.AutoProcessor, owner.checkpoint), runtime.device)

    def caption(self, clips: Sequence[Sequence[Pixels]]) -> list[list[Draft]]:
        return self._runtime.in_batches(self._write, clips)

    def _write(self, clips: Sequence[Sequence[Pixels]]) -> list[list[Draft]]:
        pixels = torch.from_numpy(np.array(clips)).to(self._runtime.device)
        (values,) = self._normalise(pixels.flatten(0, 1))
        return self._composer.write(values.unflatten(0, pixels.shape[:2]).squeeze(1).to(self._runtime.dtype))


class Composer:
    """From what a model takes as `pixel_values` to drafts."""

    def __init__(self, model: Any, processor: Any, device: str) -> None:
        self._model, self._tokenizer, self._style = model, processor.tokenizer, STYLE.of(model.config)
        self._prompt = {name: ids.to(device) for name, ids in _prompt(processor, model.config).items()}

    def prompt(self, count: int) -> dict[str, Any]:
        return {name: ids.repeat(count, 1) for name, ids in self._prompt.items()}

    def write(self, values: Any) -> list[list[Draft]]:
        # This length penalty makes a score the mean over tokens.
        output = self.generate(values, do_sample=False, num_beams=self._style.beams, length_penalty=1.0)
        if self._style.beams > 1:
            written, means = output.sequences[:, -output.beam_indices.shape[1] :], output.sequences_scores
        else:
            written = output.sequences[:, -len(output.scores) :]
            scores = torch.stack(output.scores, dim=1).log_softmax(-1).gather(2, written[..., None])[..., 0]
            counts = written != self._model.config.get_text_config().pad_token_id
            means = (scores * counts).sum(dim=1) / counts.sum(dim=1).clamp(min=1)
        texts = self._tokenizer.batch_decode(written, skip_special_tokens=True)
        return [[Draft(text.strip(), each)] for text, each in zip(texts, means.exp().tolist(), strict=True)]

    def generate(self, values: Any, **options: Any) -> Any:
        return self._model.generate(
            pixel_values=values,
            **self.prompt(len(values)),
            **options,
            max_new_tokens=self._style.max_tokens,
            return_dict_in_generate=True,
            output_scores=True,
        )


def _prompt(processor: Any, config: Any) -> dict[str, Any]:
    if config.model_type == "git":
        return {"input_ids": torch.tensor([[processor.tokenizer.cls_token_id]])}
    if config.model_type == "blip-2":
        queries = [config.image_token_id] * config.num_query_tokens
        return {"input_ids": torch.tensor([[*queries, config.text_config.bos_token_id]])}
    if config.model_type == "blip":
        return {}
    processor.num_query_tokens = config.num_query_tokens
    text = STYLE.of(config).instruction
    inputs = processor(images=Image.new("RGB", (64, 64)), text=text, return_tensors="pt")
    return {name: ids for name, ids in inputs.items() if name != "pixel_values"}
