"""Paths that differ and yet name one file.

The disks of macOS and Windows ignore case, and those of macOS also how an accent is encoded. On any disk, a
folder that has moved may have left a link behind.
"""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path


def folded(path: str) -> str:
    """The same for all spellings that some disk takes for one."""
    return unicodedata.normalize("NFD", path).casefold()


def is_within(path: str, place: Path) -> bool:
    """Whether `path` is `place` or lies under it. The disk is asked only where their spellings differ."""
    inner, outer = path + os.sep, str(place).rstrip(os.sep) + os.sep
    if inner.startswith(outer):
        return True
    if not folded(inner).startswith(folded(outer)):
        return False
    entry = _entry(place)
    return entry is not None and entry == _entry(Path(*Path(path).parts[: len(place.parts)]))


def other_spellings(paths: Collection[Path], known: Iterable[str]) -> dict[Path, str]:
    """For each of `paths` that has one, the `known` path or else the earlier of `paths` for the same file."""
    by_name: dict[str, list[str]] = defaultdict(list)
    for other in known if paths else ():
        by_name[folded(other.rpartition(os.sep)[2])].append(other)

    @cache
    def namesakes(name: str) -> dict[object, str]:
        return {_entry(Path(other)): other for other in by_name[name]}

    found = {}
    for path in paths:
        entry = _entry(path)
        if entry and (first := namesakes(folded(path.name)).setdefault(entry, str(path))) != str(path):
            found[path] = first
    return found


def _entry(path: Path) -> tuple[int, ...] | None:
    """The folder tells hard links apart, and size and time do so where a disk has no true inode numbers."""
    with suppress(OSError):
        own = path.lstat()
        return own.st_dev, path.parent.stat().st_ino, own.st_ino, own.st_size, own.st_mtime_ns
    return None
