"""Draw a training's loss and validation score as SVG."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np

from shotseek import svg

_LEFT, _WIDTH, _HEIGHT, _GAP = 72, 520, 180, 48  # in pixels
_MAX_POINTS = 200  # more steps than this are averaged


def plot_training(
    losses: Sequence[float], scores: Mapping[int, float], best_step: int, measure: str, path: Path
) -> None:
    steps = len(losses)
    parts = np.array_split(np.arange(steps), min(steps, _MAX_POINTS))
    means = {int(part[-1]) + 1: float(np.take(losses, part).mean()) for part in parts}
    width, height = _LEFT + _WIDTH + _GAP, 2 * _HEIGHT + 3 * _GAP
    elements = [
        *_panel("Training loss", means, steps, _GAP, None),
        *_panel(f"Validation {measure}, with the best marked", scores, steps, 2 * _GAP + _HEIGHT, best_step),
        svg.text(_LEFT, height - _GAP + 18, "0", svg.MUTED),
        svg.text(_LEFT + _WIDTH, height - _GAP + 18, f"step {steps:,}", svg.MUTED, "end"),
    ]
    svg.write_svg(path, width, height, elements)


def _panel(
    title: str, values: Mapping[int, float], steps: int, top: int, marked: int | None
) -> Iterator[str]:
    ticks = svg.round_ticks(list(values.values()))

    def y_of(value: float) -> float:
        return top + _HEIGHT * (ticks[-1] - value) / (ticks[-1] - ticks[0])

    yield svg.text(_LEFT, top - 16, title, svg.INK)
    for tick in ticks:
        yield svg.line(_LEFT, y_of(tick), _LEFT + _WIDTH, y_of(tick), svg.GRID)
        yield svg.text(_LEFT - 8, y_of(tick), f"{tick:g}", svg.MUTED, "end")
    points = {step: (_LEFT + _WIDTH * step / steps, y_of(value)) for step, value in values.items()}
    for start, end in pairwise(points.values()):
        yield svg.line(*start, *end, svg.BLUE)
    if marked is not None:
        yield svg.dot(*points[marked], svg.BLUE, svg.BLUE)
