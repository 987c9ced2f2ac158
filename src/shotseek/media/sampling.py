"""Choose the frames of one shot as they go by, holding only a few, whether or not its end is known yet."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shotseek.media.frame import Frame
from shotseek.records import Sampling

EPSILON = 1e-3  # seconds; master shot files round their times

_LONGEST_PART = 1.5  # of `Sampling.seconds`; the last part of a shot takes what is left
_HELD_PIXELS = 2**25  # for each part: eight frames up to 1440p, four at 4K, two at 8K
_CHANGE = 20  # of 255 in any one cell: well above noise and key frame flicker, below most objects
_PAST_BLANK = 1 / 16  # of a shot; the very next frame would be the darkest of a fade


class Pick(NamedTuple):
    """A chosen frame, its time within the shot, and the start of the stretch for which it stands."""

    frame: Frame
    time: float
    start: float


class EveryNth:
    """Every n-th frame of the video, or the first of a shot that holds none of those."""

    def __init__(self, every: int, start: float) -> None:
        self._every = every
        self._start = start
        self._first: Frame | None = None
        self._picked = False

    def add(self, frame: Frame) -> Iterator[Pick]:
        self._first = self._first or frame
        if frame.number % self._every == 0:
            time = max(frame.time, self._start)
            yield Pick(frame, time, time if self._picked else self._start)
            self._picked = True

    def finish(self, end: float) -> Iterator[Pick]:
        if self._first and not self._picked:
            yield Pick(self._first, min(max(self._first.time, self._start), end), self._start)

    def next_time(self, end: float) -> float:
        return -math.inf


class MiddleOfParts:
    """The frame that shows in the middle of each part of a shot, unless it is blank or nothing has changed.

    Where the last part has its middle depends on where the shot ends. So middles are rounded to a grid, and
    only the frames that show at its points are held. The grid is finer for a short shot, in steps of two, so
    that the frames held so far serve for any later end. The same frames result if the end is known at once.
    """

    def __init__(self, seconds: float, start: float) -> None:
        self._seconds = seconds
        self._start = start
        self._points = 8  # of the grid, in a whole part
        self._step = 0.0
        self._part = 0  # the first that is still open
        self._held: list[Frame] = []
        self._last: Frame | None = None  # picked
        self._blank: Pick | None = None  # for a shot with nothing better

    def add(self, frame: Frame) -> Iterator[Pick]:
        while self._points > 2 and self._points * frame.raw.width * frame.raw.height > _HELD_PIXELS:
            self._points //= 2
        self._held.append(frame)
        self._thin(frame.time)
        yield from self._close_parts(self._last_part(frame.time), frame.time)

    def finish(self, end: float) -> Iterator[Pick]:
        yield from self._close_parts(self._last_part(end) + 1, end)
        if self._last is None and self._blank:
            yield self._blank

    def next_time(self, end: float) -> float:
        """Return the next time whose frame is needed, if the shot ends at `end`; infinity for none."""
        if not self._held:
            return self._middle(0, end)
        now, last = self._held[-1].time, self._last_part(end)
        part = min(int((now - self._start) / self._seconds), last)
        middle = self._middle(part, end)
        if now <= middle or self._showing(middle).is_blank:
            return middle
        return self._middle(part + 1, end) if part < last else math.inf

    def _last_part(self, end: float) -> int:
        return max(math.ceil((end - self._start - EPSILON) / self._seconds - _LONGEST_PART), 0)

    def _span(self, part: int, end: float) -> tuple[float, float]:
        start = self._start + part * self._seconds
        return start, end if part == self._last_part(end) else start + self._seconds

    def _grid_step(self, end: float) -> float:
        halvings = math.floor(math.log2(_LONGEST_PART * self._seconds / max(end - self._start, EPSILON)))
        return math.ldexp(self._seconds / self._points, -max(halvings, 0))

    def _middle(self, part: int, end: float) -> float:
        step = self._grid_step(end)
        return self._start + round((sum(self._span(part, end)) / 2 - self._start) / step) * step + EPSILON

    def _showing(self, time: float) -> Frame:
        return next((frame for frame in reversed(self._held) if frame.time <= time), self._held[0])

    def _thin(self, now: float) -> None:
        """Let go of the frames that were replaced before a grid point came."""
        step = self._grid_step(now)
        first = max(len(self._held) - 2, 0) if step == self._step else 0
        frames = self._held[first:]
        points = [math.ceil((frame.time - self._start - EPSILON) / step) for frame in frames] + [math.inf]
        self._held[first:] = [
            frame for index, frame in enumerate(frames) if points[index] < points[index + 1]
        ]
        self._step = step

    def _close_parts(self, stop: int, end: float) -> Iterator[Pick]:
        for part in range(self._part, stop):
            start, part_end = self._span(part, end)
            middle = self._middle(part, end)
            others = [frame for frame in self._held if start <= frame.time < part_end]
            choices = [self._showing(middle), *sorted(others, key=lambda frame: abs(frame.time - middle))]
            frame = next((frame for frame in choices if not frame.is_blank), choices[0])
            pick = Pick(frame, min(max(frame.time, start), part_end), start)
            if frame.is_blank:
                self._blank = self._blank or pick
            elif self._last is None or _differ(frame, self._last):
                self._last = frame
                yield pick
            del self._held[: self._held.index(self._showing(part_end))]
            self._part = part + 1


class AtPositions:
    """The frame that shows at each of some shares of a shot whose end is known.

    A blank frame gives way to a later one, or else to an earlier one. While nothing changes the last pick
    is repeated, which lets a costly model look at it once.
    """

    def __init__(self, positions: Sequence[float], start: float, end: float) -> None:
        self._start = start
        self._times = [start + position * (end - start) + EPSILON for position in positions]
        self._delay = max((end - start) * _PAST_BLANK, EPSILON)
        self._showing: Frame | None = None
        self._fallback: Frame | None = None  # the first that is not blank, and later the last picked
        self._last: Pick | None = None

    def add(self, frame: Frame) -> Iterator[Pick]:
        showing = self._showing or frame
        while self._times and self._times[0] < frame.time:
            if showing.is_blank:
                self._times = [max(time, self._times[0] + self._delay) for time in self._times]
            else:
                del self._times[0]
                yield self._pick(showing)
        self._showing = frame
        if self._fallback is None and not frame.is_blank:
            self._fallback = frame

    def finish(self, end: float) -> Iterator[Pick]:
        if showing := self._showing:
            for _ in self._times:
                yield self._pick((self._fallback or showing) if showing.is_blank else showing)

    def next_time(self, end: float) -> float:
        if not self._times:
            return math.inf
        return min(self._times[0], end) if self._fallback else self._start

    def _pick(self, frame: Frame) -> Pick:
        if self._last is None or _differ(frame, self._last.frame):
            self._fallback = frame
            self._last = Pick(frame, max(frame.time, self._start), self._start)
        return self._last


def _differ(frame: Frame, other: Frame) -> bool:
    return bool(np.abs(frame.cells - other.cells).max() >= _CHANGE)


Sampler = EveryNth | MiddleOfParts | AtPositions


def make_sampler(sampling: Sampling, start: float, end: float) -> Sampler:
    """Return a sampler for a shot. Give it at least one frame, then finish it.

    Only positions need the `end` beforehand.
    """
    if sampling.positions:
        return AtPositions(sampling.positions, start, end)
    return EveryNth(sampling.every, start) if sampling.every else MiddleOfParts(sampling.seconds, start)
