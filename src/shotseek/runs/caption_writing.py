"""Lay captions out as JSON Lines, CSV, subtitles or a TRECVID video-to-text run."""

import html
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal, get_args

from shotseek.english import name_some
from shotseek.errors import FormatError, UsageError
from shotseek.records import Unit
from shotseek.runs.captions import Caption
from shotseek.runs.submission import is_word
from shotseek.runs.tables import table_text

CaptionFormat = Literal["jsonl", "csv", "webvtt", "srt", "trecvid"]
Columns = Literal["id,confidence,caption", "id,caption,confidence", "confidence,id,caption", "id,caption"]

HEADER_LINE = re.compile(r"[A-Za-z][\w-]*\s*=")

_SUFFIXES: dict[str, CaptionFormat] = {
    ".jsonl": "jsonl",
    ".csv": "csv",
    ".vtt": "webvtt",
    ".srt": "srt",
    ".txt": "trecvid",
}
_SRT_MARKUP = re.compile(r"[<{\\]|--(?=>)")
_WORD_JOINER = "\u2060"


@dataclass(frozen=True)
class RunHeader:
    """How a TRECVID run begins, in lines such as `runType=...`, and the order of its columns."""

    lines: Sequence[str] = ()
    columns: Columns = "id,confidence,caption"

    def __post_init__(self) -> None:
        for line in self.lines:
            if not HEADER_LINE.match(line) or not line.isprintable():
                raise UsageError(f"A header line must be one line like NAME=VALUE, not {line!r}.")
        if self.columns not in get_args(Columns):
            raise UsageError(f"The columns must be {' or '.join(get_args(Columns))}, not {self.columns!r}.")


@dataclass(frozen=True)
class CaptionFile:
    """A file to write, with the id of each video that belongs in it."""

    path: Path
    format: CaptionFormat
    videos: Mapping[Path, str]
    by: Unit
    header: RunHeader | None

    def __post_init__(self) -> None:
        """Refuse what can be seen to fail before any video is captioned."""
        if self.format not in get_args(CaptionFormat):
            raise UsageError(f"There is no format {self.format!r}. Choose from {_choices()}.")
        if not isinstance(self.header, RunHeader | None):
            raise UsageError(f'The header must be like RunHeader(["runType=V"]), not {self.header!r}.')
        if self.header and self.format != "trecvid":
            raise UsageError(f"Only a TRECVID run has a header and columns, and {self.path} is not one.")
        if self.format in ("webvtt", "srt") and len(self.videos) > 1:
            raise UsageError(f"Subtitles hold one video, not {len(self.videos):,}. Name one, or write CSV.")
        if self.format == "trecvid":
            if self.by == "shot":
                raise UsageError("A TRECVID run has one sentence a video. Caption by video, or write CSV.")
            if unfit := [repr(id) for id in self.videos.values() if not is_word(id) or HEADER_LINE.match(id)]:
                raise UsageError(f"A run cannot hold the ids {name_some(unfit)}. Give others in a manifest.")

    def text(self, rows: Sequence[Caption]) -> str:
        match self.format:
            case "jsonl":
                lines = (json.dumps(vars(row), default=str, ensure_ascii=False) for row in rows)
                text = "".join(f"{line}\n" for line in lines)
            case "csv":
                text = table_text(
                    [field.name for field in fields(Caption)], (vars(row).values() for row in rows)
                )
            case "webvtt" | "srt":
                text = "".join(self._subtitles(rows))
            case "trecvid":
                text = "".join(f"{line}\n" for line in self._run(rows))
        return text.encode(errors="backslashreplace").decode()  # a file's name need not be UTF-8

    def _subtitles(self, rows: Sequence[Caption]) -> Iterator[str]:
        self._require_every_video(rows)
        is_srt = self.format == "srt"
        if not is_srt:
            yield "WEBVTT\n\n"
        for number, row in enumerate(filter(_has_text, rows), start=1):
            if row.start is None or row.end is None:
                raise FormatError(f"{self.path} is not written, as {row.path} has no times. Write CSV.")
            times = f"{_timestamp(row.start)} --> {_timestamp(max(row.end, row.start + 0.001))}"
            text = " ".join(row.caption.split())
            if is_srt:  # which has no escapes, so an invisible character breaks up what looks like markup
                text = _SRT_MARKUP.sub(rf"\g<0>{_WORD_JOINER}", text)
                yield f"{number}\n{times.replace('.', ',')}\n{text}\n\n"
            else:
                yield f"{times}\n{html.escape(text, quote=False)}\n\n"

    def _run(self, rows: Sequence[Caption]) -> Iterator[str]:
        self._require_every_video(rows)
        header = self.header or RunHeader()
        yield from header.lines
        for row in sorted(rows, key=lambda row: _in_number_order(row.video_id)):
            cells = {"id": row.video_id, "confidence": f"{row.confidence:.4f}", "caption": row.caption}
            yield " ".join(word for column in header.columns.split(",") for word in cells[column].split())

    def _require_every_video(self, rows: Sequence[Caption]) -> None:
        captioned = {row.video_id for row in rows if _has_text(row)}
        if missing := [video for video in self.videos.values() if video not in captioned]:
            raise FormatError(
                f"{self.path} is not written, as there is no caption for {name_some(missing)}. "
                "Mend what failed and run again: finished files are kept."
            )


def format_of(path: Path) -> CaptionFormat:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in _SUFFIXES:
        raise UsageError(f"The name {path} does not tell the format. Rename it, or choose from {_choices()}.")
    return _SUFFIXES[suffix]


def _choices() -> str:
    return ", ".join(f"{format} ({suffix})" for suffix, format in _SUFFIXES.items())


def _has_text(row: Caption) -> bool:
    return row.status != "failed" and bool(row.caption.strip())


def _in_number_order(video_id: str) -> tuple[int, str]:
    return int(video_id) if video_id.isdecimal() else -1, video_id


def _timestamp(seconds: float) -> str:
    minutes, milliseconds = divmod(round(max(seconds, 0) * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
