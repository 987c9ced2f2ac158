"""Cut one span out of a file, to the frame, as H.264 and AAC in an MP4 that any player or browser opens."""

import heapq
import itertools
import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer

from shotseek.errors import MediaError, UsageError
from shotseek.files import PathLike, replacing
from shotseek.media.decoder import Decoder
from shotseek.media.frame import BT709, Frame
from shotseek.media.pictures import scaled_size
from shotseek.media.sampling import EPSILON
from shotseek.media.sound import timed_frames
from shotseek.media.source import Packet, Source, open_source
from shotseek.records import View

TIE_SECONDS = 1e-7
"""Added to a time, so that one halfway between two frames always goes to the later."""

_PREVIEW = View(1280, 720, "inside")
_PRESET = "ultrafast"  # slower ones give a smaller file of the same quality
_PREVIEW_CRF, _CLIP_CRF = "23", "16"
_COLOUR_TAGS = ("colorspace", "color_range", "color_primaries", "color_trc")
_LIMITED = 1  # the range from 16 to 235
_SAMPLE_RATE = 48_000
_LEAD_SECONDS = 1  # the frame that shows at the start may have begun earlier, and sound needs a run-up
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

    The picture is upright, with square pixels and ordinary range. A `preview` is at most 720p, and of lower
    quality. `timecode` is that of the clip's first frame.
    """
    if not 0 <= start < end < math.inf:
        raise UsageError(f"A clip must start at 0 or later, and end after that, not {start:g} to {end:g}.")
    with ExitStack() as stack:
        file = stack.enter_context(replacing(output))
        stack.enter_context(_writing(output))  # much is written only on closing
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
            with _writing(output):  # or the source would be blamed
                container.mux(packet)
            written += 1
        if not written:
            raise MediaError(f"{path} has nothing to play after {start:g} s.")


@contextmanager
def _writing(output: PathLike) -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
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
        rate = source.rate or Fraction(25)
        self._rate = rate.limit_denominator(1001) or rate
        self._half = float(1 / self._rate) / 2
        self._ticks = self._rate.numerator * math.ceil(10_000 / self._rate.numerator)  # in a second
        self._end = end
        source.seek(start)
        frames = Decoder(source, video, threads=0).frames(_From(start - self._half))
        showing: Frame | None = None
        while (frame := next(frames, None)) and frame.time <= start + self._half:
            showing = frame
        first = showing or frame
        if not first or (not frame and first.end <= start):
            raise MediaError(f"The picture of {source.path} ends before {start:g} s.")
        self.start = first.time if abs(first.time - start) <= self._half else start
        self._first = first
        self._colour = _colour(first)
        self._later = itertools.chain([frame], frames) if frame and showing else frames

    def add_stream(self, container: OutputContainer, preview: bool) -> av.VideoStream:
        size = self._first.display_size
        if preview:
            size = min(size, scaled_size(*size, _PREVIEW))
        options = {"preset": _PRESET, "crf": _PREVIEW_CRF if preview else _CLIP_CRF}
        stream = container.add_stream("libx264", self._rate, options)
        stream.width, stream.height = (max(round(side) // 2 * 2, 2) for side in size)
        stream.pix_fmt = "yuv420p"
        stream.time_base = stream.codec_context.time_base = Fraction(1, self._ticks)
        container.container_options["movie_timescale"] = str(self._ticks)  # or lengths are rounded
        stream.codec_context.thread_type = "FRAME"
        for tag, value in zip(_COLOUR_TAGS, self._colour, strict=True):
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
            picture = _converted(frame, (stream.width, stream.height), self._colour)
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
    is_plain = raw.format.name.startswith(("yuv4", "yuvj4")) and not frame.is_hdr
    return is_plain and not raw.interlaced_frame and raw.side_data.get("DISPLAYMATRIX") is None


def _colour(frame: Frame) -> tuple[int, ...]:
    """The `_COLOUR_TAGS` of a clip that begins with this frame."""
    if not _needs_only_scaling(frame):
        return BT709, _LIMITED, BT709, BT709
    return frame.matrix, frame.raw.color_range or _LIMITED, frame.raw.color_primaries, frame.raw.color_trc


def _converted(frame: Frame, size: tuple[int, int], colour: tuple[int, ...]) -> av.VideoFrame:
    raw = frame.raw
    if not _needs_only_scaling(frame) or _colour(frame) != colour:  # a broadcast mixes frames of all kinds
        raw = av.VideoFrame.from_ndarray(frame.pixels(View(*size)))
        raw.colorspace, raw.color_range = colour[:2]  # which the scaled frame inherits
    return frame.scaler.scale(raw, size, "yuv420p", "BICUBIC")


class _Sound:
    """The first track, in stereo or mono. Mono tracks are mixed, as cameras give each microphone one."""

    def __init__(self, source: Source, container: OutputContainer, start: float, end: float) -> None:
        self._source, self._start, self._end = source, start, end
        tracks = [stream for stream in source.audio if stream.codec_context]
        self._layout = "mono" if tracks[0].channels == 1 else "stereo"
        tracks = [track for track in tracks if track.channels == 1] if self._layout == "mono" else tracks[:1]
        self._stream = container.add_stream("aac", _SAMPLE_RATE, layout=self._layout, bit_rate=192_000)
        self._stream.codec_context.thread_count = 1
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
                with suppress(EOFError):  # the clip is full
                    self._add(packet)
                yield from self._mixed()
        for entry in self._inputs.values():
            with suppress(EOFError):
                entry.push(None)
        yield from self._mixed()
        yield from self._stream.encode()

    def _add(self, packet: Packet) -> None:
        time = 0.0
        for stamped, frame in timed_frames(packet):
            time = time if stamped is None else stamped
            frame.pts, frame.time_base = round((time - self._start) * _SAMPLE_RATE), Fraction(1, _SAMPLE_RATE)
            time += frame.samples / frame.sample_rate
            kind = packet.stream_index, frame.format.name, frame.layout.name, frame.sample_rate
            if kind not in self._resamplers:  # a broadcast changes these between programmes
                layout = frame.layout if _lacks_speakers(frame.layout) else self._layout
                self._resamplers[kind] = av.AudioResampler("fltp", layout, _SAMPLE_RATE, threads=1)
            for resampled in self._resamplers[kind].resample(frame):
                self._inputs[packet.stream_index].push(_folded(resampled, self._layout))

    def _mixed(self) -> Iterator[Packet]:
        with suppress(BlockingIOError, EOFError):
            while isinstance(frame := self._graph.pull(), av.AudioFrame):
                yield from self._stream.encode(frame)


def _lacks_speakers(layout: av.AudioLayout) -> bool:
    """Whether the channels are a recorder's inputs. FFmpeg would guess speakers for them, and drop some."""
    return layout.nb_channels > 1 and ("channels" in layout.name or "ambisonic" in layout.name)


def _folded(frame: av.AudioFrame, layout: str) -> av.AudioFrame:
    """Keep the channels that `layout` has room for, and add any others to each of them."""
    if frame.layout.name == layout:
        return frame
    channels, room = frame.to_ndarray(), av.AudioLayout(layout).nb_channels
    folded = av.AudioFrame.from_ndarray(channels[:room] + channels[room:].sum(axis=0), "fltp", layout)
    folded.pts, folded.time_base, folded.sample_rate = frame.pts, frame.time_base, frame.sample_rate
    return folded
