"""The footage that a name means."""

import re
from collections.abc import Mapping

from shotseek.errors import UsageError
from shotseek.store.catalogue import Video, split_shot_id
from shotseek.store.inventory import find_videos

_TIME = r"((?:[0-9]{1,9}:){0,2}[0-9]{1,9}(?:\.[0-9]*)?)"
_SPAN = re.compile(f"(.+)@{_TIME}-{_TIME}", re.DOTALL)


def find_footage(
    videos: Mapping[str, Video], name: str
) -> tuple[Video, int | None, tuple[float, float] | None]:
    """A video, with the shot from 0 or the span of it that is named, if either is.

    `name` is a shot's id, a video's id, or VIDEO@START-END with times such as 75.5 or 1:15.5.
    """
    if not isinstance(name, str):
        raise UsageError(f"Name a shot by its id, not by a {type(name).__name__}.")
    video_id, shot = split_shot_id(name) or ("", 0)
    if video_id in videos and shot < len(videos[video_id].shots):
        return videos[video_id], shot, None
    if name in videos:
        return videos[name], None, None
    if span := _SPAN.fullmatch(name):
        video, *others = find_videos(videos, span[1])
        if others:
            raise UsageError(f"{span[1]} holds several videos. Name one of them.")
        return video, None, (_seconds(span[2]), _seconds(span[3]))
    raise UsageError(
        f"The library has no shot {name!r}. Give an id from `shotseek shots`, or a span like VIDEO@12-15.5."
    )


def _seconds(clock: str) -> float:
    return sum(float(part) * 60**place for place, part in enumerate(reversed(clock.split(":"))))
