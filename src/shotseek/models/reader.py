"""The reader role: how likely each reply is after some pictures and a text, and the likeliest replies."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from shotseek.config import Settings
from shotseek.files import write_text
from shotseek.models.chat_layout import Inputs, Layout, Packed, whole
from shotseek.models.checkpoint import Checkpoint
from shotseek.models.model import Model
from shotseek.models.parts import Card, Parts
from shotseek.models.vision_language import LocalVisionLanguage
from shotseek.records import Floats, Pixels, View

Features = NDArray[Any]
"""One picture as a reader takes it: (tokens, width) for a local model, and the pixels for an endpoint."""

_ENDS_REPLY = re.compile(r"\n|(?<=\w\w)[.!?]$|[.!?]\s")


@dataclass(frozen=True)
class Prompt:
    """What follows the pictures. The reply is begun with `opening`, and each of `replies` goes on from it."""

    text: str
    replies: tuple[str, ...] = ()
    opening: str = ""


class Reply(NamedTuple):
    text: str
    log_likelihood: float


class Reader(Protocol):
    checkpoint: Checkpoint

    @property
    def view(self) -> View: ...

    @property
    def tower(self) -> str:
        """Readers with the same name here can share features. It is empty for one that reads only text."""

    def see(self, pictures: Sequence[Pixels]) -> Sequence[Features]:
        """The features of pictures in the view."""

    def score(self, pictures: Sequence[Features], prompt: Prompt) -> Floats:
        """The log-likelihood of each of the prompt's replies."""

    def write(self, pictures: Sequence[Features], prompt: Prompt, count: int, max_tokens: int) -> list[Reply]:
        """Up to `count` different replies of one sentence, best first."""


def open_reader(checkpoint: Checkpoint, settings: Settings) -> Reader:
    if checkpoint.backend == "openai":
        from shotseek.models.reader_remote import RemoteReader

        return RemoteReader(checkpoint, settings)
    return LocalReader(checkpoint, settings)


class _Beam(NamedTuple):
    log_likelihood: float
    tokens: tuple[int, ...]
    parent: int  # among the beams of the step before


class LocalReader(Model):
    """Its vision tower is the captioner's. On a CPU neither part needs torch once it is converted."""

    role = "answerer"

    def __init__(self, checkpoint: Checkpoint, settings: Settings) -> None:
        super().__init__(checkpoint, settings)
        self.require("hf")
        self._vision = LocalVisionLanguage(checkpoint, settings)

    @property
    def view(self) -> View:
        return self._vision.card.view

    @property
    def tower(self) -> str:
        return self.layout.tower and f"{self.layout.tower} {self._precision}"

    @cached_property
    def layout(self) -> Layout:
        file = self.cache / "layout.json"
        if not file.exists():
            with self._loading():
                from shotseek.models.chat_network import read_layout

                write_text(file, read_layout(self.checkpoint).to_json())
        return Layout.from_json(file.read_text())

    def see(self, pictures: Sequence[Pixels]) -> Sequence[Features]:
        (features,) = self._vision.network("image")(np.stack(pictures))
        return list(features.astype(np.float32 if self._precision == "float32" else np.float16))

    def pack(self, pictures: Sequence[Features], prompt: Prompt) -> Packed:
        return self.layout.pack(pictures, prompt.text, prompt.opening, prompt.replies)

    def score(self, pictures: Sequence[Features], prompt: Prompt) -> Floats:
        inputs, targets, owners = self.pack(pictures, prompt)
        scores, _ = self._read(inputs, None)
        picked = scores[np.arange(len(targets)), targets]
        return np.bincount(owners, picked, len(prompt.replies)).astype(np.float32)

    def write(self, pictures: Sequence[Features], prompt: Prompt, count: int, max_tokens: int) -> list[Reply]:
        """A beam search whose beams, like scored replies, are branches of one row."""
        inputs = self.pack(pictures, prompt).inputs
        length, visible = len(inputs.ids), inputs.visible[-1:]
        beams, past = [_Beam(0.0, (), 0)], None
        found: dict[str, float] = {}
        for step in range(max_tokens):
            scores, past = self._read(inputs, past)
            beams = self._grow(beams, scores, found, count, is_last=step == max_tokens - 1)
            if not beams:
                break
            visible = np.hstack([visible[[beam.parent for beam in beams]], np.eye(len(beams), dtype=bool)])
            inputs = Inputs(
                whole([beam.tokens[-1] for beam in beams]),
                np.zeros((len(beams), self.layout.width), np.float32),
                whole([length + step] * len(beams)),
                visible,
                whole(range(len(beams))),
            )
        return sorted(map(Reply._make, found.items()), key=lambda reply: -reply.log_likelihood)[:count]

    def _grow(
        self, beams: Sequence[_Beam], scores: Floats, found: dict[str, float], count: int, *, is_last: bool
    ) -> list[_Beam]:
        """The best beams that are one token longer. Those that end here go to `found`."""
        totals = (scores + np.array([beam.log_likelihood for beam in beams], np.float32)[:, None]).ravel()
        best = np.argpartition(-totals, min(2 * count, len(totals) - 1))[: 2 * count]
        grown: list[_Beam] = []
        for place in best[np.argsort(-totals[best])].tolist():
            parent, token = divmod(place, scores.shape[1])
            beam = _Beam(float(totals[place]), (*beams[parent].tokens, token), parent)
            text, *rest = _ENDS_REPLY.split(self.layout.decode(beam.tokens).lstrip(), maxsplit=1)
            if not (rest or is_last or token in self.layout.special):
                grown.append(beam)
            elif text := text.strip(" ."):
                found[text] = max(found.get(text, -math.inf), beam.log_likelihood)
            if len(grown) == count:
                break
        floor = sorted(found.values())[-count] if len(found) >= count else -math.inf
        return [beam for beam in grown if beam.log_likelihood > floor]

    @cached_property
    def _read(self) -> Callable[[Inputs, Any], tuple[Floats, Any]]:
        """From inputs and the memory of what came before, to log-probabilities and the longer memory."""
        if self._is_on_torch:
            with self._loading():
                from shotseek.models.chat_network import torch_reading

                return torch_reading(self.checkpoint, self.device, self._precision)
        layers, heads, width = self.layout.memory
        network, nothing = self.network("text"), np.zeros((1, layers, heads, 0, width), np.float32)

        def read(inputs: Inputs, past: Any) -> tuple[Floats, Any]:
            scores, new = network(*(array[None] for array in inputs), nothing if past is None else past)
            return scores[0], new if past is None else np.concatenate([past, new], axis=3)

        return read

    def _load_parts(self) -> Parts:
        from shotseek.models.chat_network import ChatNetwork, load_chat_model

        graph = ChatNetwork(load_chat_model(self.checkpoint)).graph(self.layout)
        return Parts(Card(View(0, 0)), {"text": graph})
