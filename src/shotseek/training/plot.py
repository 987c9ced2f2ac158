"""Draw a training's loss and validation score as SVG."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from shotseek.files import write_text
from shotseek.fusion.plot import _dot, _line, _text, _ticks

_LEFT, _WIDTH, _HEIGHT, _GAP = 72, 520, 180, 48  # in pixels
_INK, _MUTED, _GRID, _CURVE = "#222222", "#777777", "#e5e5e5", "#1f66b3"
_MAX_POINTS = 200  # more steps than this are averaged


def plot_training(
    losses: Sequence[float], scores: Mapping[int, float], best_step: int, measure: str, path: Path
) -> None:
    steps = len(losses)
    parts = np.array_split(np.arange(steps), min(steps, _MAX_POINTS))
    means = {int(part[-1]) + 1: float(np.take(losses, part).mean()) for part in parts}
    width, height = _LEFT + _WIDTH + _GAP, 2 * _HEIGHT + 3 * _GAP
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        *_panel("Training loss", means, steps, _GAP, None),
        *_panel(f"Validation {measure}, with the best marked", scores, steps, 2 * _GAP + _HEIGHT, best_step),
        _text(_LEFT, height - _GAP + 18, "0", _MUTED),
        _text(_LEFT + _WIDTH, height - _GAP + 18, f"step {steps:,}", _MUTED, "end"),
        "</svg>\n",
    ]
    write_text(path, "\n".join(elements))


def _panel(
    title: str, values: Mapping[int, float], steps: int, top: int, marked: int | None
) -> Iterator[str]:
    ticks = _ticks(list(values.values()))

    def y_of(value: float) -> float:
        return top + _HEIGHT * (ticks[-1] - value) / (ticks[-1] - ticks[0])

    yield _text(_LEFT, top - 16, title, _INK)
    for tick in ticks:
        yield _line(_LEFT, y_of(tick), _LEFT + _WIDTH, y_of(tick), _GRID)
        yield _text(_LEFT - 8, y_of(tick), f"{tick:g}", _MUTED, "end")
    points = {step: (_LEFT + _WIDTH * step / steps, y_of(value)) for step, value in values.items()}
    for start, end in pairwise(points.values()):
        yield _line(*start, *end, _CURVE)
    if marked is not None:
        yield _dot(*points[marked], _CURVE, _CURVE)
