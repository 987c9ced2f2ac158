"""Find the speech in a track with Silero's voice activity detector, and pack it into Whisper's windows."""

import os
from collections import deque
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotseek.records import Floats

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # ONNX Runtime reports usage from its import on

RATE = 16_000
_FRAME = 512  # the samples that the detector judges at a time
_CONTEXT = 64  # and those that it sees before them
FRAME_SECONDS = _FRAME / RATE
_WINDOW_FRAMES = 30 * RATE // _FRAME
_MARGIN_FRAMES = 10  # kept on each side of speech, as the detector misses soft beginnings and endings
_BEGINS, _GOES_ON = 0.5, 0.35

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
        around = np.convolve(quietness, np.hanning(_MARGIN_FRAMES + 1) / _MARGIN_FRAMES, "same")
        return first + int((around + taken_out)[first:last].argmax())

    def part(self, frames: slice) -> "Window":
        return Window(self.frames[frames], self.times[frames], self.chances[frames])


class Listener:
    """Follows one track. It holds back less than a window, so that none ends in the middle of a word."""

    def __init__(self) -> None:
        self._state = {name: np.zeros((1, 1, 128), np.float32) for name in "hc"}
        self._rest = np.zeros(_CONTEXT, np.float32)  # the context, and samples that fill no frame yet
        self._reached = 0.0
        self._before: deque[_Frame] = deque(maxlen=_MARGIN_FRAMES)
        self._to_follow = 0  # frames of the margin after speech
        self._kept: list[_Frame] = []

    def hear(self, start: float, samples: Floats) -> list[Window]:
        """Take the track's next samples, and return the windows that are now full."""
        if abs(start - self._reached) > FRAME_SECONDS:
            self._rest, self._to_follow = np.zeros(_CONTEXT, np.float32), 0
            self._before.clear()
        self._reached = start + len(samples) / RATE
        start -= (len(self._rest) - _CONTEXT) / RATE
        samples = np.concatenate([self._rest, samples])
        count = (len(samples) - _CONTEXT) // _FRAME
        self._rest = samples[count * _FRAME :].copy()
        if count:
            frames = np.lib.stride_tricks.sliding_window_view(samples, _CONTEXT + _FRAME)[::_FRAME].copy()
            chances, self._state["h"], self._state["c"] = _detector().run(
                None, {"input": frames, **self._state}
            )
            for number, chance in enumerate(chances.ravel().tolist()):
                self._consider((frames[number, _CONTEXT:].copy(), start + number * FRAME_SECONDS, chance))
        windows = []
        while len(self._kept) > _WINDOW_FRAMES:
            window = _window(self._kept[:_WINDOW_FRAMES])
            length = window.pause(0.75, 1.0)
            windows.append(window.part(slice(length)))
            del self._kept[:length]
        return windows

    def flush(self) -> list[Window]:
        """Return what is held back, at the end of the track."""
        kept, self._kept = self._kept, []
        return [_window(kept)] if any(chance >= _BEGINS for *_, chance in kept) else []

    def _consider(self, frame: _Frame) -> None:
        if frame[2] >= (_GOES_ON if self._to_follow else _BEGINS):
            self._kept += [*self._before, frame]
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
    """The session itself, since faster-whisper's wrapper forgets its state between calls."""
    from faster_whisper.vad import get_vad_model

    return get_vad_model().session
