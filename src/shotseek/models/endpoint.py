"""Ask a server that speaks OpenAI's chat protocol. Only a spec such as `openai:MODEL` leads here."""

import base64
import io
import os
import re
import textwrap
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, partial
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from PIL import Image

from shotseek.errors import ModelError, ShotseekWarning, UsageError
from shotseek.models.checkpoint import Checkpoint, naming
from shotseek.records import Pixels

Chat = Sequence[Mapping[str, Any]]
"""Messages, each with a `role` and its `content`."""

Result = TypeVar("Result")

TIMEOUT_SECONDS = 90.0
RETRIES = 4  # the client waits longer each time, or as long as a rate limit asks

_AT_ONCE = 4
_CONNECT_SECONDS = 10.0
_KEY, _BASE_URL = "OPENAI_API_KEY", "OPENAI_BASE_URL"
_OPENAI = "https://api.openai.com/v1"
_NO_KEY = "none"  # local servers want none, but the client insists
_PORTS = {"http": 80, "https": 443}
_THIS_MACHINE = ("localhost", "127.0.0.1", "::1")
_ADVICE = f"Check --endpoint, the model's name and {_KEY}."
_KEY_ADVICE = f"No key was sent. To send it {_KEY}, set {_BASE_URL} to this server's URL."

# A filter's refusal has status 400, as has a request that is too long or has too many pictures.
_FILTERED = re.compile(r"content.?(filter|polic|management)|usage polic|safety system", re.IGNORECASE)
_THINKING = re.compile(r"<think>.*?(</think>|\Z)|\A.*?</think>", re.DOTALL)


class Endpoint:
    """The key belongs to OPENAI_BASE_URL, or else to OpenAI. That is also the server if `url` is empty."""

    def __init__(self, checkpoint: Checkpoint, url: str) -> None:
        self._checkpoint, self._url = checkpoint, url
        usual = os.environ.get(_BASE_URL) or _OPENAI
        self._server = url or usual
        self._origin = _origin_of(self._server, "--endpoint" if url else _BASE_URL)
        self._owns_key = self._origin == _origin_of(usual, _BASE_URL)
        self._key = os.environ.get(_KEY, "").strip()

    def reply(self, chats: Sequence[Chat]) -> list[str]:
        """The reply to each chat, which is empty where a content filter declined that one."""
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

        if not (self._url or self._key or os.environ.get(_BASE_URL)):
            raise ModelError(f"{self._checkpoint.spec} needs a key in {_KEY}, or a server in --endpoint.")
        headers: dict[str, Any] = {}
        if not self._owns_key:  # nor the rest of what the client takes from the environment
            lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
            names = "OpenAI-Organization", "OpenAI-Project", *(each.split(":")[0].strip() for each in lines)
            headers = dict.fromkeys(names, openai.omit) | {"Authorization": f"Bearer {_NO_KEY}"}
        with naming(self._checkpoint.spec):
            return openai.OpenAI(
                base_url=self._server,
                api_key=self._key if self._owns_key and self._key else _NO_KEY,
                default_headers=headers,
                timeout=openai.Timeout(TIMEOUT_SECONDS, connect=_CONNECT_SECONDS),
                max_retries=RETRIES,
                # Or HTTP_PROXY would take what is meant for this machine to another.
                http_client=openai.DefaultHttpxClient(trust_env=self._origin.host not in _THIS_MACHINE),
            )

    def _ask(self, client: Any, chat: Chat) -> tuple[str, bool]:
        """A reply, and whether the server cut it off."""
        import openai

        # No temperature or length is sent: servers disagree on their names, and some models refuse them.
        try:
            choice = client.chat.completions.create(model=self._checkpoint.name, messages=chat).choices[0]
            text, ending = without_thinking(choice.message.content or ""), choice.finish_reason
        except openai.OpenAIError as error:
            if isinstance(error, openai.BadRequestError) and _FILTERED.search(f"{error.code} {error}"):
                return "", False
            is_shut_out = isinstance(error, openai.AuthenticationError | openai.PermissionDeniedError)
            advice = _KEY_ADVICE if is_shut_out and not self._owns_key else _ADVICE
            raise self._failure(str(error), advice) from None  # the cause holds the request, and so the key
        except (AttributeError, LookupError, TypeError, ValueError):
            raise self._failure("its reply is not a chat completion", _ADVICE) from None
        if ending == "length" and not text:
            raise self._failure("it ran out of tokens before it replied", "Raise the server's limit.")
        return "" if ending == "content_filter" else text, ending == "length"

    def _failure(self, cause: str, advice: str) -> ModelError:
        if self._key:
            cause = cause.replace(self._key, "[key]")
        return ModelError(
            f"{self._checkpoint.spec} at {self._origin.host} failed: "
            f"{textwrap.shorten(cause, 300).rstrip('.')}. {advice}"
        )


class _Origin(NamedTuple):
    scheme: str
    host: str
    port: int


def _origin_of(url: str, setting: str) -> _Origin:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in _PORTS and parts.hostname:
            return _Origin(parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme])
    raise UsageError(f"{setting} is not a server's URL. Write one such as http://localhost:11434/v1.")


def without_thinking(reply: str) -> str:
    """Some servers leave a model's thinking in its reply. A half of a character, as JSON allows, goes too."""
    return _THINKING.sub("", reply).encode(errors="ignore").decode().strip()


def picture_part(picture: Pixels) -> dict[str, Any]:
    """A picture as a part of a message's content."""
    jpeg = io.BytesIO()
    Image.fromarray(picture).save(jpeg, "JPEG", quality=90)
    url = f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}
