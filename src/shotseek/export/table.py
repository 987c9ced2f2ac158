"""Selects as CSV, for a spreadsheet."""

from collections.abc import Sequence
from pathlib import Path

from shotseek.export.selects import Select
from shotseek.files import write_text
from shotseek.runs.tables import table_text


def write_table(selects: Sequence[Select], output: Path) -> list[Path]:
    rows = list(map(_row, selects))
    text = table_text(list(rows[0]), (row.values() for row in rows))
    text = text.encode(errors="backslashreplace").decode()  # a file's name need not be UTF-8
    write_text(output, text if text.isascii() else f"\ufeff{text}")  # Excel reads UTF-8 only with the mark
    return [output]


def _row(select: Select) -> dict[str, object]:
    timebase = select.timebase
    timecode_in, timecode_out = select.timecodes() or (None, None)
    frames = select.frames(timebase) if timebase else None
    return {
        "rank": select.rank,
        "shot_id": select.shot_id,
        "video_id": select.video.id,
        "path": select.path if select.video.has_file else None,
        "start": select.start,
        "end": select.end,
        "timecode_in": timecode_in,
        "timecode_out": timecode_out,
        "frame_rate": timebase and round(float(timebase.rate), 3),
        "first_frame": frames and frames.start,
        "frames": frames and len(frames),
        "time": select.time,
        "score": None if select.score is None else round(select.score, 4),
        "text": select.text,
        "recorded": select.info.recorded,
    }
