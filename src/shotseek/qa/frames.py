"""A library's frames, and their pictures from the file or, while that is away, from the thumbnails."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotseek.errors import MediaError
from shotseek.media.listing import fingerprint
from shotseek.records import Pixels, View
from shotseek.store.cache import Cache
from shotseek.store.catalogue import Video
from shotseek.store.snapshot import Snapshot

AT_ONCE = 32  # pictures in memory


@dataclass(frozen=True)
class Frame:
    """`thumbnail` is set only where it stands in for the file."""

    video: Video
    shot: int
    time: float
    thumbnail: Path | None = None

    @property
    def order(self) -> tuple[str, int, float]:
        return self.video.id, self.shot, self.time

    @property
    def key(self) -> str:
        """The same for the same picture, in any library and under any name."""
        return fingerprint(self.thumbnail) if self.thumbnail else f"{self.video.fingerprint} {self.time:.3f}"


def is_intact(video: Video) -> bool:
    """Whether the file is there, and is still what was indexed."""
    try:
        return video.has_file and fingerprint(Path(video.path)) == video.fingerprint
    except (OSError, MediaError):
        return False


def frame_at(video: Video, time: float) -> Frame:
    return Frame(video, max(int(np.searchsorted(video.shots[:, 0], time, "right")) - 1, 0), time)


def spread(video: Video, count: int) -> list[Frame]:
    """The middles of `count` equal parts. A video without times is divided by its shots."""
    start, end = video.shots[0, 0], video.shots[-1, 1]
    shares = ((np.arange(count) + 0.5) / count).tolist()
    if np.isnan(end):
        return [Frame(video, int(share * len(video.shots)), np.nan) for share in shares]
    return [frame_at(video, float(start + share * (end - start))) for share in shares]


def viewable(snapshot: Snapshot, frames: Sequence[Frame]) -> dict[int, Frame]:
    """By their places, the frames that have a picture, each picture once."""
    videos = {frame.video.id: frame.video for frame in frames}
    intact = {name for name, video in videos.items() if is_intact(video) and video.info.width}
    kept: dict[object, tuple[int, Frame]] = {}
    for place, frame in enumerate(frames):
        if frame.video.id in intact:
            kept.setdefault((frame.video.id, frame.time), (place, frame))
        elif thumbnail := snapshot.thumbnail(frame.video, frame.shot):
            kept.setdefault(thumbnail, (place, Frame(frame.video, frame.shot, frame.time, thumbnail)))
    return dict(kept.values())


def look_once(
    frames: Sequence[Frame],
    cache: Cache,
    shelf: str,
    view: View,
    look: Callable[[Sequence[Pixels]], Sequence[NDArray[Any]]],
) -> list[NDArray[Any]]:
    """What a vision model makes of each frame. Only frames that are not in the cache are read."""
    # In order of time, so that a batch is read from one stretch of its file.
    by_key = {frame.key: frame for frame in sorted(frames, key=lambda frame: frame.order)}

    def compute(keys: list[str]) -> Sequence[NDArray[Any]]:
        return look(read_pictures([by_key[key] for key in keys], view))

    seen = cache.fetch(shelf, list(by_key), compute, AT_ONCE, lambda key: [by_key[key].video])
    found = dict(zip(by_key, seen, strict=True))
    return [found[frame.key] for frame in frames]


def read_pictures(frames: Sequence[Frame], view: View) -> list[Pixels]:
    from shotseek.media.pictures import fit, read_image
    from shotseek.media.seeking import frames_at

    pictures: list[Pixels] = []
    for (path, thumbnail), own in groupby(frames, key=lambda frame: (frame.video.path, frame.thumbnail)):
        times = [frame.time for frame in own]
        pictures += (
            [fit(read_image(thumbnail), view)] * len(times)
            if thumbnail
            else frames_at(Path(path), times, view)
        )
    return pictures
