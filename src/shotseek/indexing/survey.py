"""Compare files on disk with the catalogue: which are new, moved, changed or the same."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from shotseek.errors import MediaError, UsageError
from shotseek.indexing.ids import assign_ids, stem_id
from shotseek.media.listing import fingerprint
from shotseek.store.catalogue import Video


@dataclass
class Found:
    """A listed file with its record, which for a changed file still describes the old content."""

    video: Video
    stat: str
    fingerprint: str
    problem: str | None = None  # why this run could not index it
    worked: bool = False

    @property
    def path(self) -> Path:
        return Path(self.video.path)

    @property
    def changed(self) -> bool:
        return self.fingerprint != self.video.fingerprint

    @property
    def size(self) -> int:
        return int(self.stat.partition(" ")[0] or 0)


def survey(
    files: Sequence[Path], videos: Mapping[str, Video], manifest: Mapping[Path, str], *, adopt: bool
) -> list[Found]:
    """Give each file its record. With `adopt`, a file takes over the imported video that has its id."""
    by_path = {video.path: video for video in videos.values() if video.has_file}
    by_fingerprint = defaultdict(list)
    for video in by_path.values():
        by_fingerprint[video.fingerprint].append(video)
    imported = {video.id: video for video in videos.values() if adopt and not video.has_file}

    found = []
    for path in files:
        known = by_path.get(str(path))
        item = _look_at(path, known)
        if known is None and not item.problem:
            name = manifest.get(path) or stem_id(path)
            if moved := _moved(by_fingerprint[item.fingerprint], name):
                item.video = replace(moved, path=str(path))
            elif adopted := imported.pop(name, None):
                item.video = replace(adopted, path=str(path), has_file=True, fingerprint=item.fingerprint)
        if not item.changed:
            item.video = replace(item.video, stat=item.stat)
        found.append(item)

    unnamed = {
        item.path: item.fingerprint for item in found if not item.video.id and item.path not in manifest
    }
    ids = {**assign_ids(files, unnamed, {*videos, *manifest.values()}), **manifest}
    for item in found:
        wanted = ids.get(item.path, item.video.id)
        if item.video.id and wanted != item.video.id:
            raise UsageError(f"{item.path} has the id {item.video.id}. Remove it before naming it {wanted}.")
        if not item.video.id and wanted in videos:
            raise UsageError(f"The id {wanted} of {item.path} already belongs to {videos[wanted].path}.")
        item.video = replace(item.video, id=wanted)
    return found


def _look_at(path: Path, known: Video | None) -> Found:
    try:
        status = path.stat()
        stat = f"{status.st_size} {status.st_mtime_ns}"
        content = known.fingerprint if known and known.stat == stat else fingerprint(path)
    except (OSError, MediaError) as error:
        return Found(known or Video("", str(path)), "", known.fingerprint if known else "", str(error))
    return Found(known or Video("", str(path), fingerprint=content), stat, content)


def _moved(alike: list[Video], name: str) -> Video | None:
    """Take, of the videos with the same content, one whose file is gone: by choice that of the same name."""
    gone = [video for video in alike if not os.path.lexists(video.path)]
    if not gone:
        return None
    moved = next((video for video in gone if video.id == name), gone[0])
    alike.remove(moved)
    return moved
