"""Features of any time span."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from shotseek.api.arguments import absolute
from shotseek.api.base import Opened
from shotseek.config import validated
from shotseek.errors import LibraryError, UsageError
from shotseek.files import PathLike
from shotseek.models.checkpoint import full_spec, resolve
from shotseek.models.encoder import Encoder
from shotseek.models.video import VideoModel
from shotseek.records import Floats
from shotseek.spans.fusor import Fusor
from shotseek.store.catalogue import Video
from shotseek.store.inventory import find_videos

if TYPE_CHECKING:
    from shotseek.spans.footage import Footage


class Spanning(Opened):
    def embed_span(self, video: PathLike, start: float, end: float) -> Floats:
        """The unit vector of some seconds of a video of the library, named by id or path, or of any file.

        It is in the space of the `video_model`, or without one in that of the first encoder.
        """
        from shotseek.spans.footage import footage_of, open_footage

        model, fusor = self._span_model
        snapshot = self._searcher.snapshot_if_any()
        found = _find(snapshot.videos if snapshot else {}, video)
        if model is None:
            passes = snapshot.passes.values() if snapshot else ()
            first = next((info for info in passes if info.kind == "vectors"), None)
            if found and first:
                return self._span_vector(found, start, end, first.name)
            spec = first.spec if first else full_spec(self._settings().encoders[0])
            model = self._searcher.models.encoder(spec, first and first.revision)
        footage = footage_of(found, self._cache()) if found else open_footage(absolute(video), self._cache())
        return self._recall(model, footage, start, end, fusor)

    def _span_vector(self, video: Video, start: float, end: float, source: str) -> Floats:
        """The unit vector of a span in the space of the library's encoder named `source`."""
        from shotseek.spans.footage import footage_of
        from shotseek.spans.stored import pool_stored, suffice

        snapshot, footage = self._searcher.snapshot(), footage_of(video, self._cache())
        start, end = (time / 1000 for time in footage.span(start, end))
        rows, info = snapshot.rows(source, video.id), snapshot.passes[source]
        pooled = pool_stored(rows, start, end)
        sampling = validated(snapshot.settings).sampling
        if pooled is not None and (footage.problem or suffice(rows, start, end, sampling)):
            return pooled
        return self._recall(self._searcher.models.encoder(info.spec, info.revision), footage, start, end)

    def _recall(
        self, model: Encoder, footage: "Footage", start: float, end: float, fusor: Fusor | None = None
    ) -> Floats:
        from shotseek.spans.memory import SpanMemory

        memory = SpanMemory(self._cache(), model, validated(self._named).precision, footage)
        return memory.embed(footage.span(start, end), fusor)

    @cached_property
    def _span_model(self) -> tuple[Encoder | None, Fusor | None]:
        """A fusor names its model, so it needs no `video_model` beside it."""
        settings = validated(self._named)
        fusor = Fusor.load(settings.fusor) if settings.fusor else None
        if not (spec := settings.video_model or (fusor and fusor.base.spec)):
            return None, None
        checkpoint = resolve(full_spec(spec))
        if fusor:
            fusor.require(checkpoint)
        return VideoModel(checkpoint, settings), fusor


def _find(videos: dict[str, Video], name: PathLike) -> Video | None:
    """None for a file that the library does not have."""
    try:
        found = find_videos(videos, name)
    except LibraryError:
        if not absolute(name).exists():
            raise
        found = []
    if len(found) > 1 or (name not in videos and absolute(name).is_dir()):
        raise UsageError(f"{os.fspath(name)!r} is a folder. Name one video.")
    return found[0] if found else None
