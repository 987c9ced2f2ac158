"""The vision-language role: captions for pictures, from a local model or an endpoint."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from shotseek.config import Settings
from shotseek.errors import ModelError
from shotseek.models.checkpoint import Checkpoint, naming
from shotseek.models.endpoint import Endpoint, picture_part
from shotseek.models.model import Model
from shotseek.models.parts import Card, Parts
from shotseek.records import Pixels, View

CHAT_FAMILIES = ("idefics3", "smolvlm", "llava")

_FAMILIES = {
    **dict.fromkeys(CHAT_FAMILIES, "shotseek.models.vision_language_chat"),
    **dict.fromkeys(["blip", "blip-2", "git", "instructblip"], "shotseek.models.vision_language_classic"),
}
_INSTRUCTION = (
    "This is a frame of a video. Say who or what is in it and what is happening, in one short, plain "
    'sentence such as "A man is cooking in a kitchen." Reply with the sentence alone.'
)


@dataclass(frozen=True)
class Draft:
    """A caption as a model wrote it."""

    text: str
    likelihood: float  # the geometric mean of its tokens' probabilities
    weight: float = 1.0  # beside the best draft of the same clip


class VisionLanguage(Protocol):
    checkpoint: Checkpoint

    @property
    def card(self) -> Card: ...

    @property
    def frames(self) -> int:
        """How many pictures make one clip: 1, except for a video model."""

    def load(self) -> None:
        """Fail now if the model cannot be used."""

    def caption(self, clips: Sequence[Sequence[Pixels]]) -> list[list[Draft]]:
        """Drafts for each clip of pictures in the card's view, best first: as many as come at no cost."""


class Writer(Protocol):
    """What the module of a family offers, beside a function `load_parts(checkpoint)`."""

    def caption(self, clips: Sequence[Sequence[Pixels]]) -> list[list[Draft]]: ...


def open_vision_language(checkpoint: Checkpoint, settings: Settings) -> VisionLanguage:
    return (_Remote if checkpoint.backend == "openai" else LocalVisionLanguage)(checkpoint, settings)


class LocalVisionLanguage(Model):
    role = "captioner"

    @property
    def frames(self) -> int:
        return self._config.get("num_image_with_embedding") or 1

    def load(self) -> None:
        """A trial takes a second, so only a model that has never written a caption here is given one."""
        view, tried = self.card.view, self.cache / f"tried-{self._precision}"
        trial = [np.zeros((view.height, view.width, 3), np.uint8)] * self.frames
        self.caption([] if tried.exists() else [trial])
        with suppress(OSError):  # a shared cache may be read-only
            tried.touch()

    def caption(self, clips: Sequence[Sequence[Pixels]]) -> list[list[Draft]]:
        return self._writer.caption(clips)

    @cached_property
    def _writer(self) -> Writer:
        self.start_ahead("image")
        with self._loading():
            from shotseek.models.language_runtime import Runtime

            return self._family.Writer(self, Runtime(self.device, self._precision))

    def _load_parts(self) -> Parts:
        return self._family.load_parts(self.checkpoint)

    @property
    def _family(self) -> ModuleType:
        family = self._config.get("model_type")
        if family not in _FAMILIES:
            raise ModelError(
                f"{self.checkpoint.spec} is a {family} model. A captioner is one of {', '.join(_FAMILIES)}; "
                "serve any other at an endpoint, and name it as openai:MODEL."
            )
        return import_module(_FAMILIES[family])

    @cached_property
    def _config(self) -> dict[str, Any]:
        self.require("hf")
        with naming(self.checkpoint.spec):
            return json.loads(self.checkpoint.file("config.json").read_bytes())


class _Remote:
    card = Card(View(768, 512, "inside"))
    frames = 1

    def __init__(self, checkpoint: Checkpoint, settings: Settings) -> None:
        self.checkpoint = checkpoint
        self._endpoint = Endpoint(checkpoint, settings.endpoint)

    def load(self) -> None:
        self.caption([[np.zeros((64, 64, 3), np.uint8)]])

    def caption(self, clips: Sequence[Sequence[Pixels]]) -> list[list[Draft]]:
        chats = [
            [{"role": "user", "content": [*map(picture_part, clip), {"type": "text", "text": _INSTRUCTION}]}]
            for clip in clips
        ]
        # Few servers tell probabilities, so their drafts count as an even chance.
        return [[Draft(text, 0.5)] for text in self._endpoint.reply(chats)]
