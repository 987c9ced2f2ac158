"""The file behind a span, and the span's place in it."""

from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import numpy as np

from shotseek.errors import MediaError, UsageError
from shotseek.media.decoder import frame_times
from shotseek.media.listing import fingerprint
from shotseek.media.pictures import is_still
from shotseek.media.source import open_source
from shotseek.spans.cover import Span
from shotseek.store.cache import Cache
from shotseek.store.catalogue import Video


@dataclass(frozen=True)
class Footage:
    """`problem` says why the file cannot be read now, if it cannot."""

    name: str
    path: Path
    fingerprint: str
    seconds: float
    problem: str | None = None

    def span(self, start: float, end: float) -> Span:
        """Check a user's times. An end past that of the footage means its end."""
        if not (isinstance(start, Real) and isinstance(end, Real) and 0 <= start < end):
            raise UsageError(f"A span needs seconds with 0 <= start < end, not {start!r} to {end!r}.")
        if start >= self.seconds:
            raise UsageError(f"{self.name} lasts {self.seconds:g} s, so no span starts at {start:g} s.")
        start_ms = round(start * 1000)
        return Span(start_ms, max(round(min(end, self.seconds) * 1000), start_ms + 1))


def open_footage(path: Path, cache: Cache) -> Footage:
    """Any file. Its length is remembered, as finding the true one means reading to the end."""
    mark = fingerprint(path)
    if not (found := cache.get("seconds", [mark])):
        with open_source(path) as source:
            if source.video is None or is_still(path):
                raise MediaError(f"{path} has no moving picture, so it has no spans.")
            found = {mark: np.array(frame_times(source)[-1])}
        cache.put("seconds", found)
    return Footage(str(path), path, mark, float(found[mark]))


def footage_of(video: Video, cache: Cache) -> Footage:
    """A library's video, which may be away, or not yet read."""
    path, seconds, problem = Path(video.path), video.info.duration, None
    if not video.has_file:
        problem = f"{video.id} was imported without its file"
    elif not video.is_online:
        problem = f"{path} is not there"
    elif seconds is None:
        return open_footage(path, cache)
    elif fingerprint(path) != video.fingerprint:
        problem = f"{path} has changed since it was indexed"
    if seconds is None and not (seconds := float(np.nanmax(video.shots, initial=0))):
        raise UsageError(f"{problem} and has no known times, so it has no spans. Name one of its shots.")
    problem = (
        problem and f"{problem}, and nothing is stored for that span. Index the file, or choose another span."
    )
    return Footage(video.id, path, video.fingerprint, seconds, problem)
