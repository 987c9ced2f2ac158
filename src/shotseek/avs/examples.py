"""Read the names of shots and spans that a query goes by."""

import re
from collections.abc import Callable
from functools import partial

from shotseek.avs.pooling import unit
from shotseek.avs.query import Example
from shotseek.errors import UsageError
from shotseek.records import Floats
from shotseek.store.catalogue import Video, split_shot_id
from shotseek.store.inventory import find_videos
from shotseek.store.snapshot import Snapshot

SpanVector = Callable[[Video, float, float, str], Floats]

_TIME = r"((?:[0-9]{1,9}:){0,2}[0-9]{1,9}(?:\.[0-9]*)?)"
_SPAN = re.compile(f"(.+)@{_TIME}-{_TIME}", re.DOTALL)


def example(name: str, snapshot: Snapshot, span_vector: SpanVector) -> Example:
    """`name` is a shot's id, a video's id, or VIDEO@START-END with times such as 75.5 or 1:15.5."""
    if not isinstance(name, str):
        raise UsageError(f"Name a shot by its id, not by a {type(name).__name__}.")
    video_id, shot = split_shot_id(name) or ("", 0)
    if video_id in snapshot.videos and shot < len(snapshot.videos[video_id].shots):
        return Example(name, partial(_stored, snapshot, video_id, shot))
    if name in snapshot.videos:
        return Example(name, partial(_stored, snapshot, name, None))
    if span := _SPAN.fullmatch(name):
        video, *others = find_videos(snapshot.videos, span[1])
        if others:
            raise UsageError(f"{span[1]} holds several videos. Name one of them.")
        return Example(name, partial(span_vector, video, _seconds(span[2]), _seconds(span[3])))
    raise UsageError(
        f"The library has no shot {name!r}. Give an id from `shotseek shots`, or a span like VIDEO@12-15.5."
    )


def _stored(snapshot: Snapshot, video_id: str, shot: int | None, source: str) -> Floats | None:
    if not (rows := snapshot.rows(source, video_id)):
        return None
    vectors = rows["vector"] if shot is None else rows["vector"][rows["shot"] == shot]
    return unit(vectors.mean(axis=0, dtype="float32")) if len(vectors) else None


def _seconds(clock: str) -> float:
    return sum(float(part) * 60**place for place, part in enumerate(reversed(clock.split(":"))))
