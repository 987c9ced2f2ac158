"""The SQLite catalogue: its tables, and the record of a video.

It uses the rollback journal, because WAL does not work on the network file systems of clusters.
"""

import json
import os
import re
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from shotseek.errors import LibraryError
from shotseek.records import MediaInfo
from shotseek.store.spelling import is_within

FORMAT = 1
CATALOGUE = "catalogue.sqlite"
IMPORTED = "imported"
"""The cutting of a video whose shots are known only by their ids."""

SURROGATE = re.compile("[\ud800-\udfff]")
"""What Python makes of a byte of a file's name that is not UTF-8. SQLite takes no text that holds one."""

_RECUT = "again "
_ADVICE = {  # by how the name of SQLite's error begins
    "SQLITE_BUSY": "Another program has kept it locked for two minutes. Close that, and try again.",
    "SQLITE_READONLY_ROLLBACK": "A writer was stopped. Run `shotseek status` once as a user who may write.",
    "SQLITE_READONLY": "Get leave to write to it, or work on a copy.",
    "SQLITE_CANTOPEN": "Check that you may use it and its journal, and that its path is under 500 bytes.",
    "SQLITE_IOERR": "Check that its disk is plugged in, and is not full or over its quota.",
}

_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE state (
    library TEXT NOT NULL,      -- random: tells this library from another later made in its folder
    commits INTEGER NOT NULL,
    settings TEXT NOT NULL      -- JSON
);
INSERT INTO state VALUES (hex(randomblob(8)), 0, '{{}}');
CREATE TABLE videos (
    id TEXT PRIMARY KEY,
    path BLOB NOT NULL,         -- the file system's bytes; for an imported video, where it came from
    has_file INTEGER NOT NULL,
    stat TEXT NOT NULL,         -- size and modification time, to spare a rescan the fingerprint
    fingerprint TEXT NOT NULL,
    status TEXT NOT NULL,
    problem TEXT,
    cutting TEXT NOT NULL,      -- 'detect', 'whole', 'imported', or the folder of its master shots
    cut_identity TEXT NOT NULL, -- the same, but a digest in place of that folder; see Video.recut
    thumbnails TEXT,            -- a folder under thumbnails/
    info TEXT NOT NULL,         -- JSON
    shots BLOB NOT NULL         -- little-endian float64 pairs: start and end
);
CREATE TABLE passes (
    position INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    spec TEXT NOT NULL,
    revision TEXT NOT NULL,
    card TEXT NOT NULL,
    imported INTEGER NOT NULL
);
CREATE TABLE finished (
    video TEXT NOT NULL REFERENCES videos ON DELETE CASCADE,
    pass TEXT NOT NULL REFERENCES passes (name) ON DELETE CASCADE,
    stamp TEXT NOT NULL,        -- of the settings that shaped the rows
    frames INTEGER NOT NULL,
    segment TEXT,               -- a file under segments/, or NULL without rows
    first_row INTEGER NOT NULL,
    row_count INTEGER NOT NULL,
    PRIMARY KEY (video, pass)
) WITHOUT ROWID;
CREATE INDEX finished_by_segment ON finished (segment);
CREATE TABLE evidence (
    id INTEGER PRIMARY KEY,
    video TEXT NOT NULL,
    pass TEXT NOT NULL,
    place INTEGER NOT NULL,     -- from 0 in each video and pass; also the row of its vector
    shot INTEGER NOT NULL,
    time REAL,
    start REAL,
    end REAL,
    text TEXT NOT NULL,
    confidence REAL NOT NULL,
    words TEXT NOT NULL,        -- JSON: for speech, the words of this shot with their times
    UNIQUE (video, pass, place),
    FOREIGN KEY (video, pass) REFERENCES finished ON DELETE CASCADE
);
CREATE VIRTUAL TABLE terms USING fts5 (own, onward, tokenize = 'porter ascii');
CREATE TRIGGER forget_terms AFTER DELETE ON evidence BEGIN DELETE FROM terms WHERE rowid = old.id; END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class DamagedCatalogueError(LibraryError):
    repair = "Restore the library from a backup, or index into a new one."

    def __init__(self, folder: Path, cause: object) -> None:
        self.problem = f"The catalogue is damaged: {cause}."
        super().__init__(f"Cannot use {folder}. {self.problem} {self.repair}")


@dataclass(frozen=True)
class Video:
    """A row of `videos`. It is `pending` from the listing until its first pass is done."""

    id: str
    path: str
    has_file: bool = True
    stat: str = ""
    fingerprint: str = ""
    status: Literal["pending", "ok", "partial", "failed"] = "pending"
    problem: str | None = None
    cutting: str = ""
    cut_identity: str = ""
    thumbnails: str | None = None
    info_json: str = "{}"
    shots: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 2)), repr=False, compare=False)

    @property
    def info(self) -> MediaInfo:
        fields = json.loads(self.info_json)
        rate = fields.get("frame_rate")
        audio = tuple(fields.get("audio", ()))
        return MediaInfo(**fields | {"frame_rate": rate and Fraction(rate), "audio": audio})

    @property
    def is_online(self) -> bool:
        return self.has_file and os.path.exists(self.path)  # noqa: PTH110 (a lost share gives other errors)

    @property
    def recut(self) -> str | None:
        """The cutting that `--reindex` has asked for, until it is done. The old shots hold meanwhile."""
        return self.cut_identity.removeprefix(_RECUT) if self.cut_identity.startswith(_RECUT) else None

    def to_be_recut(self, cutting: str) -> Self:
        return replace(self, cut_identity=_RECUT + cutting)

    def shot_id(self, shot: int) -> str:
        return f"shot{self.id}_{shot + 1}"

    def is_within(self, path: Path) -> bool:
        return is_within(self.path, path)

    def to_row(self) -> tuple[Any, ...]:
        video_id, path, *others, shots = vars(self).values()
        return video_id, os.fsencode(path), *map(to_cell, others), shots.astype("<f8").tobytes()

    @classmethod
    def from_row(cls, row: tuple[Any, ...]) -> Self:
        video_id, path, *others, shots = row
        if bytes in map(type, others):
            others = list(map(from_cell, others))
        fields: list[Any] = [video_id, os.fsdecode(path), *others, np.frombuffer(shots, "<f8").reshape(-1, 2)]
        return cls(*fields)


def to_cell(value: Any) -> Any:
    """Text with a surrogate goes in as bytes."""
    is_odd = isinstance(value, str) and SURROGATE.search(value)
    return value.encode(errors="surrogatepass") if is_odd else value


def from_cell(cell: Any) -> Any:
    return cell.decode(errors="surrogatepass") if isinstance(cell, bytes) else cell


def info_json(info: MediaInfo) -> str:
    return json.dumps(asdict(info), default=str)


def split_shot_id(shot_id: str) -> tuple[str, int] | None:
    """The video id and the shot's number from 0, or None for what is not a shot id."""
    video_id, _, number = shot_id.rpartition("_")
    if (
        video_id.startswith("shot")
        and number.isascii()
        and number.isdigit()
        and len(number) < 10
        and number[0] != "0"
    ):
        return video_id.removeprefix("shot"), int(number) - 1
    return None


@contextmanager
def reading(folder: Path) -> Iterator[sqlite3.Connection]:
    """One transaction, in which the catalogue and the files that it names stay as they are."""
    require_library(folder)
    with _turn_to_read(folder), _connect(folder) as connection, expecting_sense(folder):
        connection.execute("BEGIN")
        if not _is_made(connection, folder):
            raise _no_library(folder)
        yield connection


@contextmanager
def writing(folder: Path) -> Iterator[sqlite3.Connection]:
    """Open or make a catalogue, for the holder of the writer's lock. Transactions are left to the caller."""
    with _connect(folder) as connection:
        with expecting_sense(folder):
            # Files are deleted right after a commit, so a power cut must not undo it. That takes a sync of
            # the folder once the journal is gone, and on macOS a flush of the drive's own cache.
            connection.executescript(
                "PRAGMA synchronous = EXTRA; PRAGMA fullfsync = ON; "
                "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON"
            )
            if not _is_made(connection, folder):
                if connection.execute("SELECT 1 FROM sqlite_master").fetchall():
                    raise LibraryError(
                        f"{folder / CATALOGUE} is another program's. Name a new folder with -l."
                    )
                connection.executescript(_SCHEMA)
        yield connection


def require_library(folder: Path) -> None:
    if not (folder / CATALOGUE).is_file():
        raise _no_library(folder)


@contextmanager
def expecting_sense(folder: Path) -> Iterator[None]:
    """SQLite keeps no checksums, so damage to a value shows only when that is parsed."""
    try:
        yield
    except (UnicodeDecodeError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise DamagedCatalogueError(folder, "a value in it makes no sense") from error


@lru_cache
def _turn_to_read(folder: Path) -> AbstractContextManager[bool]:
    """A process's connections share one read lock, so threads that overlap would keep a writer out."""
    return threading.RLock()


@contextmanager
def _connect(folder: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(folder / CATALOGUE, timeout=120, isolation_level=None)) as connection:
            yield connection
    except sqlite3.Error as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")) or "Could not decode" in str(error):
            raise DamagedCatalogueError(folder, error) from error
        advice = next((advice for start, advice in _ADVICE.items() if name.startswith(start)), "")
        raise LibraryError(f"Cannot use {folder / CATALOGUE}: {error}. {advice}".rstrip()) from error


def _is_made(connection: sqlite3.Connection, folder: Path) -> bool:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > FORMAT:
        raise LibraryError(
            f"{folder} has format {version}, but this shotseek reads only {FORMAT}. Upgrade it."
        )
    if not version and (folder / "segments").exists():  # which a new catalogue would sweep away
        raise DamagedCatalogueError(folder, "it is empty")
    return bool(version)


def _no_library(folder: Path) -> LibraryError:
    return LibraryError(
        f"There is no library in {folder}. Make one with `shotseek index`, or name one with -l."
    )
