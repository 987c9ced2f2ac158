"""Find shot boundaries from a tiny sketch of each frame. Distances are mean differences, from 0 to 255."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, repeat

import numpy as np

from shotseek.media.frame import BLANK_CONTRAST, Frame
from shotseek.records import Floats

_LEAST_DISTANCE = 12  # between pictures of different shots
_SAME_THING = 0.85  # a correlation above which only the light has changed
_UNRELATED = 0.2  # a correlation that motion seldom gets down to
_STANDS_OUT = 2  # a cut is this many times the steps around it, which is how motion is told apart
_JITTER = 2  # added to those steps, as small ones vary more
_NEIGHBOURS = 3  # steps on each side
_FLASH_SECONDS = 0.2  # a picture that comes back this soon was never cut away from
_SHORTEST_SHOT_SECONDS = 0.09
_BLEND_ERROR = 0.25  # how far the middle of a dissolve may be from the mean of its ends, over their distance
_BLEND_REACHES = (3, 8)  # frames from that middle to each end, for quick and for slow dissolves
_SETTLE_SECONDS = 0.7  # without blending, before another dissolve can start
_AHEAD = max(_BLEND_REACHES)


def mark_cuts(frames: Iterator[Frame]) -> Iterator[tuple[Frame, bool]]:
    """Yield each frame, a few frames late, with whether it starts a new shot."""
    window = _Window()
    waiting: deque[Frame] = deque()
    last_cut = last_blend = 0.0
    had_picture = False  # in this shot
    for newest in chain(frames, repeat(None, _AHEAD)):
        window.push(newest)
        if newest:
            waiting.append(newest)
        if not window.is_ready:
            continue
        frame = waiting.popleft()
        is_cut = window.is_hard_cut() and frame.time - last_cut >= _SHORTEST_SHOT_SECONDS
        if window.is_dissolve() or (had_picture and window.leaves_blank()):
            is_cut |= frame.time - max(last_cut, last_blend) >= _SETTLE_SECONDS
            last_blend = frame.time
        if is_cut:
            last_cut, had_picture = frame.time, False
        had_picture = had_picture or not window.is_blank(0)
        yield frame, is_cut


class _Window:
    """The sketches around one frame, by offset from it. The first and last frame repeat beyond the ends."""

    def __init__(self) -> None:
        self._sketches: deque[Floats] = deque(maxlen=2 * _AHEAD + 1)
        self._times: deque[float] = deque(maxlen=2 * _AHEAD + 1)
        self._steps: deque[float] = deque(maxlen=2 * _AHEAD + 1)  # each from the sketch before
        self._blank: deque[bool] = deque(maxlen=2 * _AHEAD + 1)

    @property
    def is_ready(self) -> bool:
        return len(self._sketches) > 2 * _AHEAD

    def push(self, frame: Frame | None) -> None:
        sketch, time = (frame.sketch, frame.time) if frame else (self._sketches[-1], self._times[-1])
        for _ in range(1 if self._sketches else _AHEAD + 1):
            self._steps.append(_distance(sketch, self._sketches[-1]) if self._sketches else 0)
            self._sketches.append(sketch)
            self._times.append(time)
            self._blank.append(bool(sketch.max() - sketch.min() < BLANK_CONTRAST))

    def is_blank(self, offset: int) -> bool:
        return self._blank[_AHEAD + offset]

    def leaves_blank(self) -> bool:
        """Whether a picture starts to fade in here."""
        return self.is_blank(-1) and not self.is_blank(0)

    def is_hard_cut(self) -> bool:
        step = self._steps[_AHEAD]
        if step < _LEAST_DISTANCE:
            return False
        correlation = _correlation(self._sketch(-1), self._sketch(0))
        return correlation < _SAME_THING and self._stands_out(step, correlation) and not self._is_flash(step)

    def _stands_out(self, step: float, correlation: float) -> bool:
        before, after = (
            [self._steps[_AHEAD + side * offset] for offset in range(1, _NEIGHBOURS + 1)] for side in (-1, 1)
        )
        *_, second, largest = sorted(before + after)
        if correlation < _UNRELATED and step > largest:
            motion = min(
                max(before), max(after), second
            )  # a cut into or out of fast motion has one calm side
        else:
            motion = second  # the largest may be another cut, and small ones may be repeated frames
        return step >= _STANDS_OUT * (motion + _JITTER)

    def _is_flash(self, step: float) -> bool:
        now = self._times[_AHEAD]
        near = [index - _AHEAD for index, time in enumerate(self._times) if abs(time - now) <= _FLASH_SECONDS]
        across = [(offset, 0) if offset < 0 else (-1, offset) for offset in near if offset not in (-1, 0)]
        pairs = [(self._sketch(before), self._sketch(after)) for before, after in across]
        return any(_distance(a, b) < step / 3 or _correlation(a, b) >= _SAME_THING for a, b in pairs)

    def is_dissolve(self) -> bool:
        """Whether this frame is an even mix of two different pictures, as no moving picture is."""
        for reach in _BLEND_REACHES:
            if self.is_blank(-reach) or self.is_blank(reach):
                continue
            before, after = self._sketch(-reach), self._sketch(reach)
            distance = _distance(before, after)
            if (
                distance >= _LEAST_DISTANCE
                and _distance(self._sketch(0), (before + after) / 2) < _BLEND_ERROR * distance
                and _correlation(before, after) < _SAME_THING
            ):
                return True
        return False

    def _sketch(self, offset: int) -> Floats:
        return self._sketches[_AHEAD + offset]


def _distance(a: Floats, b: Floats) -> float:
    return float(np.abs(a - b).sum()) / a.size


def _correlation(a: Floats, b: Floats) -> float:
    """Return how alike two sketches are whatever their light: 1 for the same thing, 0 if either is flat."""
    a, b = a - a.mean(axis=(0, 1)), b - b.mean(axis=(0, 1))
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + a.size))
