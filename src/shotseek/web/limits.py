"""How much one request may ask, and how many may run at once."""

import json
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from anyio import CapacityLimiter, to_thread
from fastapi import HTTPException, Request, Response

from shotseek.errors import ShotseekWarning
from shotseek.runs.run import DEPTH

UPLOAD_BYTES = 16 << 20
HITS = DEPTH
TOPICS = 500  # of a run, each of which is a search
CHOICES = 32
SPAN_SECONDS = 30

_WARNINGS, _WARNING_CHARACTERS = 10, 400  # that a header carries
_heard: ContextVar[list[str]] = ContextVar("warnings")


class Lane:
    """Threads for one kind of work, so that no kind starves another. Past its queue, a request gets 429."""

    def __init__(self, work: str, at_once: int, waiting: int) -> None:
        self._work, self._most = work, at_once + waiting
        self._places, self._threads = CapacityLimiter(at_once), CapacityLimiter(at_once)
        self._admitted = 0

    async def run(self, request: Request, respond: Callable[[], Response]) -> Response:
        """The warnings that `respond` gives go to its client, in a header."""
        if self._admitted >= self._most:
            message = f"The server is busy with {self._most} {self._work}. Try again in a moment."
            raise HTTPException(429, message, {"Retry-After": "1"})
        heard: list[str] = []
        _heard.set(heard)
        self._admitted += 1
        try:
            async with self._places:
                if await request.is_disconnected():  # the pointer has moved on
                    return Response(status_code=204)
                response = await to_thread.run_sync(respond, limiter=self._threads)
        finally:
            self._admitted -= 1
        if heard:
            distinct = [text[:_WARNING_CHARACTERS] for text in dict.fromkeys(heard)][:_WARNINGS]
            response.headers["Shotseek-Warnings"] = json.dumps(distinct).replace("\x7f", " ")
        return response


class Lanes:
    def __init__(self) -> None:
        self.searches = Lane("searches", at_once=16, waiting=64)  # those that run together share a scan
        self.conversions = Lane("conversions", at_once=2, waiting=8)
        self.frames = Lane("requests for frames", at_once=2, waiting=128)
        self.questions = Lane("questions", at_once=1, waiting=8)
        self.downloads = Lane("exports", at_once=1, waiting=4)


@contextmanager
def routing_warnings() -> Iterator[None]:
    """Hand each warning to the request that caused it. `catch_warnings` alone would mix up threads."""
    with warnings.catch_warnings():
        show = warnings.showwarning

        def route(message: Warning | str, category: type[Warning], *others: Any, **named: Any) -> None:
            if issubclass(category, ShotseekWarning) and (heard := _heard.get(None)) is not None:
                heard.append(str(message))
            else:
                show(message, category, *others, **named)

        warnings.simplefilter("always", ShotseekWarning)
        warnings.showwarning = route
        yield
