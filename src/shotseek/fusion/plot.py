"""Draw a forward selection as SVG."""

import math
from collections.abc import Iterator
from html import escape

from shotseek.files import PathLike, write_text
from shotseek.fusion.tuning import Tuning

# In pixels.
_MARGIN, _TOP, _ROW, _PLOT_WIDTH, _CHARACTER = 24, 76, 28, 420, 7.5
_INK, _MUTED, _GRID, _FUSED, _HELD_OUT = "#222222", "#777777", "#e5e5e5", "#1f66b3", "#c25400"


def plot_selection(tuning: Tuning, path: PathLike) -> None:
    """Draw a row for each source: its score alone and, in the order chosen, that of the fusion so far."""
    left_out = sorted(tuning.alone.keys() - tuning.weights, key=lambda name: (-tuning.alone[name], name))
    labels = {name: f"{weight:g} \N{MULTIPLICATION SIGN} {name}" for name, weight in tuning.weights.items()}
    labels |= {name: f"{name} (left out)" for name in left_out}
    left = 2 * _MARGIN + round(_CHARACTER * max(map(len, labels.values())))
    bottom = _TOP + _ROW * len(labels)
    width, height = left + _PLOT_WIDTH + 3 * _MARGIN, bottom + 2 * _MARGIN
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        _text(_MARGIN, _MARGIN, "Mean xinfAP in forward selection", _INK),
        *_legend(tuning),
        *_chart(tuning, labels, left, bottom),
        "</svg>\n",
    ]
    write_text(path, "\n".join(elements))


def _legend(tuning: Tuning) -> Iterator[str]:
    x, y = _MARGIN, 2 * _MARGIN
    yield _dot(x + 4, y, _MUTED, "white") + _text(x + 14, y, "alone", _MUTED)
    yield _dot(x + 74, y, _FUSED, _FUSED) + _text(x + 84, y, "fused with those above", _FUSED)
    if tuning.cross_validated is not None:
        label = f"cross-validated {tuning.cross_validated:.4f}"
        yield _line(x + 250, y - 7, x + 250, y + 7, _HELD_OUT) + _text(x + 258, y, label, _HELD_OUT)


def _chart(tuning: Tuning, labels: dict[str, str], left: int, bottom: int) -> Iterator[str]:
    held_out = [] if tuning.cross_validated is None else [tuning.cross_validated]
    ticks = _ticks([*tuning.alone.values(), tuning.score, *held_out])

    def x_of(score: float) -> float:
        return left + _PLOT_WIDTH * (score - ticks[0]) / (ticks[-1] - ticks[0])

    y_of = {name: _TOP + _ROW * (row + 0.5) for row, name in enumerate(labels)}
    for tick in ticks:
        yield _line(x_of(tick), _TOP, x_of(tick), bottom, _GRID)
        yield _text(x_of(tick), bottom + 14, f"{tick:g}", _MUTED, "middle")
    for score in held_out:
        yield _line(x_of(score), _TOP, x_of(score), bottom, _HELD_OUT)
    for name, label in labels.items():
        yield _text(left - _MARGIN, y_of[name], label, _INK if name in tuning.weights else _MUTED, "end")
        yield _dot(x_of(tuning.alone[name]), y_of[name], _MUTED, "white")
    points = [(x_of(step.score), y_of[step.source]) for step in tuning.steps]
    for step, before, (x, y) in zip(tuning.steps, [points[0], *points], points, strict=False):
        yield _line(*before, x, y, _FUSED) + _dot(x, y, _FUSED, _FUSED)
        yield _text(left + _PLOT_WIDTH + 14, y, f"{step.score:.4f}", _FUSED)


def _ticks(scores: list[float]) -> list[float]:
    """Return a few round numbers, evenly spaced, from below the scores to above them."""
    rough = max(max(scores) - min(scores), 0.004) / 5
    power = 10 ** math.floor(math.log10(rough))
    gap = next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple >= rough)
    return [gap * tick for tick in range(math.floor(min(scores) / gap), math.floor(max(scores) / gap) + 2)]


def _text(x: float, y: float, text: str, colour: str, anchor: str = "start") -> str:
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" fill="{colour}" text-anchor="{anchor}">{escape(text)}</text>'


def _line(x1: float, y1: float, x2: float, y2: float, colour: str) -> str:
    return f'<line x1="{x1:.1f}" y1="{y1:.1f}" x2="{x2:.1f}" y2="{y2:.1f}" stroke="{colour}"/>'


def _dot(x: float, y: float, stroke: str, fill: str) -> str:
    return f'<circle cx="{x:.1f}" cy="{y:.1f}" r="4" stroke="{stroke}" fill="{fill}"/>'
