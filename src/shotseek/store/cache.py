"""What is computed on demand and worth keeping, under a size limit. It is always safe to delete."""

import io
import json
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from shotseek.caching import cache_folder
from shotseek.config import Settings
from shotseek.errors import LibraryError

FEATURES = "features"
"""Where trainings keep a file for each video, as SHELF/FINGERPRINT.npz."""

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
_FORGET = """
DELETE FROM kept
WHERE (shelf, key) IN (SELECT shelf, key FROM origins WHERE mark IN (SELECT value FROM json_each(?)))
OR rowid IN (
    SELECT rowid FROM kept
    WHERE substr(key, 1, instr(key || ' ', ' ') - 1) IN (SELECT value FROM json_each(?))
)
"""
_SHARED = "on_demand.sqlite"
_LARGEST_BYTES = 990_000_000  # of a value; SQLite takes no row of more than a gigabyte
_FRESH_SECONDS = 60  # a value that was used more lately is not marked again, which spares a write


class Origin(Protocol):
    """Footage that a value was made from."""

    @property
    def path(self) -> str | Path: ...

    @property
    def fingerprint(self) -> str: ...


Origins = Callable[[str], Iterable[Origin]]
"""The footage behind each key, by which `forget_footage` finds its value.

A key whose first word is a fingerprint needs none.
"""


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
                if saved.tell() > min(self._limit_bytes, _LARGEST_BYTES):  # it would push out all else
                    continue
                row = shelf, key, saved.tell(), time.time(), saved.getbuffer()
                connection.execute("INSERT OR REPLACE INTO kept VALUES (?, ?, ?, ?, ?)", row)
                marks = [(shelf, key, mark) for mark in _marks(origins(key) if origins else ())]
                connection.executemany("INSERT OR IGNORE INTO origins VALUES (?, ?, ?)", marks)
            if (excess := self._excess(connection)) > 0:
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
        is_worth: Callable[[NDArray[Any]], object] = lambda _: True,
    ) -> list[NDArray[Any]]:
        """The value of each key. Missing ones are computed, a batch at a time, and kept if worth it."""
        found = self.get(shelf, keys)
        missing = [key for key in dict.fromkeys(keys) if key not in found]
        for first in range(0, len(missing), batch):
            some = missing[first : first + batch]
            computed = dict(zip(some, compute(some), strict=True))
            self.put(shelf, {key: value for key, value in computed.items() if is_worth(value)}, origins)
            found |= computed
        return [found[key] for key in keys]

    def _excess(self, connection: sqlite3.Connection) -> int:
        """Adding up the values takes longer as they grow, so it waits until the file itself is too large."""
        for size in (
            "page_count * page_size FROM pragma_page_count, pragma_page_size",
            "total(size) FROM kept",
        ):
            if (excess := connection.execute(f"SELECT {size}").fetchone()[0] - self._limit_bytes) <= 0:
                break
        return int(excess)

    def _connect(self) -> AbstractContextManager[sqlite3.Connection]:
        return _connect(self._file if self._limit_bytes else None)


@contextmanager
def _connect(file: Path | None) -> Iterator[sqlite3.Connection]:
    try:
        if file:
            file.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(file or ":memory:", timeout=120)) as connection, connection:
            # On every write, or a page that splits would leave copies that nothing later erases.
            connection.executescript("PRAGMA secure_delete = ON; PRAGMA synchronous = NORMAL")
            # The schema's pragma is a write, for which a reader should not have to wait.
            if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'dropped'").fetchone():
                connection.executescript(_SCHEMA)
            yield connection
    except (sqlite3.Error, OSError) as error:
        raise LibraryError(f"Cannot use the cache {file}: {error}. It is safe to delete.") from error


def _marks(footage: Iterable[Origin]) -> list[str]:
    """A path finds what was made from a file before it changed, and a fingerprint from before it moved."""
    return [ascii(str(mark)) for each in footage for mark in (each.path, each.fingerprint) if mark]


def open_cache(settings: Settings) -> Cache:
    """The one that questions, spans and trainings share."""
    return Cache(cache_folder() / _SHARED, int(settings.cache_gigabytes * 1e9))


def forget_footage(footage: Sequence[Origin]) -> None:
    """Erase all that the cache folder holds of this footage, whatever the limit is now."""
    folder, contents = cache_folder(), {each.fingerprint for each in footage}
    for file in (folder / FEATURES).glob("*/*"):
        if contents.intersection(file.name.split(".")) - {""}:  # a draft's name holds it too
            file.unlink(missing_ok=True)
    if (folder / _SHARED).is_file():
        with _connect(folder / _SHARED) as connection:
            connection.execute(_FORGET, [json.dumps(_marks(footage)), json.dumps([*contents - {""}])])
