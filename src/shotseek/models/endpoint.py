"""Ask a server that speaks OpenAI's chat protocol. Only a spec such as `openai:MODEL` leads here."""

import base64
import io
import os
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from multiprocessing.pool import ThreadPool
from typing import Any, TypeVar

from PIL import Image

from shotseek.errors import ModelError, ShotseekWarning
from shotseek.models.checkpoint import Checkpoint, naming
from shotseek.records import Pixels

Chat = Sequence[Mapping[str, Any]]
"""Messages, each with a `role` and its `content`."""

Result = TypeVar("Result")

TIMEOUT_SECONDS = 90.0
RETRIES = 4  # the client waits longer each time, or as long as a rate limit asks

_AT_ONCE = 4
_KEY = "OPENAI_API_KEY"


class Endpoint:
    """An empty `url` leaves the choice to the client: OPENAI_BASE_URL, or else OpenAI's own."""

    def __init__(self, checkpoint: Checkpoint, url: str) -> None:
        self._checkpoint, self._url = checkpoint, url
        self._has_answered = False

    def reply(self, chats: Sequence[Chat]) -> list[str]:
        """The reply to each chat, which is empty where the server declined that one."""
        return [text for text, _ in self._concurrently(self._ask, chats)]

    def sample(self, chat: Chat, count: int) -> list[str]:
        """The replies to `count` requests, in whole lines. Up to half of them may fail."""
        failures: list[ModelError] = []

        def attempt(client: Any, chat: Chat) -> str:
            try:
                text, is_cut = self._ask(client, chat)
            except ModelError as error:
                failures.append(error)
                if 2 * len(failures) > count:
                    raise
                return ""
            return text.rpartition("\n")[0] if is_cut else text

        results = self._concurrently(attempt, [chat] * count)
        if failures:
            message = f"{len(failures)} of {count} requests gave nothing. {failures[0]}"
            warnings.warn(message, ShotseekWarning, stacklevel=2)
        return results

    def _concurrently(self, work: Callable[[Any, Chat], Result], chats: Sequence[Chat]) -> list[Result]:
        # Its threads are daemons, so after Ctrl-C or an error the program does not wait for a stalled server.
        with ThreadPool(_AT_ONCE) as threads:
            return list(threads.imap(partial(work, self._client), chats))

    @cached_property
    def _client(self) -> Any:
        import openai

        if not (self._url or os.environ.get(_KEY) or os.environ.get("OPENAI_BASE_URL")):
            raise ModelError(f"{self._checkpoint.spec} needs a key in {_KEY}, or a server in --endpoint.")
        with naming(self._checkpoint.spec):
            return openai.OpenAI(
                base_url=self._url or None,
                api_key=os.environ.get(_KEY) or "none",  # local servers want none, but the client insists
                timeout=TIMEOUT_SECONDS,
                max_retries=RETRIES,
            )

    def _ask(self, client: Any, chat: Chat) -> tuple[str, bool]:
        """A reply, and whether the server cut it off."""
        import openai

        # No temperature or length is sent: servers disagree on their names, and some models refuse them.
        try:
            answer = client.chat.completions.create(model=self._checkpoint.name, messages=chat)
            text = (answer.choices[0].message.content or "").strip()
        except openai.OpenAIError as error:
            if isinstance(error, openai.BadRequestError) and self._has_answered:
                return "", False  # a content filter, since other requests like it went through
            raise self._failure(str(error)) from None  # the cause holds the request, and so the key
        except (AttributeError, LookupError, TypeError, ValueError):
            raise self._failure("its reply is not a chat completion") from None
        self._has_answered = True
        return text, getattr(answer.choices[0], "finish_reason", None) == "length"

    def _failure(self, cause: str) -> ModelError:
        if key := os.environ.get(_KEY):
            cause = cause.replace(key, "[key]")
        return ModelError(
            f"{self._checkpoint.spec} at {self._client.base_url.host} failed: "
            f"{textwrap.shorten(cause, 300).rstrip('.')}. Check --endpoint, the model's name and {_KEY}."
        )


def picture_part(picture: Pixels) -> dict[str, Any]:
    """A picture as a part of a message's content."""
    jpeg = io.BytesIO()
    Image.fromarray(picture).save(jpeg, "JPEG", quality=90)
    url = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
