"""Shot boundaries that are given and not detected: NIST's master shot files, or a library's stored shots."""

import csv
import math
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal, Self

import numpy as np
from defusedxml import ElementTree
from numpy.typing import ArrayLike

from shotseek.errors import FormatError, MediaError
from shotseek.files import read_text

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
    except (ElementTree.ParseError, OSError, ValueError) as error:
        raise FormatError(f"Cannot read {path}: {error}") from error
    aliases = {}
    for video in videos:
        number, stem = video.findtext("id", "").strip(), Path(video.findtext("filename", "").strip()).stem
        if number.isdigit() and stem:
            aliases |= {number: stem, stem: number}
    return aliases


def read_master_shots(path: Path) -> Boundaries:
    """Read V3C's four columns as seconds, or IACC's two as frames. Row n is shot n, so every row is kept."""
    lines = [(number, _split(line)) for number, line in enumerate(read_text(path).split("\n"), start=1)]
    lines = [(number, fields) for number, fields in lines if fields and not fields[0].startswith("#")]
    first = next((index for index, (_, fields) in enumerate(lines) if _is_data(fields)), None)
    if first is None:
        raise FormatError(f"{path} holds no shots. Each row needs a first and a last frame.")
    header = [re.sub(r"[^a-z]", "", name.lower()) for name in lines[first - 1][1]] if first else []
    width = len(lines[first][1])
    if "starttime" in header and "endtime" in header:
        width, columns = len(header), (header.index("starttime"), header.index("endtime"))
    elif width == len(_COLUMNS) and len(header) != width:
        columns = (1, 3)
    elif width == 2:
        columns = (0, 1)
    else:
        raise FormatError(
            f"{path}, line {lines[first][0]}: expected two columns (first and last frame) "
            f"or four named {', '.join(_COLUMNS)}."
        )
    in_frames = width == 2 and "starttime" not in header

    spans: list[tuple[float, float]] = []
    for number, fields in lines[first:]:
        try:
            if len(fields) != width:
                raise ValueError(f"expected {width} columns, found {len(fields)}")
            start, end = (_parse(fields[column], in_frames) for column in columns)
            if end < start:
                raise ValueError(f"the shot ends at {end:g}, before it starts at {start:g}")
            if spans and start < spans[-1][0]:
                raise ValueError("the shot starts before the one above it; rows must be in time order")
        except ValueError as error:
            raise FormatError(f"{path}, line {number}: {error}.") from None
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


def _is_data(fields: list[str]) -> bool:
    """Tell a row from a header. One number is enough, as dropping a damaged row would renumber the rest."""
    return len(fields) > 1 and any(_NUMBER.match(field) for field in fields[:2])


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
