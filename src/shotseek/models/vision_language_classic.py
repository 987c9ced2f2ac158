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
from shotseek.records import Pixels

BEAMS = 3  # as in CMU-VIDION (Yao and others, TRECVID 2022)
MAX_TOKENS = 30
INSTRUCTION = "A short image caption:"  # one of those that InstructBLIP was tuned on


def load_parts(checkpoint: Checkpoint) -> Parts:
    """The graph only normalises, as these models keep their vision towers inside `generate`."""
    processor = fetch(transformers.AutoImageProcessor, checkpoint)
    view, graph = image_graph(torch.nn.Identity(), lambda values: values, processor)
    return Parts(Card(view), {"image": graph})


class Writer:
    def __init__(self, owner: Model, runtime: Runtime) -> None:
        self._runtime = runtime
        self._normalise = load_parts(owner.checkpoint).graphs["image"].module.to(runtime.device)
        self._model = runtime.load(transformers.AutoModelForImageTextToText, owner.checkpoint)
        self._processor = fetch(transformers.AutoProcessor, owner.checkpoint)
        self._prompt = self._make_prompt()

    def caption(self, clips: Sequence[Sequence[Pixels]]) -> list[list[Draft]]:
        return self._runtime.in_batches(self._generate, clips)

    def _make_prompt(self) -> dict[str, Any]:
        config = self._model.config
        if config.model_type == "git":
            return {"input_ids": torch.tensor([[self._processor.tokenizer.cls_token_id]])}
        if config.model_type != "instructblip":
            return {}
        self._processor.num_query_tokens = config.num_query_tokens
        inputs = self._processor(images=Image.new("RGB", (64, 64)), text=INSTRUCTION, return_tensors="pt")
        return {name: ids for name, ids in inputs.items() if name != "pixel_values"}

    def _generate(self, clips: Sequence[Sequence[Pixels]]) -> list[list[Draft]]:
        device = self._runtime.device
        pixels = torch.from_numpy(np.array(clips)).to(device)
        (values,) = self._normalise(pixels.flatten(0, 1))
        output = self._model.generate(
            pixel_values=values.unflatten(0, pixels.shape[:2]).squeeze(1).to(self._runtime.dtype),
            **{name: ids.repeat(len(clips), 1).to(device) for name, ids in self._prompt.items()},
            do_sample=False,
            num_beams=BEAMS,
            length_penalty=1.0,  # which makes a score the mean over tokens
            max_new_tokens=MAX_TOKENS,
            return_dict_in_generate=True,
            output_scores=True,
        )
        written = output.sequences[:, -output.beam_indices.shape[1] :]
        texts = self._processor.tokenizer.batch_decode(written, skip_special_tokens=True)
        likelihoods = output.sequences_scores.exp().tolist()
        return [[Draft(text.strip(), each)] for text, each in zip(texts, likelihoods, strict=True)]
