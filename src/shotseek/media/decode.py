"""One pass over a file, giving its shots, the frames that each request wants, and thumbnails."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from shotseek.errors import MediaError
from shotseek.media.cuts import mark_cuts
from shotseek.media.decoder import Decoder, frame_times
from shotseek.media.frame import Frame
from shotseek.media.master import Boundaries
from shotseek.media.pictures import THUMBNAIL, fit, is_still, read_image, to_jpeg
from shotseek.media.sampling import EPSILON, Pick, Sampler, make_sampler
from shotseek.media.source import Heartbeat, Source, open_source
from shotseek.records import FrameRequest, MediaInfo, Pixels, Sampling

Span = tuple[float, float]

_SHORT_SHOT_SECONDS = 0.5  # a shorter one could lie wholly among skipped frames
_OVERRUN_SECONDS = 0.5  # master shots may run this far past the last frame of a whole file
_BETTER_THUMBNAIL = 1.5  # times the contrast, as when the first sample was still fading in


@dataclass(frozen=True)
class Sample:
    """One frame for one request. It stands for the time from `start` to the next one's, or the shot's end."""

    request: int
    shot: int
    time: float
    start: float
    pixels: Pixels = field(repr=False)


@dataclass(frozen=True)
class Decoded:
    """What is known once a file has been read. `problem` is set if only part of it was readable."""

    info: MediaInfo
    shots: NDArray[np.float64]  # (n, 2): start and end
    thumbnails: list[bytes] = field(
        repr=False
    )  # a JPEG for each shot; empty if unwanted or without a picture
    problem: str | None = None


def decode(
    path: Path,
    shots: Literal["detect", "whole"] | Boundaries,
    requests: Sequence[FrameRequest],
    *,
    thumbnails: bool = True,
    threads: int = 0,
    gpu: int | None = None,
    heartbeat: Heartbeat | None = None,
) -> Iterator[Sample | Decoded]:
    """Yield samples as decoding goes, in time order for each request, and last a `Decoded`.

    Each shot of a picture gives each request at least one sample. `threads` is for the decoder, with 0 for
    one on each core. `heartbeat` is called at each packet with the share of the file read. A file of which
    nothing is readable raises `MediaError`.

    With the number of a CUDA `gpu`, the samples are the same. `MediaError` is then also raised, perhaps
    part-way, for a file that needs the CPU.
    """
    if is_still(path):
        yield from _decode_still(path, requests, thumbnails)
        return
    with open_source(path, heartbeat, gpu) as source:
        if source.video is None:
            yield _measure_sound(source)
            return
        if isinstance(shots, str) and any(request.sampling.positions for request in requests):
            shots = _find_shots(path, shots, threads, heartbeat)
        decoder = Decoder(source, source.video, threads)
        collector = _Collector(requests, thumbnails)
        cutter = (
            _GivenShots(collector, _in_seconds(shots, path, heartbeat))
            if isinstance(shots, Boundaries)
            else _FoundShots(collector, detect=shots == "detect")
        )
        yield from cutter.samples(decoder.frames(cutter))
        problem = source.problem() or decoder.problem() or collector.problem()
        spans = np.array(collector.spans, np.float64).reshape(-1, 2)
        yield Decoded(source.info(collector.display_size), spans, collector.thumbnails, problem)


def _decode_still(
    path: Path, requests: Sequence[FrameRequest], thumbnails: bool
) -> Iterator[Sample | Decoded]:
    picture = read_image(path)
    yield from _samples_of(picture, requests, shot=0, time=0.0)
    info = MediaInfo(duration=0.0, width=picture.shape[1], height=picture.shape[0])
    yield Decoded(info, np.zeros((1, 2)), [to_jpeg(fit(picture, THUMBNAIL)) if thumbnails else b""])


def _samples_of(
    picture: Pixels, requests: Sequence[FrameRequest], *, shot: int, time: float
) -> Iterator[Sample]:
    """The samples of a shot that is one picture."""
    for index, request in enumerate(requests):
        sample = Sample(index, shot, time, time, fit(picture, request.view))
        yield from [sample] * max(len(request.sampling.positions), 1)


def _find_shots(
    path: Path, shots: Literal["detect", "whole"], threads: int, heartbeat: Heartbeat | None
) -> Boundaries:
    """Read a file ahead, as a position in a shot is known only once its end is."""
    if shots == "whole":
        with open_source(path, heartbeat) as source:
            return Boundaries(((0.0, frame_times(source)[-1]),))
    *_, decoded = decode(path, shots, [], thumbnails=False, threads=threads, heartbeat=heartbeat)
    assert isinstance(decoded, Decoded)
    return Boundaries.from_seconds(decoded.shots)


def _measure_sound(source: Source) -> Decoded:
    list(source.packets())  # none is yielded, but reading them gives the true length
    if not source.reached:
        raise MediaError(f"{source.path} holds neither picture nor sound.")
    return Decoded(source.info(None), np.array([[0.0, source.reached]]), [b""], source.problem())


def _in_seconds(boundaries: Boundaries, path: Path, heartbeat: Heartbeat | None) -> Sequence[Span]:
    if boundaries.unit == "seconds":
        return boundaries.spans
    with open_source(path, heartbeat) as source:
        times = frame_times(source)
    frames = len(times) - 1

    def time_of(number: float) -> float:
        return times[min(int(number), frames)] + max(number - frames, 0) / float(source.rate or 25)

    return [(time_of(first), time_of(last + 1)) for first, last in boundaries.spans]


class _Collector:
    """Turns the frames of one shot after another into samples and thumbnails."""

    def __init__(self, requests: Sequence[FrameRequest], thumbnails: bool) -> None:
        self.spans: list[Span] = []
        self.thumbnails: list[bytes] = []
        self.display_size: Span | None = None
        self._requests = requests
        wanted = [request.sampling for request in requests] or [Sampling()]
        self.wants_every_frame = any(sampling.every for sampling in wanted)
        # Thumbnails share the frames of a request, unless those may be blank.
        careful = next((sampling for sampling in wanted if not sampling.every), Sampling())
        self._for_thumbnails = careful if thumbnails else None
        self._samplings = list(dict.fromkeys([*wanted, careful] if thumbnails else wanted))
        self._missing = 0
        self.begin(0.0)

    def begin(self, start: float, end: float = math.inf) -> None:
        self.is_empty = True
        self._start = start
        self._samplers = self.make_samplers(start, end)
        self._poster: Frame | None = None

    def make_samplers(self, start: float, end: float) -> list[Sampler]:
        return [make_sampler(sampling, start, end) for sampling in self._samplings]

    def next_time(self, end: float) -> float:
        return min(sampler.next_time(end) for sampler in self._samplers)

    def add(self, frame: Frame) -> Iterator[Sample]:
        self.is_empty = False
        self.display_size = self.display_size or frame.display_size
        for sampling, sampler in zip(self._samplings, self._samplers, strict=True):
            for pick in sampler.add(frame):
                yield from self._render(sampling, pick)

    def finish(self, end: float) -> Iterator[Sample]:
        """End the shot. One without frames gets black samples, which keep its id and match nothing."""
        if self.is_empty:
            self._missing += 1
            black = np.zeros((9, 16, 3), np.uint8)
            yield from _samples_of(black, self._requests, shot=len(self.spans), time=self._start)
        else:
            for sampling, sampler in zip(self._samplings, self._samplers, strict=True):
                for pick in sampler.finish(end):
                    yield from self._render(sampling, pick)
        self.thumbnails.append(to_jpeg(self._poster.pixels(THUMBNAIL)) if self._poster else b"")
        self.spans.append((self._start, end))

    def problem(self) -> str | None:
        if not self._missing:
            return None
        return f"The last {self._missing} of {len(self.spans)} given shots lie past the end of the picture."

    def _render(self, sampling: Sampling, pick: Pick) -> Iterator[Sample]:
        frame = pick.frame
        if sampling == self._for_thumbnails and (
            self._poster is None or frame.cells.std() > _BETTER_THUMBNAIL * self._poster.cells.std()
        ):
            self._poster = frame
        for index, request in enumerate(self._requests):
            if request.sampling == sampling:
                yield Sample(index, len(self.spans), pick.time, pick.start, frame.pixels(request.view))


class _FoundShots:
    """Shots that end at each cut, if cuts are detected, and at the last frame."""

    def __init__(self, collector: _Collector, *, detect: bool) -> None:
        self._collector = collector
        self._detect = detect

    def next_time(self) -> float:
        return -math.inf

    def wants_all(self, start: float, end: float) -> bool:
        return self._collector.wants_every_frame

    def samples(self, frames: Iterator[Frame]) -> Iterator[Sample]:
        end = 0.0
        for frame, is_cut in mark_cuts(frames) if self._detect else ((frame, False) for frame in frames):
            if is_cut:
                yield from self._collector.finish(frame.cut_time)
                self._collector.begin(frame.cut_time)
            yield from self._collector.add(frame)
            end = frame.end
        yield from self._collector.finish(end)


class _GivenShots:
    """Shots that are known beforehand, so that the decoder can leave out all that no sample needs."""

    def __init__(self, collector: _Collector, spans: Sequence[Span]) -> None:
        self._collector = collector
        self._spans = spans
        self._short = [span for span in spans if span[1] - span[0] < _SHORT_SHOT_SECONDS]
        self._shot = 0

    def next_time(self) -> float:
        times = [self._collector.next_time(end) for _, end in self._spans[self._shot : self._shot + 1]]
        for start, end in self._spans[self._shot + 1 : self._shot + 2]:
            times += [sampler.next_time(end) for sampler in self._collector.make_samplers(start, end)]
        return min(times, default=math.inf)

    def wants_all(self, start: float, end: float) -> bool:
        index = bisect_left(self._short, start - EPSILON, key=lambda span: span[1])
        return self._collector.wants_every_frame or (
            index < len(self._short) and self._short[index][0] <= end
        )

    def samples(self, frames: Iterator[Frame]) -> Iterator[Sample]:
        showing: Frame | None = None
        frame = next(frames, None) if self._begin(0) else None
        while self._shot < len(self._spans):
            start, end = self._spans[self._shot]
            while frame and frame.time < max(end - EPSILON, start + EPSILON):
                if frame.time >= start - EPSILON:
                    yield from self._collector.add(frame)
                showing, frame = frame, next(frames, None)
            # A shot too short to hold a frame takes the one that shows meanwhile.
            stand_in = showing or frame
            if self._collector.is_empty and stand_in and (frame or start < stand_in.end + _OVERRUN_SECONDS):
                yield from self._collector.add(replace(stand_in, time=start))
            yield from self._collector.finish(end)
            self._begin(self._shot + 1)
        for _ in frames:  # reading on gives the true length
            pass

    def _begin(self, shot: int) -> bool:
        self._shot = shot
        if shot < len(self._spans):
            self._collector.begin(*self._spans[shot])
        return shot < len(self._spans)
