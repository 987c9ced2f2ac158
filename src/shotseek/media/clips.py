"""Cut one span out of a file, to the frame, as H.264 and AAC in an MP4 that any player or browser opens."""

import heapq
import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer

from shotseek.errors import MediaError, UsageError
from shotseek.files import PathLike, replacing
from shotseek.media import hdr
from shotseek.media.decoder import Decoder
from shotseek.media.frame import Frame
from shotseek.media.pictures import scaled_size
from shotseek.media.sampling import EPSILON
from shotseek.media.source import Packet, Source, open_source
from shotseek.records import View

TIE_SECONDS = 1e-7
"""Added to a time, so that one halfway between two frames always goes to the later."""

_PREVIEW = View(1280, 720, "inside")
_PREVIEW_OPTIONS = {"preset": "ultrafast", "crf": "23"}
_CLIP_OPTIONS = {"preset": "veryfast", "crf": "16"}
_COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
_BT709 = 1  # in each of those tags; as a range it means limited
_SAMPLE_RATE = 48_000
_LEAD_SECONDS = 1  # an index may lead to a key frame that shows too late, and sound decoders need a run-up
_INTERLEAVE_SECONDS = 5


def cut_clip(
    path: Path,
    start: float,
    end: float,
    output: PathLike,
    *,
    preview: bool = False,
    timecode: str | None = None,
) -> None:
    """Write the frames from the one that begins nearest `start` up to that nearest `end`, with their sound.

    The picture is upright, with square pixels and ordinary range. A `preview` is at most 720p, and is encoded
    for speed. `timecode` is that of the clip's first frame.
    """
    if not 0 <= start < end < math.inf:
        raise UsageError(f"A clip must start at 0 or later, and end after that, not {start:g} to {end:g}.")
    with ExitStack() as stack:
        file = stack.enter_context(replacing(output))
        container = av.open(f"file:{file.name}", "w", "mp4", container_options={"movflags": "+faststart"})
        stack.enter_context(container)
        source = stack.enter_context(open_source(path))
        tracks = []
        if source.video:
            picture = _Picture(source, source.video, start + TIE_SECONDS, end + TIE_SECONDS)
            tracks.append(picture.encoded(picture.add_stream(container, preview)))
            start, end = picture.start, end + picture.start - start
        if any(stream.codec_context for stream in source.audio):
            tracks.append(_Sound(stack.enter_context(open_source(path)), container, start, end).encoded())
        if timecode and source.video:
            container.metadata["timecode"] = timecode
        packets = heapq.merge(*tracks, key=lambda packet: (packet.dts or 0) * (packet.time_base or 0))
        written = 0
        for packet in packets:
            _write(container, packet, output)
            written += 1
        if not written:
            raise MediaError(f"{path} has nothing to play after {start:g} s.")


def _write(container: OutputContainer, packet: Packet, output: PathLike) -> None:
    try:
        container.mux(packet)
    except av.FFmpegError as error:  # which would otherwise be blamed on the source
        raise MediaError(f"Cannot write {output}: {error.strerror}") from error


@dataclass(frozen=True)
class _From:
    """Every frame from a time on, as a decoder's `Demand`."""

    time: float

    def next_time(self) -> float:
        return self.time

    def wants_all(self, start: float, end: float) -> bool:
        return end >= self.time - _LEAD_SECONDS


class _Picture:
    """The frames of a span. `start` is moved to the first of them, if that is under half a frame away."""

    def __init__(self, source: Source, video: av.VideoStream, start: float, end: float) -> None:
        self._rate = Fraction(source.rate or 25).limit_denominator(1001)
        self._half = float(1 / self._rate) / 2
        self._ticks = self._rate.numerator * math.ceil(10_000 / self._rate.numerator)  # in a second
        self._end = end
        source.seek(start - _LEAD_SECONDS)
        frames = Decoder(source, video, threads=0).frames(_From(start - self._half))
        showing: Frame | None = None
        while (frame := next(frames, None)) and frame.time <= start + self._half:
            showing = frame
        first = showing or frame
        if not first or (not frame and first.end <= start):
            raise MediaError(f"The picture of {source.path} ends before {start:g} s.")
        self.start = first.time if abs(first.time - start) <= self._half else start
        self._first = first
        self._later = itertools.chain([frame], frames) if frame and showing else frames

    def add_stream(self, container: OutputContainer, preview: bool) -> av.VideoStream:
        size = self._first.display_size
        if preview:
            size = min(size, scaled_size(*size, _PREVIEW))
        stream = container.add_stream("libx264", self._rate, _PREVIEW_OPTIONS if preview else _CLIP_OPTIONS)
        stream.width, stream.height = (max(round(side) // 2 * 2, 2) for side in size)
        stream.pix_fmt = "yuv420p"
        stream.time_base = stream.codec_context.time_base = Fraction(1, self._ticks)
        container.container_options["movie_timescale"] = str(self._ticks)  # or lengths are rounded
        stream.codec_context.thread_type = "FRAME"
        for tag in _COLOUR_TAGS:
            value = getattr(self._first.raw, tag) if _needs_only_scaling(self._first) else _BT709
            setattr(stream.codec_context, tag, value)
        return stream

    def encoded(self, stream: av.VideoStream) -> Iterator[Packet]:
        durations: dict[int | None, int] = {}
        frame, stamp = self._first, 0
        for following in itertools.chain(self._later, [None]):
            is_last = following is None or following.time > self._end - self._half
            ends = following.time if following else frame.end
            if ends > self._end + self._half:  # as in a screen recording, whose frames may last for minutes
                ends = self._end
            picture = _converted(frame, (stream.width, stream.height))
            picture.pts, picture.time_base = stamp, Fraction(1, self._ticks)
            picture.pict_type = av.video.frame.PictureType.NONE
            durations[stamp] = max(self._stamp(ends) - stamp, 1)
            stamp += durations[stamp]
            for packet in stream.encode(picture) + (stream.encode() if is_last else []):
                packet.duration = durations.pop(packet.pts)
                yield packet
            if is_last or following is None:
                return
            frame = following

    def _stamp(self, time: float) -> int:
        """A time in ticks. Matroska rounds to milliseconds, which must not make a steady rate vary."""
        seconds = time - self.start
        steady = round(seconds * self._rate) / self._rate
        return round((steady if abs(steady - seconds) <= 2 * EPSILON else seconds) * self._ticks)


def _needs_only_scaling(frame: Frame) -> bool:
    raw = frame.raw
    is_plain = raw.format.name.startswith("yuv4") and raw.color_trc not in (hdr.PQ, hdr.HLG)
    return is_plain and not raw.interlaced_frame and raw.side_data.get("DISPLAYMATRIX") is None


def _converted(frame: Frame, size: tuple[int, int]) -> av.VideoFrame:
    if _needs_only_scaling(frame):
        return frame.scaler.scale(frame.raw, size, "yuv420p", "BICUBIC")
    rgb = av.VideoFrame.from_ndarray(frame.pixels(View(*size)))
    return rgb.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG", threads=1)


class _Sound:
    """The first track, in stereo or mono. Mono tracks are mixed, as cameras give each microphone one."""

    def __init__(self, source: Source, container: OutputContainer, start: float, end: float) -> None:
        self._source, self._start, self._end = source, start, end
        tracks = [stream for stream in source.audio if stream.codec_context]
        self._layout = "mono" if tracks[0].channels == 1 else "stereo"
        tracks = [track for track in tracks if track.channels == 1] if self._layout == "mono" else tracks[:1]
        self._stream = container.add_stream("aac", _SAMPLE_RATE, layout=self._layout, bit_rate=192_000)
        self._resamplers: dict[object, av.AudioResampler] = {}

        self._graph = graph = av.filter.Graph()
        graph.threads = 1
        mix = graph.add("amix", f"inputs={len(tracks)}:normalize=0")
        self._inputs = {}
        for place, track in enumerate(tracks):
            self._inputs[track.index] = entry = graph.add_abuffer(
                sample_rate=_SAMPLE_RATE,
                format="fltp",
                layout=self._layout,
                time_base=Fraction(1, _SAMPLE_RATE),
            )
            by_stamps = graph.add("aresample", "async=1:first_pts=0")  # drops the lead, and fills gaps
            entry.link_to(by_stamps)
            by_stamps.link_to(mix, 0, place)
        trim = graph.add("atrim", f"end_sample={round((end - start) * _SAMPLE_RATE)}")
        graph.link_nodes(mix, trim, graph.add("abuffersink")).configure()

    def encoded(self) -> Iterator[Packet]:
        source = self._source
        source.seek(self._start - _INTERLEAVE_SECONDS)
        # The picture's packets come too, so that reading stops in time where the sound has ended.
        for packet in source.packets({*self._inputs, *([source.video.index] if source.video else [])}):
            time = float((packet.pts or 0) * (packet.time_base or 0))
            ends = time + float((packet.duration or 0) * (packet.time_base or 0))
            if time > self._end + _INTERLEAVE_SECONDS:
                break
            if packet.stream_index in self._inputs and ends > self._start - _LEAD_SECONDS:
                with suppress(av.FFmpegError):  # a damaged packet leaves a gap, and late ones are not needed
                    self._add(packet)
                yield from self._mixed()
        for entry in self._inputs.values():
            with suppress(EOFError):
                entry.push(None)
        yield from self._mixed()
        yield from self._stream.encode()

    def _add(self, packet: Packet) -> None:
        time = None
        for frame in packet.decode():
            assert isinstance(frame, av.AudioFrame)
            time = (frame.time or 0) if time is None else time  # the others follow on, whatever their stamps
            frame.pts, frame.time_base = round((time - self._start) * _SAMPLE_RATE), Fraction(1, _SAMPLE_RATE)
            time += frame.samples / frame.sample_rate
            kind = packet.stream_index, frame.format.name, frame.layout.name, frame.sample_rate
            if kind not in self._resamplers:  # a broadcast changes these between programmes
                self._resamplers[kind] = av.AudioResampler("fltp", self._layout, _SAMPLE_RATE)
            for resampled in self._resamplers[kind].resample(frame):
                self._inputs[packet.stream_index].push(resampled)

    def _mixed(self) -> Iterator[Packet]:
        with suppress(BlockingIOError, EOFError):
            while isinstance(frame := self._graph.pull(), av.AudioFrame):
                yield from self._stream.encode(frame)
