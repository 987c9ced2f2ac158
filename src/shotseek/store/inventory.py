"""What a library holds: its status, its shots, and the videos that a name means."""

import os
import sys
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from shotseek.errors import LibraryError, UsageError
from shotseek.files import PathLike, user_path
from shotseek.records import Shot, SourceStatus, Status, known
from shotseek.store.catalogue import Video
from shotseek.store.snapshot import Snapshot
from shotseek.store.spelling import folded


def status_of(snapshot: Snapshot) -> Status:
    videos = snapshot.videos.values()
    indexed = [video for video in videos if len(video.shots)]
    sources = []
    for name, info in snapshot.passes.items():
        if info.kind == "text":
            continue
        finished = snapshot.finished[name]
        frames = sum(done.frames for done in finished.values())
        unfinished = len(snapshot.unfinished(name, videos))
        sources.append(SourceStatus(name, info.spec, info.revision, len(finished), frames, unfinished))
    return Status(
        videos=len(indexed),
        shots=sum(len(video.shots) for video in indexed),
        seconds=sum(video.info.duration or 0 for video in indexed),
        pending=sum(video.status == "pending" or bool(video.recut) for video in videos),
        offline=sum(video.has_file and not video.is_online for video in indexed),
        folders=dict(sorted(Counter(str(Path(video.path).parent) for video in videos).items())),
        sources=tuple(sources),
        problems={video.id: video.problem for video in videos if video.problem},
        settings=snapshot.settings,
    )


def shots_of(snapshot: Snapshot, video: Video) -> Iterator[Shot]:
    thumbnails = snapshot.thumbnails(video)
    for shot, (start, end) in enumerate(video.shots.tolist()):
        yield Shot(video.shot_id(shot), video.id, known(start), known(end), thumbnails[shot])


def find_videos(videos: Mapping[str, Video], *names: PathLike, strictly: bool = False) -> list[Video]:
    """For each name the video of that id, or else those at or under that path, even if it is gone.

    `strictly` refuses an id that as a path would mean other videos.
    """
    by_path = cache(lambda: sorted((folded(video.path), video.id) for video in videos.values()))

    def under(name: PathLike) -> set[str]:
        return {
            video_id
            for place in _places(name)
            for video_id in _beginning_with(folded(str(place)), by_path())
            if videos[video_id].is_within(place)
        }

    ids: set[str] = set()
    for name in names:
        if not isinstance(name, str | os.PathLike):
            raise UsageError(f"Name a video by its id or its path, not by a {type(name).__name__}.")
        if isinstance(name, str) and name in videos:
            if strictly and under(name) - {name}:
                raise UsageError(
                    f"{name} is both an id and a path. Write .{os.sep}{name} for the path, "
                    f"or {videos[name].path} for the video."
                )
            ids.add(name)
        elif found := under(name):
            ids |= found
        else:
            raise LibraryError(f"The library has no video with the id or path {os.fspath(name)!r}.")
    return [videos[video_id] for video_id in sorted(ids)]


def _places(name: PathLike) -> set[Path]:
    """A link may be in the library under its own name or that of its target."""
    path = user_path(name)
    if not os.fspath(name) or "\0" in str(path):
        return set()
    return {path.resolve(), path.parent.resolve() / path.name}


def _beginning_with(start: str, by_path: Sequence[tuple[str, str]]) -> list[str]:
    first, end = (bisect_left(by_path, (bound,)) for bound in (start, start + chr(sys.maxunicode)))
    return [video_id for _, video_id in by_path[first:end]]
