"""What a library holds: its status, its shots, and the videos that a name means."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

from shotseek.errors import LibraryError
from shotseek.files import PathLike, user_path
from shotseek.records import Shot, SourceStatus, Status, known
from shotseek.store.catalogue import Video
from shotseek.store.snapshot import Snapshot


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
        offline=sum(video.has_file and not os.path.lexists(video.path) for video in indexed),
        folders=dict(sorted(Counter(str(Path(video.path).parent) for video in videos).items())),
        sources=tuple(sources),
        problems={video.id: video.problem for video in videos if video.problem},
        settings=snapshot.settings,
    )


def shots_of(snapshot: Snapshot, video: Video) -> Iterator[Shot]:
    for shot, (start, end) in enumerate(video.shots.tolist()):
        yield Shot(video.shot_id(shot), video.id, known(start), known(end), snapshot.thumbnail(video, shot))


def find_videos(videos: Mapping[str, Video], name: PathLike) -> list[Video]:
    """The video with this id, or else those at or under this path, whether or not it still exists."""
    if isinstance(name, str) and name in videos:
        return [videos[name]]
    path = user_path(name)
    places = (
        {path.resolve(), path.parent.resolve() / path.name}
        if os.fspath(name) and "\0" not in str(path)
        else set()
    )
    if found := [video for video in videos.values() if any(map(video.is_within, places))]:
        return found
    raise LibraryError(f"The library has no video with the id or path {os.fspath(name)!r}.")
