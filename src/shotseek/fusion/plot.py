"""Draw a forward selection as SVG."""

from collections.abc import Iterator

from shotseek import svg
from shotseek.files import PathLike
from shotseek.fusion.tuning import Tuning

# In pixels.
_MARGIN, _TOP, _ROW, _PLOT_WIDTH, _CHARACTER = 24, 76, 28, 420, 7.5
_HELD_OUT = "#c25400"


def plot_selection(tuning: Tuning, path: PathLike) -> None:
    """Draw a row for each source: its score alone and, in the order chosen, that of the fusion so far."""
    left_out = sorted(tuning.alone.keys() - tuning.weights, key=lambda name: (-tuning.alone[name], name))
    labels = {name: f"{weight:g} \N{MULTIPLICATION SIGN} {name}" for name, weight in tuning.weights.items()}
    labels |= {name: f"{name} (left out)" for name in left_out}
    left = 2 * _MARGIN + round(_CHARACTER * max(map(len, labels.values())))
    bottom = _TOP + _ROW * len(labels)
    width, height = left + _PLOT_WIDTH + 3 * _MARGIN, bottom + 2 * _MARGIN
    elements = [
        svg.text(_MARGIN, _MARGIN, "Mean xinfAP in forward selection", svg.INK),
        *_legend(tuning),
        *_chart(tuning, labels, left, bottom),
    ]
    svg.write_svg(path, width, height, elements)


def _legend(tuning: Tuning) -> Iterator[str]:
    x, y = _MARGIN, 2 * _MARGIN
    yield svg.dot(x + 4, y, svg.MUTED, "white") + svg.text(x + 14, y, "alone", svg.MUTED)
    yield svg.dot(x + 74, y, svg.BLUE, svg.BLUE) + svg.text(x + 84, y, "fused with those above", svg.BLUE)
    if tuning.cross_validated is not None:
        label = f"cross-validated {tuning.cross_validated:.4f}"
        yield svg.line(x + 250, y - 7, x + 250, y + 7, _HELD_OUT) + svg.text(x + 258, y, label, _HELD_OUT)


def _chart(tuning: Tuning, labels: dict[str, str], left: int, bottom: int) -> Iterator[str]:
    held_out = [] if tuning.cross_validated is None else [tuning.cross_validated]
    ticks = svg.round_ticks([*tuning.alone.values(), tuning.score, *held_out])

    def x_of(score: float) -> float:
        return left + _PLOT_WIDTH * (score - ticks[0]) / (ticks[-1] - ticks[0])

    y_of = {name: _TOP + _ROW * (row + 0.5) for row, name in enumerate(labels)}
    for tick in ticks:
        yield svg.line(x_of(tick), _TOP, x_of(tick), bottom, svg.GRID)
        yield svg.text(x_of(tick), bottom + 14, f"{tick:g}", svg.MUTED, "middle")
    for score in held_out:
        yield svg.line(x_of(score), _TOP, x_of(score), bottom, _HELD_OUT)
    for name, label in labels.items():
        yield svg.text(
            left - _MARGIN, y_of[name], label, svg.INK if name in tuning.weights else svg.MUTED, "end"
        )
        yield svg.dot(x_of(tuning.alone[name]), y_of[name], svg.MUTED, "white")
    points = [(x_of(step.score), y_of[step.source]) for step in tuning.steps]
    for step, before, (x, y) in zip(tuning.steps, [points[0], *points], points, strict=False):
        yield svg.line(*before, x, y, svg.BLUE) + svg.dot(x, y, svg.BLUE, svg.BLUE)
        yield svg.text(left + _PLOT_WIDTH + 14, y, f"{step.score:.4f}", svg.BLUE)
