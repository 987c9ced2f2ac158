"""Find the speech in a track with Silero's voice activity detector, and pack it into Whisper's windows."""

import os
from collections import deque
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from shotseek.records import Floats

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports usage from its import on

RATE = 16_000
_FRAME = 512  # the samples that the detector judges at a time
_CONTEXT = 64  # and those that it sees before them
FRAME_SECONDS = _FRAME / RATE
_BLOCK_FRAMES = 32
_SHORTEST_FRAMES = 3  # less speech than this is no word
_WINDOW_FRAMES = 30 * RATE // _FRAME
_MARGIN_FRAMES = 10  # kept on each side of speech, as the detector misses soft beginnings and endings
_PAUSE_FRAMES = 64  # a pause of up to 2 s stays whole: it may hide a word, and Whisper needs the rhythm
_BEGINS, _GOES_ON = 0.5, 0.35
_FRESH = {name: np.zeros((1, 1, 128), np.float32) for name in "hc"}

_Frame = tuple[Floats, float, float]  # samples, time, and the chance that it is speech


@dataclass(frozen=True)
class Window:
    """At most half a minute of speech with the long pauses taken out. Each frame keeps its true time."""

    frames: Floats = field(repr=False)  # (n, 512)
    times: NDArray[np.float64] = field(repr=False)
    chances: Floats = field(repr=False)

    @property
    def seconds(self) -> float:
        return len(self.frames) * FRAME_SECONDS

    def span(self, start: float, end: float) -> tuple[float, float]:
        """The true times of a word that lies between these seconds of the window.

        An alignment hands each pause to the word after it, so this keeps the longest voiced stretch.
        """
        first = min(int(start / FRAME_SECONDS), len(self.times) - 1)
        inside = slice(first, max(round(end / FRAME_SECONDS), first + 1))
        times, voiced = self.times[inside], self.chances[inside] >= _GOES_ON
        times = times[voiced] if voiced.any() else times[-1:]
        stretches = np.split(times, np.flatnonzero(np.diff(times) > _MARGIN_FRAMES * FRAME_SECONDS) + 1)
        longest = max(reversed(stretches), key=len)
        return float(longest[0]), float(longest[-1]) + FRAME_SECONDS

    def pause(self, least: float, most: float) -> int:
        """The best frame at which to divide, between these shares of the length.

        That is in the longest pause, or failing one, at the quietest moment.
        """
        first, last = int(least * len(self.times)), int(most * len(self.times))
        taken_out = np.diff(self.times, prepend=self.times[0]) - FRAME_SECONDS
        loudness = self.frames.std(axis=1)
        quietness = 1 - self.chances - loudness / max(loudness.max(), 1e-9)
        nearness = 0.8 ** np.abs(np.arange(-_PAUSE_FRAMES // 2, _PAUSE_FRAMES // 2 + 1))
        around = np.convolve(quietness, nearness / nearness.sum(), "same")
        return first + int((around + taken_out)[first:last].argmax())

    def part(self, frames: slice) -> "Window":
        return Window(self.frames[frames], self.times[frames], self.chances[frames])


class Listener:
    """Follows one track. It holds back less than a window, so that none ends in the middle of a word."""

    def __init__(self) -> None:
        self._state = _FRESH
        self._rest = np.zeros(_CONTEXT, np.float32)  # the context, then samples that fill no block yet
        self._time = 0.0  # of the first of those samples
        self._before: deque[_Frame] = deque(maxlen=_PAUSE_FRAMES - _MARGIN_FRAMES)
        self._to_follow = 0  # frames of the margin after speech
        self._kept: list[_Frame] = []

    def hear(self, start: float, samples: Floats) -> list[Window]:
        """Take the track's next samples, and return the windows that are now full."""
        if abs(start - self._time - (len(self._rest) - _CONTEXT) / RATE) > FRAME_SECONDS:
            self._judge(least_frames=1)
            self._state, self._rest, self._time = _FRESH, np.zeros(_CONTEXT, np.float32), start
            self._before.clear()
            self._to_follow = 0
        self._rest = np.concatenate([self._rest, samples])
        self._judge(least_frames=_BLOCK_FRAMES)
        return self._full_windows()

    def flush(self) -> list[Window]:
        """Return what is held back, at the end of the track."""
        self._judge(least_frames=1)
        windows = self._full_windows()
        kept, self._kept = self._kept, []
        if sum(chance >= _BEGINS for *_, chance in kept) >= _SHORTEST_FRAMES:
            windows.append(_window(kept))
        return windows

    def _judge(self, least_frames: int) -> None:
        while (count := min((len(self._rest) - _CONTEXT) // _FRAME, _BLOCK_FRAMES)) >= least_frames:
            frames = sliding_window_view(self._rest, _CONTEXT + _FRAME)[::_FRAME][:count].copy()
            chances, h, c = _detector().run(None, {"input": frames, **self._state})
            # Left to run on through silence or music, the detector goes deaf to the speech that follows.
            self._state = {"h": h, "c": c} if chances.max() >= _GOES_ON else _FRESH
            for frame, chance in zip(frames, chances.ravel().tolist(), strict=True):
                self._consider((frame[_CONTEXT:], self._time, chance))
                self._time += FRAME_SECONDS
            self._rest = self._rest[count * _FRAME :]

    def _full_windows(self) -> list[Window]:
        windows = []
        while len(self._kept) > _WINDOW_FRAMES:
            window = _window(self._kept[:_WINDOW_FRAMES])
            length = window.pause(0.75, 1.0)
            windows.append(window.part(slice(length)))
            del self._kept[:length]
        return windows

    def _consider(self, frame: _Frame) -> None:
        if frame[2] >= (_GOES_ON if self._to_follow else _BEGINS):
            long_pause = not self._kept or len(self._before) == self._before.maxlen
            self._kept += [*list(self._before)[-_MARGIN_FRAMES if long_pause else 0 :], frame]
            self._before.clear()
            self._to_follow = _MARGIN_FRAMES
        elif self._to_follow:
            self._kept.append(frame)
            self._to_follow -= 1
        else:
            self._before.append(frame)


def _window(kept: list[_Frame]) -> Window:
    frames, times, chances = zip(*kept, strict=True)
    return Window(np.stack(frames), np.array(times), np.array(chances, np.float32))


@cache
def _detector() -> Any:
    """The session itself, since faster-whisper's wrapper keeps no state between calls."""
    from faster_whisper.vad import get_vad_model

    return get_vad_model().session
