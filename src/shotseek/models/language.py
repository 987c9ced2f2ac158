"""The language-model role: a reply to a chat, from a local model or an endpoint."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from shotseek.config import Settings
from shotseek.models.checkpoint import Checkpoint
from shotseek.models.endpoint import Chat, Endpoint
from shotseek.models.model import Model

if TYPE_CHECKING:
    from shotseek.models.language_local import Replier


class LanguageModel(Protocol):
    checkpoint: Checkpoint

    def load(self) -> None:
        """Fail now if the model cannot be used."""

    def reply(self, chats: Sequence[Chat], *, max_tokens: int) -> list[str]:
        """The reply to each chat. A local model is cut off at `max_tokens`; a server has its own limit."""

    def sample(self, chat: Chat, count: int, *, seed: int, max_tokens: int) -> list[str]:
        """Up to `count` varied replies, without any line that was cut off. A server keeps its own seed."""


def open_language_model(checkpoint: Checkpoint, settings: Settings) -> LanguageModel:
    return (_Remote if checkpoint.backend == "openai" else _Local)(checkpoint, settings)


class _Local(Model):
    role = "language model"

    def load(self) -> None:
        self.reply([], max_tokens=1)

    def reply(self, chats: Sequence[Chat], *, max_tokens: int) -> list[str]:
        return self._replier.reply(chats, max_tokens)

    def sample(self, chat: Chat, count: int, *, seed: int, max_tokens: int) -> list[str]:
        return self._replier.sample(chat, count, seed, max_tokens)

    @cached_property
    def _replier(self) -> "Replier":
        self.require("hf")
        with self._loading():
            from shotseek.models.language_local import Replier
            from shotseek.models.language_runtime import Runtime

            return Replier(self.checkpoint, Runtime(self.device, self._precision))


class _Remote:
    def __init__(self, checkpoint: Checkpoint, settings: Settings) -> None:
        self.checkpoint = checkpoint
        self._endpoint = Endpoint(checkpoint, settings.endpoint)

    def load(self) -> None:
        self._endpoint.reply([[{"role": "user", "content": "Say yes."}]])

    def reply(self, chats: Sequence[Chat], *, max_tokens: int) -> list[str]:
        return self._endpoint.reply(chats)

    def sample(self, chat: Chat, count: int, *, seed: int, max_tokens: int) -> list[str]:
        return self._endpoint.sample(chat, count)
