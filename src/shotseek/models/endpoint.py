"""Ask a server that speaks OpenAI's chat protocol. Only a spec such as `openai:MODEL` leads here."""

import base64
import io
import os
import textwrap
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

from PIL import Image

from shotseek.errors import ModelError
from shotseek.models.checkpoint import Checkpoint, naming
from shotseek.records import Pixels

Chat = Sequence[Mapping[str, Any]]
"""Messages, each with a `role` and its `content`."""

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
        client = self._client
        threads = ThreadPoolExecutor(_AT_ONCE)
        try:
            return list(threads.map(lambda chat: self._ask(client, chat), chats))
        finally:
            threads.shutdown(wait=False, cancel_futures=True)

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

    def _ask(self, client: Any, chat: Chat) -> str:
        import openai

        # No temperature or length is sent: servers disagree on their names, and some models refuse them.
        try:
            answer = client.chat.completions.create(model=self._checkpoint.name, messages=chat)
            text = (answer.choices[0].message.content or "").strip()
        except openai.OpenAIError as error:
            if isinstance(error, openai.BadRequestError) and self._has_answered:
                return ""  # a content filter, since other requests like it went through
            raise self._failure(str(error)) from None  # the cause holds the request, and so the key
        except (AttributeError, LookupError, TypeError, ValueError):
            raise self._failure("its reply is not a chat completion") from None
        self._has_answered = True
        return text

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
