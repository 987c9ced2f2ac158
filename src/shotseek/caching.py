"""The folder for all that can be made again, and the digests that name things in it."""

import hashlib
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from shotseek.files import user_path, write_text


def cache_folder() -> Path:
    return user_path(os.environ.get("SHOTSEEK_CACHE") or platformdirs.user_cache_dir("shotseek"))


def digest(text: str) -> str:
    return hashlib.sha1(os.fsencode(text)).hexdigest()


def file_digest(file: Path) -> str:
    """Hash a whole file, since fine-tuning may change only a corner of it. Each version is read once."""
    stat = file.stat()
    note = cache_folder() / "digests" / digest(f"{file.resolve()} {stat.st_size} {stat.st_mtime_ns}")
    if not note.exists():
        with file.open("rb") as content:
            write_text(note, hashlib.file_digest(content, "sha1").hexdigest())
    return note.read_text()


def trim(files: Iterable[Path], limit_bytes: float, *, in_use_seconds: float = 0) -> None:
    """Delete the files that were touched longest ago, until the rest fit or are in use."""
    with suppress(FileNotFoundError):  # another process is at it too
        statuses = {file: file.stat() for file in files}
        total = sum(status.st_size for status in statuses.values())
        for file, status in sorted(statuses.items(), key=lambda item: item[1].st_mtime):
            if total > limit_bytes and time.time() - status.st_mtime > in_use_seconds:
                file.unlink()
                total -= status.st_size
