"""Changing a library. Files go to disk before the transaction that names them, and leave after it."""

import errno
import json
import math
import secrets
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from shotseek.errors import LibraryError
from shotseek.records import Output, PassInfo, text_name
from shotseek.store.catalogue import CATALOGUE, Video, expecting_sense, require_library, writing
from shotseek.store.evidence import add_evidence
from shotseek.store.health import Damage
from shotseek.store.segments import MAX_BYTES, cut, open_segment, row_count, verify_segment, write_segment
from shotseek.store.snapshot import Contents, read_contents

_LOCK = "writer.lock"
_LITTER = _LOCK, "desktop.ini", "Thumbs.db", "lost+found"  # in folders that look empty
_PURGE_TERMS = "INSERT INTO terms (terms) VALUES ('optimize')"  # or removed words would stay in the file
_MERGE_COUNT = 4  # this many segments of about one size become one
_SMALL_BYTES = 1 << 20  # in the end, all below this count as one size


@dataclass(frozen=True)
class Update:
    """A video's new record, with the outputs of passes by name. `fresh` drops all its earlier outputs."""

    video: Video
    outputs: Mapping[str, Output] = field(default_factory=dict)
    fresh: bool = False
    thumbnails: Sequence[bytes] | None = None


@contextmanager
def open_writer(folder: Path, *, create: bool = True) -> Iterator["Writer"]:
    """Be the library's one writer. The lock ends with the process, however it ends."""
    if not create:
        require_library(folder)
    try:
        # Sweeping deletes what the catalogue does not name, so the folder must be ours alone.
        if folder.exists() and not _is_ours(folder):
            raise LibraryError(f"{folder} is neither a library nor empty. Name a new folder with -l.")
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout:
        raise LibraryError(f"Another process is writing to {folder}. Try again when it is done.") from None
    except OSError as error:
        raise LibraryError(f"Cannot write to {folder}: {error.strerror}. Name another with -l.") from error
    with lock, writing(folder) as connection:
        writer = Writer(folder, connection)
        writer.sweep()  # what a killed writer left
        try:
            yield writer
            writer.tidy()
        except (OSError, sqlite3.OperationalError) as error:
            if not _is_full(error):
                raise
            writer.sweep()
            raise LibraryError(
                f"The disk is full, so {folder} holds only what was finished. Make room, and run this again."
            ) from error


def _is_ours(folder: Path) -> bool:
    if not folder.is_dir():
        return False
    names = {item.name for item in folder.iterdir()}
    return CATALOGUE in names or all(name.startswith(".") or name in _LITTER for name in names)


def _is_full(error: OSError | sqlite3.Error) -> bool:
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT)
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL


class Writer:
    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self._segments, self._thumbnails = folder / "segments", folder / "thumbnails"
        self._folder, self._connection = folder, connection
        self._segments.mkdir(exist_ok=True)
        self._thumbnails.mkdir(exist_ok=True)
        self._written: dict[tuple[str, int], list[str]] = defaultdict(list)  # by pass and order of size

    def contents(self) -> Contents:
        with expecting_sense(self._folder):
            return read_contents(self._connection)

    def remember(self, settings: Mapping[str, Any], passes: Iterable[PassInfo] = ()) -> None:
        with self._transaction() as sql:
            sql.execute("UPDATE state SET settings = ?", [json.dumps(settings)])
            sql.executemany(
                "INSERT OR IGNORE INTO passes VALUES (NULL, ?, ?, ?, ?, ?, ?)", map(astuple, passes)
            )

    def commit(self, updates: Sequence[Update]) -> list[Video]:
        """Store the updates, all or none, and return the videos as stored."""
        if not updates:
            return []
        videos = [self._with_thumbnails(update) for update in updates]
        finished, written = [], []
        for name in {name for update in updates for name in update.outputs}:
            outputs = {update.video.id: update.outputs[name] for update in updates if name in update.outputs}
            parts = [output.rows for output in outputs.values() if row_count(output.rows)]
            segment = write_segment(self._segments, parts) if parts else None
            written += [(name, segment)] if segment else []
            first = 0
            for video_id, output in outputs.items():
                count = row_count(output.rows)
                finished.append(
                    (video_id, name, output.stamp, output.frames, segment if count else None, first, count)
                )
                first += count
        with self._transaction() as sql:
            columns = [column[1] for column in sql.execute("PRAGMA table_info(videos)")]
            sql.executemany("DELETE FROM videos WHERE id = ?", [[u.video.id] for u in updates if u.fresh])
            sql.executemany(
                f"INSERT INTO videos VALUES ({', '.join('?' * len(columns))}) ON CONFLICT (id) DO UPDATE "
                f"SET {', '.join(f'{column} = excluded.{column}' for column in columns[1:])}",
                [video.to_row() for video in videos],
            )
            sql.executemany(
                "DELETE FROM finished WHERE video = ? AND pass = ?", [row[:2] for row in finished]
            )
            sql.executemany("INSERT INTO finished VALUES (?, ?, ?, ?, ?, ?, ?)", finished)
            for update in updates:
                for name, output in update.outputs.items():
                    add_evidence(sql, update.video.id, name, output.evidence)
        for name, segment in written:
            self._note(name, segment)
        return videos

    def remove_videos(self, video_ids: Iterable[str]) -> None:
        with self._transaction() as sql:
            sql.executemany("DELETE FROM videos WHERE id = ?", [[video_id] for video_id in video_ids])
            sql.execute(_PURGE_TERMS)

    def remove_pass(self, name: str, settings: Mapping[str, Any]) -> None:
        """Drop a pass, with the imported videos that it leaves empty, and store settings without it."""
        with self._transaction() as sql:
            sql.execute("DELETE FROM passes WHERE name IN (?, ?)", [name, text_name(name)])
            sql.execute("DELETE FROM videos WHERE NOT has_file AND id NOT IN (SELECT video FROM finished)")
            sql.execute(_PURGE_TERMS)
            sql.execute("UPDATE state SET settings = ?", [json.dumps(settings)])

    def drop(self, damage: Iterable[Damage]) -> None:
        """Forget damaged segments and thumbnails, so that they count as missing and are made again."""
        names = [each.file.name for each in damage]
        with self._transaction() as sql:
            query = "SELECT video, pass FROM finished WHERE segment = ?"
            lost = [row for name in names for row in sql.execute(query, [name]).fetchall()]
            # A pass and its text are made together.
            passes = [(video, name.removesuffix(text_name(""))) for video, name in lost]
            sql.executemany(
                "DELETE FROM finished WHERE video = ? AND pass IN (?, ?)",
                [(video, name, text_name(name)) for video, name in passes],
            )
            sql.execute(
                "UPDATE videos SET thumbnails = NULL WHERE thumbnails IN (SELECT value FROM json_each(?))",
                [json.dumps(names)],
            )

    def tidy(self) -> None:
        """Merge small segments, and rewrite those that are half dead."""
        self.sweep()  # first, as merging needs room
        query = "SELECT pass, segment, sum(row_count) FROM finished WHERE segment NOT NULL GROUP BY segment"
        live = self._connection.execute(query).fetchall()
        self._written.clear()
        for name, segment, rows in sorted(live, key=lambda row: row[2]):
            if rows * 2 <= row_count(open_segment(self._segments / segment)):
                segment = self._merge([segment])
            self._note(name, segment, _SMALL_BYTES)

    def sweep(self) -> None:
        """Delete the files that nothing names."""
        for folder, query in (
            (self._segments, "SELECT DISTINCT segment FROM finished"),
            (self._thumbnails, "SELECT thumbnails FROM videos"),
        ):
            named = {name for (name,) in self._connection.execute(query)}
            for item in folder.iterdir():
                if item.name not in named:
                    _delete(item)

    def _note(self, name: str, segment: str, least_bytes: int = 1) -> None:
        """Merge as a counter carries, so that a row is rewritten a logarithmic number of times."""
        size = (self._segments / segment).stat().st_size
        if size >= MAX_BYTES / _MERGE_COUNT:
            return
        alike = self._written[name, int(math.log(max(size, least_bytes), _MERGE_COUNT))]
        alike.append(segment)
        if len(alike) == _MERGE_COUNT:
            merged = self._merge(alike)
            alike.clear()
            self._note(name, merged, least_bytes)

    def _merge(self, segments: Sequence[str]) -> str:
        merged = self._copy_rows(segments)  # apart, since Windows deletes no file that is still mapped
        for segment in segments:
            _delete(self._segments / segment)
        return merged

    def _copy_rows(self, segments: Sequence[str]) -> str:
        parts, moves, first = [], [], 0
        for segment in segments:
            rows = verify_segment(self._segments / segment)  # or damage would get a good checksum
            query = (
                "SELECT video, pass, first_row, row_count FROM finished WHERE segment = ? ORDER BY first_row"
            )
            for video_id, name, old_first, count in self._connection.execute(query, [segment]).fetchall():
                parts.append(cut(rows, old_first, count))
                moves.append((first, video_id, name))
                first += count
        merged = write_segment(self._segments, parts)
        with self._transaction() as sql:
            sql.executemany(
                "UPDATE finished SET segment = ?, first_row = ? WHERE video = ? AND pass = ?",
                [(merged, *move) for move in moves],
            )
        return merged

    def _with_thumbnails(self, update: Update) -> Video:
        if update.thumbnails is None:
            return update.video
        folder = self._thumbnails / secrets.token_hex(8)
        folder.mkdir()
        for number, jpeg in enumerate(update.thumbnails, start=1):
            if jpeg:
                (folder / f"{number}.jpg").write_bytes(jpeg)
        return replace(update.video, thumbnails=folder.name)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        self._connection.execute("BEGIN IMMEDIATE")
        with self._connection as sql:
            yield sql
            sql.execute("UPDATE state SET commits = commits + 1")


def _delete(item: Path) -> None:
    # Windows keeps a file that a reader has mapped; the next writer tries again.
    with suppress(OSError):
        shutil.rmtree(item) if item.is_dir() else item.unlink()
