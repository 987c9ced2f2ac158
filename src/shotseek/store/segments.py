"""Segments: immutable files of columns, read through memory maps.

A segment is a `.npy` file of one record whose fields are whole columns, so each column lies in one piece.
Its name ends in the CRC-32 of those columns, except in libraries from the first release.
"""

import errno
import os
import secrets
import zlib
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from shotseek.errors import LibraryError
from shotseek.records import Rows

MAX_BYTES = 1 << 30
"""Segments are merged up to this size. NumPy cannot describe a record of more than twice as much."""

REPAIR = "`shotseek check --repair`"


class DamagedSegmentError(LibraryError):
    def __init__(self, file: Path, cause: object) -> None:
        super().__init__(f"The segment {file} cannot be read: {cause}. Restore it, or run {REPAIR}.")


def write_segment(folder: Path, parts: Sequence[Rows]) -> str:
    """Put the parts on disk one after another, holding no copy of them, and return the file's name."""
    count = sum(map(row_count, parts))
    # The widest items go first, which keeps every column aligned.
    names = sorted(parts[0], key=lambda name: -parts[0][name].itemsize)
    record = np.dtype([(name, parts[0][name].dtype, (count, *parts[0][name].shape[1:])) for name in names])
    file = folder / f"{secrets.token_hex(8)}.npy"
    checksum = 0
    with file.open("xb") as stream:
        np.lib.format.write_array_header_1_0(
            stream, {"descr": record.descr, "fortran_order": False, "shape": (1,)}
        )
        for name in names:
            checksum = _with_layout(checksum, name, record[name].base, record[name].shape)
            for part in parts:
                data = np.ascontiguousarray(part[name], record[name].base).data
                stream.write(data)
                checksum = zlib.crc32(data, checksum)
        stream.flush()
        os.fsync(stream.fileno())
    file = file.rename(file.with_stem(f"{file.stem}-{checksum:08x}"))
    _sync_folder(folder)
    return file.name


def open_segment(file: Path) -> Rows:
    try:
        record = np.asarray(np.load(file, mmap_mode="r")).reshape(1)
    except OSError as error:
        require_loss(file, error)
        raise DamagedSegmentError(file, error.strerror) from error
    except (ValueError, EOFError, SyntaxError, TypeError, TokenError) as error:
        raise DamagedSegmentError(file, error) from error
    return {name: record[name][0] for name in record.dtype.names or ()}


def verify_segment(file: Path) -> Rows:
    """Open a segment, and read all of it to see that it is as it was written."""
    rows, checksum = open_segment(file), 0
    for name, column in rows.items():
        checksum = zlib.crc32(column.data, _with_layout(checksum, name, column.dtype, column.shape))
    if "shot" not in rows or file.stem.partition("-")[2] not in ("", f"{checksum:08x}"):
        raise DamagedSegmentError(file, "its content has changed")
    return rows


def _with_layout(checksum: int, name: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> int:
    return zlib.crc32(f"{name} {dtype.str} {shape}".encode(), checksum)


def require_loss(file: Path, error: OSError) -> None:
    """Stop at an error that says nothing about the file itself, or a repair would drop what is whole."""
    if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.EISDIR, errno.EIO):
        raise LibraryError(
            f"Cannot open {file}: {error.strerror}. "
            "Check its permissions and its disk, and the limits on open files and memory."
        ) from error


def row_count(rows: Rows) -> int:
    return len(rows["shot"]) if rows else 0


def cut(rows: Rows, first: int, count: int) -> Rows:
    return {name: column[first : first + count] for name, column in rows.items()}


def _sync_folder(folder: Path) -> None:
    """Make a new file's name outlast a power cut. Windows does that itself."""
    if os.name == "posix":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # as from some network shares
                raise
        finally:
            os.close(descriptor)
