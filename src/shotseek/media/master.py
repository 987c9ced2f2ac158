"""Shot boundaries that are given and not detected: NIST's master shot files, or a library's stored shots."""

import csv
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import dropwhile
from pathlib import Path
from typing import Literal, Self

import numpy as np
from defusedxml import ElementTree
from numpy.typing import ArrayLike

from shotseek.errors import FormatError, MediaError
from shotseek.files import line_error, numbered_lines, read_text

_SUFFIXES = (".tsv", ".msb", ".csv")
_COLUMNS = ("startframe", "starttime", "endframe", "endtime")
_NUMBER = re.compile(r"[-+]?[.,]?\d")


@dataclass(frozen=True)
class Boundaries:
    """The start and end of each shot, in order. Frames count from 0, and a shot includes its last one."""

    spans: tuple[tuple[float, float], ...]
    unit: Literal["seconds", "frames"] = "seconds"

    @classmethod
    def from_seconds(cls, shots: ArrayLike) -> Self:
        """Make boundaries from (n, 2) start and end times, such as `Decoded.shots`."""
        return cls(tuple((start, end) for start, end in np.asarray(shots, dtype=np.float64).tolist()))


def find_master_file(folder: Path, video_id: str, path: Path) -> Path:
    """Return the master shot file in `folder` of the video at `path`."""
    names = [video_id, path.stem, path.name, f"iacc3.{video_id}"]
    names += _other_names(folder, video_id, path)
    for name in dict.fromkeys(names):
        for suffix in _SUFFIXES:
            if (file := folder / f"{name}{suffix}").is_file():
                return file
    raise MediaError(
        f"{folder} has no master shot file for {path.name}. "
        f"Add {video_id}.tsv, .msb or .csv, or index this video with detected shots."
    )


def _other_names(folder: Path, video_id: str, path: Path) -> list[str]:
    """Return what IACC's `collection.xml` calls a video: its number, or its original file name."""
    collection = folder / "collection.xml"
    if not collection.is_file():
        return []
    aliases = _read_collection(collection, collection.stat().st_mtime_ns)
    return [aliases[name] for name in (video_id, path.stem) if name in aliases]


@lru_cache(maxsize=2)
def _read_collection(path: Path, _modified: int) -> dict[str, str]:
    try:
        videos = ElementTree.parse(path).iter("VideoFile")
    except (ElementTree.ParseError, LookupError, OSError, ValueError) as error:
        raise FormatError(f"Cannot read {path}: {error}") from error
    aliases: dict[str, str] = {}
    for video in videos:
        number, stem = video.findtext("id", "").strip(), Path(video.findtext("filename", "").strip()).stem
        if number.isdigit() and stem:
            aliases |= {number: stem, stem: number}
    return aliases


def read_master_shots(path: Path) -> Boundaries:
    """Read V3C's four columns as seconds, or IACC's two as frames. Row n is shot n, so every row is kept."""
    lines = [(number, _split(line)) for number, line in numbered_lines(path, read_text(path))]
    lines = [(number, fields) for number, fields in lines if fields and fields[0].partition(" ")[0] != "#"]
    header_at = next((index for index, (_, fields) in enumerate(lines) if "starttime" in _names(fields)), -1)
    header = _names(lines[header_at][1]) if header_at >= 0 else []
    rows = lines[header_at + 1 :] if header else list(dropwhile(lambda line: not _is_row(line[1]), lines))
    if not rows:
        raise FormatError(f"{path} holds no shots. Each row needs a first and a last frame.")
    for number, fields in lines[: len(lines) - len(rows)]:
        if len(fields) == len(rows[0][1]) and all(map(_NUMBER.match, fields)):
            raise line_error(path, number, "this row stands above the header. Move the header to the top.")
        if not header and len(fields) == len(rows[0][1]) and _has_other_units(fields):
            problem = "these columns are not NIST's. Name those that hold seconds starttime and endtime."
            raise line_error(path, number, problem)
    if not header and len(rows[0][1]) == len(_COLUMNS):
        header = list(_COLUMNS)
    width, in_frames = len(header or rows[0][1]), not header
    if "endtime" not in header and (header or width != 2):
        problem = f"expected two columns (first and last frame) or four ({', '.join(_COLUMNS)})."
        raise line_error(path, rows[0][0], problem)
    columns = (header.index("starttime"), header.index("endtime")) if header else (0, 1)

    spans: list[tuple[float, float]] = []
    for number, fields in rows:
        try:
            if len(fields) != width:
                raise ValueError(f"expected {width} columns, found {len(fields)}")
            start, end = (_parse(fields[column], in_frames) for column in columns)
            if end < start:
                raise ValueError(f"the shot ends at {end:g}, before it starts at {start:g}")
            if spans and start < spans[-1][0]:
                raise ValueError("the shot starts before the one above it; rows must be in time order")
        except ValueError as error:
            raise line_error(path, number, f"{error}.") from None
        spans.append((start, end))
    return Boundaries(tuple(spans), "frames" if in_frames else "seconds")


def _split(line: str) -> list[str]:
    delimiter = next((mark for mark in "\t;," if mark in line), None)
    fields = (
        next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if delimiter else line.split()
    )
    fields = [field.strip() for field in fields]
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _names(fields: list[str]) -> list[str]:
    return [re.sub(r"[^a-z]", "", field.lower()) for field in fields]


def _is_row(fields: list[str]) -> bool:
    """Tell a row from a header. One number is enough, as dropping a damaged row would renumber the rest."""
    return len(fields) > 1 and any(_NUMBER.match(field) for field in fields)


def _has_other_units(fields: list[str]) -> bool:
    """Whether a header says seconds where NIST's layout of its width has frames, or the other way round."""
    wrong = ("sec|time", "frame") * 2 if len(fields) == len(_COLUMNS) else ("sec|time",) * len(fields)
    found = list(map(re.search, wrong, names := _names(fields)))
    return all(found) or (any(found) and bool(re.search("start|begin|from|first|^in", names[0])))  # no title


def _parse(field: str, in_frames: bool) -> float:
    try:
        value = float(field)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf or (in_frames and not value.is_integer()):
        raise ValueError(
            f"{field!r} is not {'a frame number' if in_frames else 'a time in seconds, such as 2.96'}"
        )
    return value
