"""Read users' text files, and write files whole or not at all."""

import codecs
import gzip
import json
import os
import re
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import is_dataclass
from pathlib import Path
from typing import BinaryIO

from shotseek.errors import FormatError, UsageError

to_json = json.JSONEncoder(default=lambda part: vars(part) if is_dataclass(part) else str(part)).encode
"""Records as objects, and paths as text."""

PathLike = str | os.PathLike[str]

LARGEST_FILE = 1_000_000_000  # bytes of text; the frame lists of V3C's features are the largest in use
LONGEST_LINE = 100_000

_HIDDEN_BREAK = re.compile(r"\S ?[\ufeff\u2028\u2029]\w")  # from joining files, or from a word processor
_SAVE_AS = 'Save it as UTF-8, which a spreadsheet calls "CSV UTF-8".'


def user_path(path: PathLike) -> Path:
    """Expand `~`. Unlike pathlib's way, this leaves a name such as `~take.mp4` as it is."""
    if not isinstance(path, str | os.PathLike):
        raise UsageError(f"Expected a path, not a {type(path).__name__}.")
    return Path(os.path.expanduser(path))  # noqa: PTH111


def read_text(path: PathLike) -> str:
    """Return the text of a UTF-8 file, which may be gzipped, with every line ending as a newline."""
    file = user_path(path)
    opener = gzip.open if file.suffix.lower() == ".gz" else open
    data = bytearray()
    try:
        size = file.stat().st_size
        with opener(file, "rb") as stream:
            while max(size, len(data)) <= LARGEST_FILE and (block := stream.read(1 << 20)):
                if b"\0" in block:  # as UTF-16, workbooks and video have
                    raise FormatError(f"{path} is not UTF-8 text. {_SAVE_AS}")
                data += block
    except (OSError, EOFError, zlib.error) as error:
        raise FormatError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    if max(size, len(data)) > LARGEST_FILE:
        raise FormatError(f"{path} is over the limit of {LARGEST_FILE:,} bytes for a text file. Split it.")
    return decoded(path, data)


def decoded(path: PathLike, data: bytes | bytearray) -> str:
    if data.startswith(b"{\\rtf"):
        raise FormatError(f"{path} is rich text. Save it as plain text.")
    try:
        text = data.decode().removesuffix("\x1a")  # which `copy a+b` appends on Windows
    except UnicodeDecodeError as error:
        line = len(data[: error.start + 1].splitlines())
        raise line_error(path, line, f"this is not UTF-8 text. {_SAVE_AS}") from error
    # Joined files keep their byte-order marks.
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").replace("\n\ufeff", "\n")


def is_text(file: Path) -> bool:
    """Whether a file begins as text does, even gzipped or in UTF-16. Video and databases do not."""
    with file.open("rb") as stream:
        start = stream.read(4096)
    return b"\0" not in start or start.startswith((b"\x1f\x8b", codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def numbered_lines(path: PathLike, text: str) -> Iterator[tuple[int, str]]:
    """Yield each line that is not blank, with the number that an editor shows for it."""
    for number, line in enumerate(text.split("\n"), start=1):
        if len(line) > LONGEST_LINE:
            problem = f"this line is over the limit of {LONGEST_LINE:,} characters. Put one record on a line."
            raise line_error(path, number, problem)
        if not line.isascii() and _HIDDEN_BREAK.search(line):
            problem = "an invisible break in this line seems to join two records. Start a new line there."
            raise line_error(path, number, problem)
        if line.strip():
            yield number, line


def line_error(path: PathLike, number: int, problem: str) -> FormatError:
    return FormatError(f"{path}, line {number}: {problem}")


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once it is complete and on disk."""
    target = user_path(path).resolve()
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
    target = user_path(path)
    is_stream = target.exists() and not target.is_file()
    with target.open("wb") if is_stream else replacing(target) as file:
        file.write(gzip.compress(text.encode(), mtime=0) if target.suffix == ".gz" else text.encode())
