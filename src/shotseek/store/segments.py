"""Segments: immutable files of columns, read through memory maps.

A segment is a `.npy` file of one record whose fields are whole columns, so each column lies in one piece.
"""

import os
import secrets
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shotseek.errors import LibraryError
from shotseek.records import Rows

MAX_BYTES = 1 << 30
"""Segments are merged up to this size. NumPy cannot describe a record of more than twice as much."""


def write_segment(folder: Path, parts: Sequence[Rows]) -> str:
    """Put the parts on disk one after another, holding no copy of them, and return the file's name."""
    count = sum(map(row_count, parts))
    # The widest items go first, which keeps every column aligned.
    names = sorted(parts[0], key=lambda name: -parts[0][name].itemsize)
    record = np.dtype([(name, parts[0][name].dtype, (count, *parts[0][name].shape[1:])) for name in names])
    file = folder / f"{secrets.token_hex(8)}.npy"
    with file.open("xb") as stream:
        np.lib.format.write_array_header_1_0(
            stream, {"descr": record.descr, "fortran_order": False, "shape": (1,)}
        )
        for name in names:
            for part in parts:
                stream.write(np.ascontiguousarray(part[name], record[name].base).data)
        stream.flush()
        os.fsync(stream.fileno())
    _sync_folder(folder)
    return file.name


def open_segment(file: Path) -> Rows:
    try:
        record = np.asarray(np.load(file, mmap_mode="r"))
    except (OSError, ValueError, EOFError) as error:
        raise LibraryError(
            f"The segment {file} cannot be read: {error}. Restore it, or index again into a new library."
        ) from error
    return {name: record[name][0] for name in record.dtype.names or ()}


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
        finally:
            os.close(descriptor)
