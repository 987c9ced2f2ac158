"""The feature of a span, from the clips that are remembered and those that have to be computed.

A *clip* is a stretch that the model reads in one go. Only the model's own outputs are remembered, and never a
fused feature, so errors do not build up from one request to the next.
"""

from collections.abc import Sequence

import numpy as np

from shotseek.errors import MediaError
from shotseek.media.seeking import frames_at
from shotseek.models.encoder import Encoder
from shotseek.models.video import VideoModel
from shotseek.records import Floats
from shotseek.spans.cover import Span, cheapest_cover
from shotseek.spans.footage import Footage
from shotseek.spans.fusor import Fusor, fuse
from shotseek.store.cache import Cache

VIDEO_CLIP_MS = 4000  # VideoMAE was trained on clips of about 2 s, and X-CLIP on 10
_FRAME_CLIP_MS = 1000  # an encoder of pictures sees one frame of a clip
_PIECE_COST_MS = 100  # the paper's r
_SLIVERS = 0.1  # of a span. A gap costs a seek and a pass however short it is, so this much may be left out.
_BATCH = 16


class SpanMemory:
    """What one model has seen of one file."""

    def __init__(self, cache: Cache, model: Encoder, precision: str, footage: Footage) -> None:
        self._cache, self._model, self._footage = cache, model, footage
        self._shelf = f"spans {footage.fingerprint} {model.cache.name} {precision}"
        self._clip_ms = VIDEO_CLIP_MS if isinstance(model, VideoModel) else _FRAME_CLIP_MS

    def embed(self, span: Span, fusor: Fusor | None = None) -> Floats:
        """A unit vector. With nothing remembered, it is the mean over the span's own clips."""
        clips = self.plan(span)
        return fuse(self.vectors(clips), [clip.length_ms for clip in clips], self._clip_ms, fusor)

    def plan(self, span: Span) -> list[Span]:
        """The clips that will stand for a span, in order."""
        remembered = set(map(_clip_of, self._cache.keys(self._shelf)))
        cover = cheapest_cover(span, remembered, _PIECE_COST_MS)
        gaps = sorted((piece for piece in cover if piece not in remembered), key=lambda gap: gap.length_ms)
        lengths = np.cumsum([gap.length_ms for gap in gaps])
        slivers = set(gaps[: np.searchsorted(lengths, _SLIVERS * span.length_ms, side="right")])
        return [clip for piece in cover if piece not in slivers for clip in piece.divided(self._clip_ms)]

    def vectors(self, clips: Sequence[Span]) -> Floats:
        """(clips, dimensions). Those that are not remembered are computed, and remembered."""
        keys = [f"{clip.start_ms} {clip.end_ms}" for clip in clips]
        return np.stack(
            self._cache.fetch(self._shelf, keys, self._compute, _BATCH, lambda _: [self._footage])
        )

    def _compute(self, keys: Sequence[str]) -> Floats:
        """The model sees the middle frames of equal parts of each clip."""
        model, path, clips = self._model, self._footage.path, list(map(_clip_of, keys))
        if self._footage.problem:
            raise MediaError(self._footage.problem)
        count, view = (
            (model.frames, model.frame_view) if isinstance(model, VideoModel) else (1, model.card.view)
        )
        times = [
            (clip.start_ms + clip.length_ms * (part + 0.5) / count) / 1000
            for clip in clips
            for part in range(count)
        ]
        strips = np.stack(frames_at(path, times, view)).reshape(len(clips), -1, view.width, 3)
        return model.embed_images(list(strips)).mean(axis=1)  # BLIP-2 gives many


def _clip_of(key: str) -> Span:
    return Span(*map(int, key.split()))
