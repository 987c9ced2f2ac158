"""The few shapes of which the plots are made. Sizes are in pixels."""

import math
from collections.abc import Iterable, Sequence
from html import escape

from shotseek.files import PathLike, write_text

INK, MUTED, GRID, BLUE = "#222222", "#777777", "#e5e5e5", "#1f66b3"


def write_svg(path: PathLike, width: int, height: int, elements: Iterable[str]) -> None:
    frame = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
    ]
    write_text(path, "\n".join([*frame, *elements, "</svg>\n"]))


def round_ticks(scores: Sequence[float]) -> list[float]:
    """Return a few round numbers, evenly spaced, from below the scores to above them."""
    rough = max(max(scores) - min(scores), 0.004) / 5
    power = 10 ** math.floor(math.log10(rough))
    gap = next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple >= rough)
    return [gap * tick for tick in range(math.floor(min(scores) / gap), math.floor(max(scores) / gap) + 2)]


def text(x: float, y: float, text: str, colour: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" fill="{colour}" text-anchor="{anchor}">{escape(text)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" stroke="{colour}"/>'


def dot(x: float, y: float, stroke: str, fill: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" stroke="{stroke}" fill="{fill}"/>'
