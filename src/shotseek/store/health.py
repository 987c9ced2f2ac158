"""Find what is damaged or missing in a library. It reads every file, and may run beside a writer."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from shotseek.store.catalogue import CATALOGUE, DamagedCatalogueError, Video, expecting_sense, reading
from shotseek.store.segments import REPAIR, DamagedSegmentError, require_loss, row_count, verify_segment
from shotseek.store.snapshot import Contents, read_contents

_JPEG_ENDS = b"\xff\xd8", b"\xff\xd9"


@dataclass(frozen=True)
class Damage:
    """A segment, a video's folder of thumbnails or the catalogue, with the videos that it affects."""

    file: Path
    video_ids: tuple[str, ...]
    problem: str
    repair: str
    is_repairable: bool = True  # by dropping it, so that it is made again


def find_damage(folder: Path) -> list[Damage]:
    try:
        with reading(folder) as sql:
            _check_catalogue(folder, sql)
        contents = _read(folder)
        with expecting_sense(folder):
            found = [*_in_segments(folder, contents)]
            found += filter(None, (_in_thumbnails(folder, video) for video in contents.videos.values()))
    except DamagedCatalogueError as error:
        return [Damage(folder / CATALOGUE, (), error.problem, error.repair, is_repairable=False)]
    # A writer may have merged or replaced some of it meanwhile.
    now = _read(folder)
    named = {done.segment for videos in now.finished.values() for done in videos.values()}
    named |= {video.thumbnails for video in now.videos.values()}
    return [damage for damage in found if damage.file.name in named]


def _check_catalogue(folder: Path, sql: sqlite3.Connection) -> None:
    if (verdict := sql.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
        raise DamagedCatalogueError(folder, verdict)
    # Before SQLite 3.44 that passes over the index of words, whose own check needs the right to write.
    if sqlite3.sqlite_version_info < (3, 44) and sql.execute("SELECT 1 FROM evidence").fetchone():
        with closing(sqlite3.connect("")) as copy:
            sql.backup(copy)
            copy.execute("INSERT INTO terms (terms) VALUES ('integrity-check')")


def _read(folder: Path) -> Contents:
    with reading(folder) as sql:
        return read_contents(sql)


def _in_segments(folder: Path, contents: Contents) -> Iterator[Damage]:
    for name, finished in contents.finished.items():
        ends: dict[str, dict[str, int]] = defaultdict(dict)
        for video_id, done in finished.items():
            if done.segment:
                ends[done.segment][video_id] = done.first_row + done.row_count
        for segment, videos in ends.items():
            file = folder / "segments" / segment
            try:
                if row_count(verify_segment(file)) >= max(videos.values()):
                    continue
            except DamagedSegmentError:
                pass
            is_imported = contents.passes[name].imported or not all(
                contents.videos[v].has_file for v in videos
            )
            problem = f"A segment of {name} is {'damaged' if file.exists() else 'missing'}."
            yield Damage(file, tuple(videos), problem, _repair(is_imported))


def _in_thumbnails(folder: Path, video: Video) -> Damage | None:
    is_sound = video.has_file and bool(video.info.audio) and not video.info.width
    if not video.thumbnails or is_sound:  # its folder is empty, and many ways of copying leave those out
        return None
    pictures = folder / "thumbnails" / video.thumbnails
    # Shots past the end of a picture, and shots without a keyframe have none.
    has_all = video.has_file and video.status == "ok" and bool(video.info.width)
    files = (pictures / f"{shot + 1}.jpg" for shot in range(len(video.shots)))
    bad = sum(not _is_whole(file) for file in files if has_all or file.exists())
    if not bad and pictures.is_dir():
        return None
    problem = f"Thumbnails of {video.id} are damaged or missing: {bad or 'all'} of {len(video.shots)}."
    if video.has_file and not video.is_online:  # the good ones are all that is left to look at
        return Damage(pictures, (video.id,), problem, f"Plug in {video.path}. {_repair(False)}", False)
    return Damage(pictures, (video.id,), problem, _repair(not video.has_file))


def _is_whole(file: Path) -> bool:
    try:
        jpeg = file.read_bytes()
    except OSError as error:
        require_loss(file, error)
        return False
    return (jpeg[:2], jpeg[-2:]) == _JPEG_ENDS


def _repair(is_imported: bool) -> str:
    return f"Run {REPAIR}, and then {'the same `shotseek import`' if is_imported else '`shotseek index`'}."
