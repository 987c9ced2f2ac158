"""What is computed on demand and worth keeping, under a size limit. It is always safe to delete."""

import io
import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from shotseek.config import Settings
from shotseek.errors import LibraryError

_SCHEMA = """
PRAGMA auto_vacuum = FULL;
CREATE TABLE IF NOT EXISTS kept (
    shelf TEXT NOT NULL, key TEXT NOT NULL, size INTEGER NOT NULL, used REAL NOT NULL, value BLOB NOT NULL,
    UNIQUE (shelf, key)
);
CREATE INDEX IF NOT EXISTS kept_by_use ON kept (used, size);
CREATE TABLE IF NOT EXISTS origins (
    shelf TEXT NOT NULL, key TEXT NOT NULL, mark TEXT NOT NULL, PRIMARY KEY (shelf, key, mark)
) WITHOUT ROWID;
CREATE TRIGGER IF NOT EXISTS dropped AFTER DELETE ON kept BEGIN
    DELETE FROM origins WHERE shelf = old.shelf AND key = old.key;
END;
"""
_FRESH_SECONDS = 60  # a value that was used more lately is not marked again, which spares a write


class Origin(Protocol):
    """Footage that a value was made from."""

    @property
    def path(self) -> str | Path: ...

    @property
    def fingerprint(self) -> str: ...


Origins = Callable[[str], Iterable[Origin]]
"""The footage behind each key, by which `forget` finds its value."""


class Cache:
    """Arrays by shelf and key. A shelf names the footage, model and settings behind its values.

    Text is kept as an array of text. Any thread or process may use the cache. With a limit of 0 it is
    neither read nor written.
    """

    def __init__(self, file: Path, limit_bytes: int) -> None:
        self._file, self._limit_bytes = file, limit_bytes

    def keys(self, shelf: str) -> list[str]:
        with self._connect() as connection:
            return [key for (key,) in connection.execute("SELECT key FROM kept WHERE shelf = ?", (shelf,))]

    def get(self, shelf: str, keys: Iterable[str]) -> dict[str, NDArray[Any]]:
        """The values of those keys that are kept."""
        found, now = {}, time.time()
        with self._connect() as connection:
            stale = []
            for key in keys:
                query = "SELECT rowid, used, value FROM kept WHERE shelf = ? AND key = ?"
                for row, used, value in connection.execute(query, (shelf, key)).fetchall():
                    found[key] = np.load(io.BytesIO(value))
                    stale += [(now, row)] * (now - used > _FRESH_SECONDS)
            if stale:
                connection.executemany("UPDATE kept SET used = ? WHERE rowid = ?", stale)
        return found

    def put(self, shelf: str, values: Mapping[str, NDArray[Any]], origins: Origins | None = None) -> None:
        """Keep these, and drop what was used longest ago until all fits."""
        with self._connect() as connection:
            for key, value in values.items():
                np.save(saved := io.BytesIO(), value, allow_pickle=False)
                row = shelf, key, saved.tell(), time.time(), saved.getbuffer()
                connection.execute("INSERT OR REPLACE INTO kept VALUES (?, ?, ?, ?, ?)", row)
                marks = [(shelf, key, mark) for mark in _marks(origins(key) if origins else ())]
                connection.executemany("INSERT OR IGNORE INTO origins VALUES (?, ?, ?)", marks)
            (excess,) = connection.execute(
                "SELECT total(size) - ? FROM kept", (self._limit_bytes,)
            ).fetchone()
            if excess > 0:
                connection.execute(
                    "DELETE FROM kept WHERE rowid IN (SELECT rowid FROM (SELECT rowid, "
                    "sum(size) OVER (ORDER BY used, rowid) - size AS older FROM kept) WHERE older < ?)",
                    (excess,),
                )

    def fetch(
        self,
        shelf: str,
        keys: Sequence[str],
        compute: Callable[[list[str]], Iterable[NDArray[Any]]],
        batch: int,
        origins: Origins | None = None,
    ) -> list[NDArray[Any]]:
        """The value of each key. Those that are missing are computed and kept, a batch at a time."""
        found = self.get(shelf, keys)
        missing = [key for key in dict.fromkeys(keys) if key not in found]
        for first in range(0, len(missing), batch):
            some = missing[first : first + batch]
            computed = dict(zip(some, compute(some), strict=True))
            self.put(shelf, computed, origins)
            found |= computed
        return [found[key] for key in keys]

    def forget(self, footage: Iterable[Origin]) -> None:
        """Erase what was made from this footage, even under a limit of 0."""
        if not self._file.is_file():
            return
        with Cache(self._file, 1)._connect() as connection:
            connection.execute("PRAGMA secure_delete = ON")
            connection.execute(
                "DELETE FROM kept WHERE (shelf, key) IN "
                "(SELECT shelf, key FROM origins WHERE mark IN (SELECT value FROM json_each(?)))",
                (json.dumps(_marks(footage)),),
            )

    @contextmanager
    def _connect(self) -> Iterator[sqlite3.Connection]:
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True)
            file = self._file if self._limit_bytes else ":memory:"
            with closing(sqlite3.connect(file, timeout=120)) as connection, connection:
                connection.execute("PRAGMA synchronous = NORMAL")
                # The schema's pragma is a write, for which a reader should not have to wait.
                if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'dropped'").fetchone():
                    connection.executescript(_SCHEMA)
                yield connection
        except (sqlite3.Error, OSError) as error:
            raise LibraryError(
                f"Cannot use the cache {self._file}: {error}. It is safe to delete."
            ) from error


def _marks(footage: Iterable[Origin]) -> list[str]:
    """A path finds what was made from a file before it changed, and a fingerprint from before it moved."""
    return [ascii(str(mark)) for each in footage for mark in (each.path, each.fingerprint) if mark]


def open_cache(folder: Path, settings: Settings) -> Cache:
    """The one that questions, spans and trainings share."""
    return Cache(folder / "on_demand.sqlite", int(settings.cache_gigabytes * 1e9))
