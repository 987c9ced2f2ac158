"""Read vectors made elsewhere, a few rows at a time: BigFile folders and `.npy` files."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from shotseek.errors import FormatError
from shotseek.files import read_text
from shotseek.records import Floats, Indices
from shotseek.runs.tables import is_ruined, spoilt

_QUOTED = re.compile(r"""['"]([^'"]+)['"]\s*(:?)""")


@dataclass(frozen=True)
class Features:
    ids: Sequence[str]
    dimensions: int
    read: Callable[[Indices], Floats]
    owners: Mapping[str, str] = field(default_factory=dict)
    """For a frame whose id does not say so, the shot or video that it belongs to."""


def open_features(path: Path, ids_file: Path | None) -> Features | None:
    """Open a BigFile folder, a matrix with its ids, or a folder of one `.npy` a frame. Else give None."""
    if path.is_file():
        return _open_matrix(path, ids_file or path.with_suffix(".txt"))
    if any((path / name).exists() for name in ("shape.txt", "feature.bin")):
        return _open_bigfile(path)
    files = sorted(file for file in path.rglob("*.npy") if not file.name.startswith("."))
    if not files:
        return None
    dimensions = _load(files[0]).size

    def read(rows: Indices) -> Floats:
        vectors = [np.array(_load(files[row]), np.float32).ravel() for row in rows]
        for row, vector in zip(rows, vectors, strict=True):
            if vector.size != dimensions:
                raise FormatError(f"{files[row]} holds {vector.size} numbers, but {files[0]} {dimensions}.")
        return np.stack(vectors)

    return Features([file.stem for file in files], dimensions, read)


def _open_bigfile(folder: Path) -> Features:
    shape, data = read_text(folder / "shape.txt").split(), folder / "feature.bin"
    if len(shape) != 2 or not all(number.isdecimal() for number in shape):
        raise FormatError(f"{folder / 'shape.txt'} must hold two numbers: rows and dimensions.")
    count, dimensions = map(int, shape)
    size = data.stat().st_size if data.exists() else 0
    if size != 4 * count * dimensions:
        raise FormatError(
            f"{data} has {size:,} bytes, but {count:,} x {dimensions} float32 values take "
            f"{4 * count * dimensions:,}. It may not have been copied whole."
        )
    ids = _read_ids(folder / "id.txt", count)
    return Features(ids, dimensions, _reader(data, 0, np.dtype("<f4"), dimensions), _read_owners(folder))


def _open_matrix(file: Path, ids_file: Path) -> Features:
    matrix = _load(file)
    if matrix.ndim != 2 or not matrix.flags.c_contiguous:
        raise FormatError(f"{file} must hold a matrix in C order with a row for each id, not {matrix.shape}.")
    if not ids_file.exists():
        raise FormatError(f"There is no {ids_file}. Name the file that lists the rows' ids with --ids.")
    count, dimensions = matrix.shape
    return Features(
        _read_ids(ids_file, count), dimensions, _reader(file, matrix.offset, matrix.dtype, dimensions)
    )


def _load(file: Path) -> Any:
    try:
        array = np.lib.format.open_memmap(file, mode="r")
    except (OSError, ValueError, EOFError) as error:
        raise FormatError(f"Cannot read {file} as a NumPy array: {error}") from error
    if array.dtype.kind != "f":
        raise FormatError(f"{file} holds {array.dtype} values, and vectors must be floats.")
    return array


def _read_ids(file: Path, count: int) -> list[str]:
    ids = read_text(file).split()
    if len(ids) != count:
        raise FormatError(f"{file} lists {len(ids):,} ids for {count:,} vectors.")
    if odd := next(
        (name for name in ids if not re.fullmatch(r"[^\"',;]+", name) or not name.isprintable()), None
    ):
        raise FormatError(f"{file} holds {odd!r}. Write bare ids, separated by spaces or newlines.")
    if odd := next(filter(is_ruined, ids), None):
        raise FormatError(f"{file}: {spoilt(odd)}")
    return ids


def _read_owners(folder: Path) -> dict[str, str]:
    """Scan `video2frames.txt`, a Python dict literal, without evaluating it."""
    file = folder / "video2frames.txt"
    owners, owner = {}, ""
    for match in _QUOTED.finditer(read_text(file) if file.exists() else ""):
        name, is_key = match.groups()
        if is_key:
            owner = name
        elif not (owner.startswith("shot") and name.startswith(f"{owner}_")):
            owners[name] = owner
    return owners


def _reader(file: Path, offset: int, dtype: np.dtype[Any], dimensions: int) -> Callable[[Indices], Floats]:
    """Plain reads, since a memory map would make the whole file count as this process's memory."""

    def read(rows: Indices) -> Floats:
        values = np.empty((len(rows), dimensions), dtype)
        starts = np.flatnonzero(np.diff(rows, prepend=-2) != 1).tolist()
        with file.open("rb") as stream:
            for start, end in zip(starts, [*starts[1:], len(rows)], strict=True):
                stream.seek(offset + int(rows[start]) * values[0].nbytes)
                stream.readinto(values[start:end].data)
        return values.astype(np.float32, copy=False)

    return read
