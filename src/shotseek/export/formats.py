"""Write selects in one of the formats, and say which of them it could not take."""

import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from pathlib import Path

from shotseek.english import name_some
from shotseek.errors import MediaError, ShotseekWarning, UsageError, require_extra
from shotseek.export.selects import Select
from shotseek.export.sheet import sheet_files, write_sheet
from shotseek.export.table import write_table
from shotseek.files import replacing
from shotseek.media.clips import cut_clip
from shotseek.media.listing import open_plain_file
from shotseek.media.sampling import EPSILON
from shotseek.records import Progress

FORMATS = {"clips": "", "csv": ".csv", "sheet": ".pdf", "otio": ".otio", "edl": ".edl", "xml": ".xml"}
"""Each format with its usual suffix. Clips go into a folder."""

_BY_SUFFIX = {suffix: name for name, suffix in FORMATS.items()} | dict.fromkeys(
    [".jpg", ".jpeg", ".png"], "sheet"
)
TIMELINES = {"otio": "opentimelineio", "edl": "otio_cmx3600_adapter", "xml": "otio_fcp_adapter"}
"""The formats that need the edit extra, each with its module."""

_NOT_IN_NAMES = re.compile(r"[^\w.+-]")
_LONGEST_STEM = 50  # letters, which leaves a name under 255 bytes


@dataclass(frozen=True)
class ExportReport:
    files: tuple[Path, ...]
    hits: int  # that the files hold
    problems: tuple[str, ...]  # a sentence for each hit that is left out


def format_of(output: Path, format: str | None) -> str:
    """The format, told by the output's name unless given."""
    chosen = format or ("clips" if output.is_dir() else _BY_SUFFIX.get(output.suffix.lower()))
    if chosen not in FORMATS:
        problem = (
            f"There is no format {format!r}" if format else f"The name {output} does not tell the format"
        )
        choices = ", ".join(f"{name} ({suffix or 'a folder'})" for name, suffix in FORMATS.items())
        raise UsageError(f"{problem}. Choose from {choices}.")
    if output.exists() and output.is_dir() != (chosen == "clips"):
        wanted = "a folder for the clips" if chosen == "clips" else "a file for the output"
        raise UsageError(f"{output} is {'a folder' if output.is_dir() else 'a file'}. Name {wanted}.")
    if chosen in TIMELINES:
        require_extra("edit", "opentimelineio", TIMELINES[chosen])
    return chosen


def replaced_files(selects: Sequence[Select], output: Path, format: str) -> list[Path]:
    """The files that an export writes, and that could take the place of footage."""
    if format == "clips":  # a still's copy can only replace an earlier copy, whose content is indexed too
        return [_clip_file(select, output, len(selects)) for select in selects if not select.is_still]
    return sheet_files(len(selects), output) if format == "sheet" else [output]


def write_selects(
    selects: Sequence[Select], output: Path, format: str, rate: Fraction | None, progress: Progress
) -> ExportReport:
    if not selects:
        raise UsageError("There are no hits to export.")
    advance = partial(progress, "Exporting", len(selects), 1)
    if format == "csv":
        return ExportReport(tuple(write_table(selects, output)), len(selects), ())
    if format == "sheet":
        return ExportReport(tuple(write_sheet(selects, output, advance)), len(selects), ())

    files: list[Path] = []
    kept: list[Select] = []
    problems = []
    for select in selects:
        try:
            _require_footage(select)
            if format == "clips":
                files.append(_cut(select, _clip_file(select, output, len(selects))))
            kept.append(select)
        except MediaError as error:
            problems.append(f"{select.shot_id} is left out. {error}")
        advance()
    if not kept:
        raise MediaError(f"No hit could be exported. {problems[0]}")
    if format != "clips":
        files = _timeline_writer(format)(kept, output, rate)
        if away := dict.fromkeys(select.name for select in kept if not select.video.is_online):
            message = f"These files are not there now, and will need their drive: {name_some(away, 3)}."
            warnings.warn(message, ShotseekWarning, stacklevel=3)
    return ExportReport(tuple(files), len(kept), tuple(problems))


def _timeline_writer(format: str) -> Callable[[Sequence[Select], Path, Fraction | None], list[Path]]:
    from shotseek.export import timeline

    return {"otio": timeline.write_otio, "edl": timeline.write_edl, "xml": timeline.write_xml}[format]


def _require_footage(select: Select) -> None:
    if not select.video.has_file or select.start is None:
        raise MediaError("It was imported without a file or times. A CSV or a contact sheet can list it.")
    select.require_unchanged()


def _clip_file(select: Select, folder: Path, total: int) -> Path:
    """The name sorts by rank and tells the source, as in 01_C0001_14.09.42.00.mp4."""
    stem = f"{select.rank:0{len(str(total))}}_{_NOT_IN_NAMES.sub('_', select.video.id)[:_LONGEST_STEM]}"
    if select.is_still:
        return folder / f"{stem}{select.path.suffix}"
    timecode, _ = select.timecodes() or (f"{select.start or 0:.2f}", None)
    return folder / f"{stem}_{re.sub('[:;]', '.', timecode)}.mp4"


def _cut(select: Select, file: Path) -> Path:
    if not select.video.is_online:
        raise MediaError(f"{select.path} is not there. Connect its drive, or `shotseek index` its new place.")
    if select.is_still:
        with open_plain_file(select.path) as still, replacing(file) as copy:
            copy.write(still.read())
        return file
    start, end = select.start or 0, select.end or 0
    timecode, _ = select.timecodes() or (None, None)
    cut_clip(select.path, start, max(end, start + EPSILON), file, timecode=select.info.timecode and timecode)
    return file
