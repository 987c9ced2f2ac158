"""Reading a library: everything in it at one commit, which later commits do not disturb."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from shotseek.records import PassInfo, Rows
from shotseek.store.catalogue import Video, reading
from shotseek.store.segments import cut, open_segment


class Finished(NamedTuple):
    """A pass that is done for one video, and where its rows are."""

    stamp: str
    frames: int
    segment: str | None
    first_row: int
    row_count: int


@dataclass(frozen=True)
class Contents:
    """What the catalogue says."""

    settings: dict[str, Any]
    videos: dict[str, Video]  # in the order of their ids
    passes: dict[str, PassInfo]  # oldest first
    finished: dict[str, dict[str, Finished]]  # by pass, then by video


@dataclass(frozen=True)
class Snapshot(Contents):
    folder: Path
    version: tuple[str, int]
    segments: dict[str, Rows]

    def rows(self, name: str, video_id: str) -> Rows:
        """One video's rows of one pass; no columns if it has none."""
        done = self.finished[name].get(video_id)
        if done is None or done.segment is None:
            return {}
        return cut(self.segments[done.segment], done.first_row, done.row_count)

    def unfinished(self, name: str, videos: Iterable[Video]) -> list[Video]:
        """Those of these videos that still wait for a pass."""
        return [video for video in videos if video.status != "failed" and video.id not in self.finished[name]]

    def thumbnail(self, video: Video, shot: int) -> Path | None:
        if not video.thumbnails:
            return None
        file = self.folder.joinpath("thumbnails", video.thumbnails, f"{shot + 1}.jpg")
        return file if file.exists() else None

    def thumbnails(self, video: Video) -> list[Path | None]:
        """Of every shot, from one look at the disk."""
        if video.thumbnails:
            folder = self.folder.joinpath("thumbnails", video.thumbnails)
            with suppress(FileNotFoundError):
                files = {file.name: file for file in folder.iterdir()}
                return [files.get(f"{shot + 1}.jpg") for shot in range(len(video.shots))]
        return [None] * len(video.shots)


def read_snapshot(folder: Path, previous: Snapshot | None = None) -> Snapshot:
    """The latest commit, which is `previous` itself if nothing has changed."""
    with reading(folder) as connection:
        # A writer deletes a segment only after its commit, which waits for this transaction.
        version = connection.execute("SELECT library, commits FROM state").fetchone()
        if previous and previous.version == version:
            return previous
        contents = read_contents(connection)
        known = previous.segments if previous else {}
        names = {done.segment for videos in contents.finished.values() for done in videos.values()}
        segments = {
            name: known.get(name) or open_segment(folder / "segments" / name) for name in names if name
        }
        return Snapshot(**vars(contents), folder=folder, version=version, segments=segments)


def read_contents(connection: sqlite3.Connection) -> Contents:
    (settings,) = connection.execute("SELECT settings FROM state").fetchone()
    videos = {row[0]: Video.from_row(row) for row in connection.execute("SELECT * FROM videos ORDER BY id")}
    passes = {
        row[1]: PassInfo(*row[1:]) for row in connection.execute("SELECT * FROM passes ORDER BY position")
    }
    finished: dict[str, dict[str, Finished]] = {name: {} for name in passes}
    for video_id, name, *done in connection.execute("SELECT * FROM finished"):
        finished[name][video_id] = Finished(*done)
    return Contents(json.loads(settings), videos, passes, finished)
