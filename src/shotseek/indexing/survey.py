"""Compare files on disk with the catalogue: which are new, moved, changed or the same."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from shotseek.errors import MediaError, UsageError
from shotseek.indexing.cards import is_another_recording, set_aside
from shotseek.indexing.ids import assign_ids, stem_id
from shotseek.media.listing import VIDEO_SUFFIXES, fingerprint
from shotseek.store.catalogue import Video
from shotseek.store.spelling import other_spellings


@dataclass
class Found:
    """A listed file with its record, which for a changed file still describes the old content."""

    path: Path
    video: Video
    stat: str
    fingerprint: str
    problem: str | None = None  # why this run could not index it
    worked: bool = False
    displaced: Video | None = None  # the recording of another card that had this path

    @property
    def changed(self) -> bool:
        return self.fingerprint != self.video.fingerprint

    @property
    def size(self) -> int:
        return int(self.stat.partition(" ")[0] or 0)

    def upset(self) -> str | None:
        """What has happened to the file since it was listed, if anything. What was read may then be wrong."""
        try:
            fate = None if _stat(self.path) == self.stat else "changed"
        except OSError:
            fate = "went away"
        return fate and f"{self.path} {fate} during the run. Index it again."


def survey(
    files: Sequence[Path], videos: Mapping[str, Video], manifest: Mapping[Path, str], *, exact_ids: bool
) -> list[Found]:
    """Give each file its record. With `exact_ids`, as master shots need, no id gets a suffix."""
    if exact_ids:  # a poster or a sound track beside its video
        stems = {stem_id(path) for path in files if path.suffix.lower() in VIDEO_SUFFIXES}
        files = [
            path
            for path in files
            if path.suffix.lower() in VIDEO_SUFFIXES or path in manifest or stem_id(path) not in stems
        ]
    stored = [video for video in videos.values() if video.has_file]
    records = _records(files, stored)
    files = list(records)
    found = [_look_at(path, video) for path, video in records.items()]
    if manifest:
        respelt = other_spellings([path for path in files if path not in manifest], map(str, manifest))
        manifest = {**manifest, **{path: manifest[Path(other)] for path, other in respelt.items()}}
    if not exact_ids:
        changed = (item for item in found if item.changed and manifest.get(item.path) != item.video.id)
        _displace(changed, stored)
    _follow_moves(found, stored)
    present = {item.video.id for item in found}
    for item in found:
        if item.displaced and item.displaced.id in present:  # it has only moved
            item.displaced = None

    imported = {video.id: video for video in videos.values() if not video.has_file}
    for item in found:
        if not item.video.id and (
            adopted := imported.pop(manifest.get(item.path) or stem_id(item.path), None)
        ):
            item.video = replace(adopted, path=item.video.path, has_file=True, fingerprint=item.fingerprint)
        if not item.changed:
            item.video = replace(item.video, stat=item.stat)

    unnamed = {
        item.path: item.fingerprint for item in found if not item.video.id and item.path not in manifest
    }
    ids = assign_ids(files, unnamed, {*videos, *manifest.values()})
    if exact_ids and (clash := next((path for path, name in ids.items() if name != stem_id(path)), None)):
        raise UsageError(
            f"{clash} shares the id {stem_id(clash)} with another file, and master shots need exact ids. "
            "Leave one out, or give ids with --manifest."
        )
    ids |= manifest
    for item in found:
        wanted = ids.get(item.path, item.video.id)
        if item.video.id and wanted != item.video.id:
            raise UsageError(f"{item.path} has the id {item.video.id}. Remove it before naming it {wanted}.")
        if not item.video.id and wanted in videos:
            raise UsageError(f"The id {wanted} of {item.path} already belongs to {videos[wanted].path}.")
        item.video = replace(item.video, id=wanted)
    return found


def name_videos(files: Sequence[Path], manifest: Mapping[Path, str]) -> dict[Path, str]:
    """The ids that indexing a sorted listing into a new library would give."""
    return {item.path: item.video.id for item in survey(files, {}, manifest, exact_ids=False)}


def _records(files: Sequence[Path], stored: Iterable[Video]) -> dict[Path, Video | None]:
    """Each file once, however often it is spelt, with the record that it has under any spelling."""
    by_path = {video.path: video for video in stored}
    records = {path: by_path.get(str(path)) for path in files}
    taken = set()
    for path, other in other_spellings([path for path in files if not records[path]], by_path).items():
        if Path(other) in records or other in taken:
            del records[path]
        else:
            records[path] = replace(by_path[other], path=str(path))
            taken.add(other)
    return records


def _stat(path: Path) -> str:
    status = path.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _look_at(path: Path, known: Video | None) -> Found:
    try:
        stat = _stat(path)
        content = known.fingerprint if known and known.stat == stat else fingerprint(path)
    except (OSError, MediaError) as error:
        return Found(path, known or Video("", str(path)), "", known.fingerprint if known else "", str(error))
    return Found(path, known or Video("", str(path), fingerprint=content), stat, content)


def _displace(changed: Iterable[Found], videos: Iterable[Video]) -> None:
    """Set aside each record whose path another card has taken, unless a manifest has given it its id."""
    known = {(video.path, video.fingerprint) for video in videos}
    for item in changed:
        away = set_aside(item.video)
        is_by_stem = away.id.startswith(stem_id(item.path))
        is_back = (away.path, item.fingerprint) in known
        if is_by_stem and (is_back or is_another_recording(item.path, item.video)):
            item.displaced = away
            item.video = Video("", item.video.path, fingerprint=item.fingerprint)


def _follow_moves(found: Sequence[Found], videos: Iterable[Video]) -> None:
    """Give new content the record of a video that has left its path, which may hold other footage by now."""
    by_fingerprint = defaultdict(list)
    for video in videos:
        by_fingerprint[video.fingerprint].append(video)

    @cache  # or many copies of one file would each look for all the others
    def gone_with(content: str) -> dict[str, list[Video]]:
        by_name = defaultdict(list)
        for video in filter(_has_left, by_fingerprint[content]):
            by_name[Path(video.path).name].append(video)
        return by_name

    listed = {item.fingerprint for item in found}
    holders = {item.video.id: item for item in found}
    for item in found:
        if item.problem or (item.video.id and not item.changed):
            continue
        gone = gone_with(item.fingerprint)
        # Over a file that the library knows, it is a change unless that content went elsewhere too.
        if not gone or (item.video.id and item.video.fingerprint not in listed):
            continue
        name = item.path.name if item.path.name in gone else next(iter(gone))
        moved = gone[name].pop(0)
        if not gone[name]:
            del gone[name]
        if (holder := holders.get(moved.id)) and holder.video.id == moved.id:
            holder.video = Video("", holder.video.path, fingerprint=holder.fingerprint)
        item.video = replace(moved, path=item.video.path)


def _has_left(video: Video) -> bool:
    return not os.path.lexists(video.path) or _look_at(Path(video.path), video).changed
