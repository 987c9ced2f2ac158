"""The shots or videos that a search ranks, each with a row number."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from shotseek.errors import UsageError
from shotseek.records import Indices, Unit
from shotseek.store.catalogue import Video, split_shot_id
from shotseek.store.snapshot import Snapshot


class Scope:
    """Rows follow the order of video ids, so they do not depend on the order of indexing."""

    def __init__(self, snapshot: Snapshot, by: Unit, folders: Sequence[Path]) -> None:
        if by not in ("shot", "video"):
            raise UsageError(f"A search ranks by shot or by video, not by {by!r}.")
        self.snapshot, self.by, self.folders = snapshot, by, folders
        listed = list(snapshot.videos.values())
        for folder in folders:
            if not any(video.is_within(folder) for video in listed):
                raise UsageError(
                    f"The library has no video in {folder}. `shotseek status` lists its folders."
                )
        if folders:
            listed = [video for video in listed if any(map(video.is_within, folders))]
        self.listed = listed
        """Every video here, even those that are pending or have failed."""
        self.failed = [video.id for video in listed if video.status == "failed"]
        self.videos = [video for video in listed if len(video.shots)]
        self.first_rows = np.cumsum([0, *(len(video.shots) if by == "shot" else 1 for video in self.videos)])
        self.size = int(self.first_rows[-1])
        self._places = {video.id: place for place, video in enumerate(self.videos)}

    def locate(self, row: int) -> tuple[Video, int]:
        """A row's video, and its shot there from 0."""
        place = int(self.first_rows.searchsorted(row, "right")) - 1
        return self.videos[place], row - int(self.first_rows[place])

    def id_of(self, row: int) -> str:
        return self.ids_of(np.array([row]))[0]

    def ids_of(self, rows: Indices) -> list[str]:
        if self.by == "video":
            return [self.videos[row].id for row in rows.tolist()]
        places = self.first_rows.searchsorted(rows, "right") - 1
        shots = rows - self.first_rows[places]
        return [
            self.videos[place].shot_id(shot)
            for place, shot in zip(places.tolist(), shots.tolist(), strict=True)
        ]

    def row_of(self, name: str) -> int | None:
        video_id, shot = (split_shot_id(name) or ("", 0)) if self.by == "shot" else (name, 0)
        return self.row_at(video_id, shot)

    def row_at(self, video_id: str, shot: int) -> int | None:
        place = self._places.get(video_id)
        if place is None or shot >= len(self.videos[place].shots):
            return None
        return int(self.first_rows[place]) + (shot if self.by == "shot" else 0)

    def rows_of(self, is_wanted: Callable[[Video], bool]) -> NDArray[np.bool_]:
        """A mask of the rows of some videos."""
        return np.repeat(np.array(list(map(is_wanted, self.videos)), bool), np.diff(self.first_rows))

    def unfinished(self, source: str) -> list[Video]:
        return self.snapshot.unfinished(source, self.listed)

    def describe(self) -> str:
        return "folder " + ", ".join(map(str, self.folders)) if self.folders else "library"
