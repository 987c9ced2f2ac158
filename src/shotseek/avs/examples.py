"""The shots and spans that a query goes by."""

from collections.abc import Callable
from functools import cache, partial

from shotseek.avs.query import Example
from shotseek.records import Floats, unit
from shotseek.store.catalogue import Video
from shotseek.store.naming import find_footage
from shotseek.store.snapshot import Snapshot

SpanVector = Callable[[Video, float, float, str], Floats]


def example(name: str, snapshot: Snapshot, span_vector: SpanVector) -> Example:
    video, shot, span = find_footage(snapshot.videos, name)
    vector = partial(span_vector, video, *span) if span else partial(_stored, snapshot, video.id, shot)
    return Example(name, cache(vector))


def _stored(snapshot: Snapshot, video_id: str, shot: int | None, source: str) -> Floats | None:
    if not (rows := snapshot.rows(source, video_id)):
        return None
    vectors = rows["vector"] if shot is None else rows["vector"][rows["shot"] == shot]
    return unit(vectors.mean(axis=0, dtype="float32")) if len(vectors) else None
