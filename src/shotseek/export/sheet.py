"""A contact sheet: each select's best frame, with where to find it."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from shotseek.errors import MediaError
from shotseek.export.selects import Select, one_line
from shotseek.files import replacing
from shotseek.media.pictures import read_image
from shotseek.media.seeking import frames_at
from shotseek.records import View

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont

_WIDTH, _HEIGHT = 384, 216
_GAP, _LINE = 20, 22
_CELL = _WIDTH + _GAP, _HEIGHT + 3 * _LINE + _GAP + 6
_COLUMNS = 4
_ROWS_ON_PAPER, _ROWS_IN_PICTURE = 7, 25
_DOTS_AN_INCH = 198  # which makes a page as wide as A4
_INK, _MUTED, _EMPTY = "#16181d", "#5b616e", "#e8eaee"
_FONTS = ("Arial Unicode.ttf", "arial.ttf", "DejaVuSans.ttf")  # Pillow's own has few letters beyond ASCII
_SAVED_AS = {".pdf": "PDF", ".png": "PNG"}


def sheet_files(count: int, output: Path) -> list[Path]:
    """A PDF has pages. A picture that is full goes on in NAME.2.jpg, and so on."""
    files = 1 if output.suffix.lower() == ".pdf" else math.ceil(count / (_COLUMNS * _ROWS_IN_PICTURE))
    return [output, *(output.with_stem(f"{output.stem}.{number}") for number in range(2, files + 1))]


def write_sheet(selects: Sequence[Select], output: Path, advance: Callable[[], None]) -> list[Path]:
    kind = _SAVED_AS.get(output.suffix.lower(), "JPEG")
    size, font = _COLUMNS * (_ROWS_ON_PAPER if kind == "PDF" else _ROWS_IN_PICTURE), _font()
    pages = (_page(selects[first : first + size], font, advance) for first in range(0, len(selects), size))
    if kind == "PDF":
        with replacing(output) as file:
            for number, page in enumerate(pages):
                page.save(
                    file.name, kind, append=number > 0, resolution=_DOTS_AN_INCH, quality=90, title=None
                )
        return [output]
    files = sheet_files(len(selects), output)
    for path, page in zip(files, pages, strict=True):
        with replacing(path) as file:
            page.save(file, kind, quality=90)
    return files


def _page(selects: Sequence[Select], font: Font, advance: Callable[[], None]) -> Image.Image:
    rows = math.ceil(len(selects) / _COLUMNS)
    page = Image.new("RGB", (_GAP + _COLUMNS * _CELL[0], _GAP + rows * _CELL[1]), "white")
    draw = ImageDraw.Draw(page)
    for place, select in enumerate(selects):
        left, top = _GAP + place % _COLUMNS * _CELL[0], _GAP + place // _COLUMNS * _CELL[1]
        if picture := _picture(select):
            page.paste(ImageOps.pad(picture, (_WIDTH, _HEIGHT), color=_INK), (left, top))
        else:
            draw.rectangle((left, top, left + _WIDTH - 1, top + _HEIGHT - 1), _EMPTY)
            draw.text((left + _WIDTH / 2, top + _HEIGHT / 2), "No picture", _MUTED, font, "mm")
        lines = f"{select.rank}. {select.name}", _when(select), one_line(select.text or "")
        for number, line in enumerate(lines):
            where = left, top + _HEIGHT + 6 + number * _LINE
            draw.text(where, _shortened(line, font), _MUTED if number else _INK, font)
        advance()
    return page


def _picture(select: Select) -> Image.Image | None:
    """The best frame, or the shot's thumbnail while the file is away or changed."""
    if select.video.is_online and select.start is not None and select.end is not None:
        time = (select.start + select.end) / 2 if select.time is None else select.time
        with suppress(MediaError):
            select.require_unchanged()
            return Image.fromarray(frames_at(select.path, [time], View(_WIDTH, _WIDTH, "inside"))[0])
    return Image.fromarray(read_image(select.thumbnail)) if select.thumbnail else None


def _when(select: Select) -> str:
    if select.start is None or select.end is None or select.is_still:
        return one_line(select.shot_id)
    first, last = select.timecodes() or (f"{select.start:.1f}", f"{select.end:.1f}")
    return f"{first} to {last}  ({select.end - select.start:.1f} s)"


def _shortened(line: str, font: Font) -> str:
    shown, kept = line[:_WIDTH], min(len(line), _WIDTH // 4)
    while font.getlength(shown) > _WIDTH:
        kept -= 1
        shown = line[:kept] + "..."
    return shown


def _font() -> Font:
    for name in _FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, 16)
    return ImageFont.load_default(16)
