"""Read users' text files, and write files whole or not at all."""

import gzip
import os
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from shotseek.errors import FormatError

PathLike = str | os.PathLike[str]


def read_text(path: PathLike) -> str:
    """Return the text of a UTF-8 file, which may be gzipped, with every line ending as a newline."""
    opener = gzip.open if Path(path).suffix == ".gz" else open
    try:
        with opener(Path(path).expanduser(), "rt", encoding="utf-8-sig") as file:
            return file.read()
    except UnicodeDecodeError as error:
        raise FormatError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except (OSError, EOFError, zlib.error) as error:
        raise FormatError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once it is complete and on disk."""
    target = Path(path).expanduser().resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text, gzipped for a `.gz` path. A device or a pipe is written to and not replaced."""
    target = Path(path).expanduser()
    is_stream = target.exists() and not target.is_file()
    with target.open("wb") if is_stream else replacing(target) as file:
        file.write(gzip.compress(text.encode(), mtime=0) if target.suffix == ".gz" else text.encode())
