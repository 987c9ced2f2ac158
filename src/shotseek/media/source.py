"""Open a media file as a plain file, and read its packets on a clock that starts at 0 and never jumps."""

import errno
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from datetime import datetime
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from shotseek.errors import MediaError
from shotseek.media import nvdec
from shotseek.media.listing import open_plain_file
from shotseek.media.pictures import check_size
from shotseek.records import MediaInfo

Heartbeat = Callable[[float], None]
if TYPE_CHECKING:  # only PyAV's stubs are generic
    Packet = av.Packet[Any]
else:
    Packet = av.Packet

# With no protocol allowed, a playlist cannot lead to a URL or another file. Without the list of formats,
# FFmpeg would show a text file as a video of a terminal.
_FORMATS = """aac ac3 aiff amr apng asf av1 avi caf cine dhav dirac dnxhd dts dv eac3 flac flv gif gxf h263
    h264 hevc ivf jpeg_pipe m4v matroska mjpeg mlv mov mp3 mpeg mpegts mpegvideo mpjpeg mxf nut obu ogg
    png_pipe r3d rm swf vc1 vvc w64 wav wtv wv yuv4mpegpipe"""
_OPTIONS = {"protocol_whitelist": "none", "format_whitelist": ",".join(_FORMATS.split())}

# These state their length. For others FFmpeg may estimate it from the bit rate.
_STATE_LENGTH = frozenset({"asf", "avi", "flac", "flv", "matroska", "mov", "mxf"})
_SLACK_SECONDS = 0.5
_JUMP_SECONDS = 10  # a longer gap in a broadcast format is a new recording, as FFmpeg's own tools assume
_INTERLEAVE_SECONDS = 2  # how far sound is stored from its picture
_NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails


@contextmanager
def open_source(path: Path, heartbeat: Heartbeat | None = None, gpu: int | None = None) -> Iterator["Source"]:
    """Open a video or sound file. FFmpeg's errors, in opening or in use, become `MediaError`."""
    with open_plain_file(path) as file:
        if not path.stat().st_size:
            raise MediaError(f"{path} is empty.")
        try:
            hwaccel = None if gpu is None else nvdec.accelerator(gpu)
            container = av.open(
                file, "r", container_options=_OPTIONS, metadata_errors="replace", hwaccel=hwaccel
            )
        except (av.FFmpegError, OSError) as error:
            raise MediaError(
                f"{path} is not video or sound in a known format, or is damaged ({error.strerror})."
            ) from error
        with container:
            try:
                yield Source(path, container, heartbeat)
            except av.FFmpegError as error:
                raise MediaError(f"Cannot decode {path}: {error.strerror}") from error


class Source:
    """An open file. `video` is its real picture, or None for sound alone."""

    def __init__(self, path: Path, container: InputContainer, heartbeat: Heartbeat | None) -> None:
        self.path = path
        self.video = _choose_video(path, container)
        self.audio = container.streams.audio
        self.rate = (self.video.guessed_rate or self.video.average_rate) if self.video else None
        self.reached = 0.0  # by picture or sound
        self._subtitles_reached = 0.0
        self._picture_start: float | None = None
        self._container = container
        self._heartbeat = heartbeat
        self._format = container.format.name.partition(",")[0]
        self._origin = (container.start_time or 0) / av.time_base
        self._read_error: str | None = None
        # These formats stamp packets in the order of decoding, which is not the order of display.
        self.stamps_are_display_times = not (
            self._format == "avi" or Flags.no_timestamps in Flags(container.format.flags)
        )

    def seek(self, seconds: float) -> bool:
        """Let `packets` begin at a key frame before this time. False if the format must be read whole."""
        has_index = self._format in ("matroska", "mov", "mxf")
        if has_index and self.video and self.video.time_base and seconds > 0:
            self._container.seek(round((seconds + self._origin) / self.video.time_base), stream=self.video)
        return has_index

    def packets(self, wanted: Container[int] | None = None) -> Iterator[Packet]:
        """Read the whole file, and yield packets with `pts` from the start of playback.

        They are those of the streams with the `wanted` indices, or else of the picture.
        """
        streams = self._container.streams
        may_jump = Flags.ts_discont in Flags(self._container.format.flags)
        clocks = {
            stream.index: _Clock(
                stream.time_base, self._origin, may_jump, self.rate if stream is self.video else None
            )
            for stream in (*streams.video, *streams.audio, *streams.subtitles)
            if stream.time_base
        }
        subtitles = {stream.index for stream in streams.subtitles}
        size = self._container.size or 1
        video_index = self.video.index if self.video else None
        chosen = {video_index} if wanted is None else wanted
        picture = clocks.get(self.video.index) if self.video else None
        try:
            for packet in self._container.demux():
                index = packet.stream_index
                if not packet.size or index not in clocks:
                    continue
                if not self.stamps_are_display_times:
                    packet.pts = packet.dts
                end = clocks[index].restamp(packet, picture if index != video_index else None)
                if index in subtitles:
                    self._subtitles_reached = max(self._subtitles_reached, end)
                elif not packet.is_discard:
                    self.reached = max(self.reached, end)
                    if index == video_index:
                        start = max((packet.pts or 0) * clocks[index].tick, 0.0)
                        if self._picture_start is None or start < self._picture_start:
                            self._picture_start = start
                if index == video_index:
                    self._read_error = "it ends in the middle of a frame" if packet.is_corrupt else None
                if index in chosen:
                    yield packet
                if self._heartbeat:
                    self._heartbeat(max(packet.pos or 0, 0) / size)
        except (av.FFmpegError, OSError) as error:
            # A drive's fault must not pass for a short file, which no later run would read again.
            if not isinstance(error, av.FFmpegError) and error.errno != errno.EINVAL:  # from a wild seek
                raise MediaError(f"Cannot read {self.path}: {error.strerror}") from error
            self._read_error = error.strerror

    def problem(self) -> str | None:
        """Say why `packets` stopped early, if it did."""
        stated = (self._container.duration or 0) / av.time_base if self._format in _STATE_LENGTH else 0
        if self._format != "mov":
            stated -= max(self._origin, 0)  # most state where the clock ends, and not how long it runs
        if max(self.reached, self._subtitles_reached) < stated - _SLACK_SECONDS:
            return (
                f"Only the first {self.reached:.1f} s of {stated:.1f} s could be read; the file is cut short."
            )
        if self._read_error:
            return f"Only the first {self.reached:.1f} s could be read: {self._read_error}."
        return None

    def info(self, display_size: tuple[float, float] | None) -> MediaInfo:
        """Describe the file, once `packets` has run to its end."""
        tags: dict[str, str] = {}
        for holder in (*self._container.streams, self._container):
            tags |= {key.lower(): value for key, value in holder.metadata.items()}
        return MediaInfo(
            duration=self.reached,
            width=round(display_size[0]) if display_size else None,
            height=round(display_size[1]) if display_size else None,
            frame_rate=Fraction(self.rate.numerator, self.rate.denominator) if self.rate else None,
            timecode=tags.get("timecode"),
            recorded=_recording_date(tags),
            audio=tuple(stream.layout.name if stream.codec_context else "unknown" for stream in self.audio),
            picture_start=round(self._picture_start or 0.0, 6),
        )


class _Clock:
    """Times for one stream's packets, where the file's own start late, are missing, or jump."""

    def __init__(self, time_base: Fraction, origin: float, may_jump: bool, rate: Fraction | None) -> None:
        self.tick = float(time_base)
        self._shift = -round(origin / self.tick)
        self._step = max(round(1 / (rate * time_base)), 1) if rate else 0
        self._most_ahead = _JUMP_SECONDS / self.tick if may_jump else float("inf")
        self._most_behind = (0.1 if may_jump else 1) / self.tick  # guessed stamps jitter by less
        self._last_dts: int | None = None
        self._end = 0

    def restamp(self, packet: Packet, picture: "_Clock | None") -> float:
        """Set the packet's `pts` and `duration`, and return the time at which it ends.

        A packet that fits the `picture`'s clock takes that one, so that a long gap in the sound alone is not
        taken for a new recording, and sound stays in step after one.
        """
        pts, dts = packet.pts, packet.dts
        if pts is None:
            pts = self._end - self._shift if dts is None else dts
        if dts is not None:
            if (
                self._last_dts is not None
                and not -self._most_behind <= dts - self._last_dts <= self._most_ahead
            ):
                self._shift = self._end - pts
            self._last_dts = dts
        if picture and picture._end:
            shift = round(picture._shift * picture.tick / self.tick)
            if abs((pts + shift) * self.tick - picture._end * picture.tick) < _INTERLEAVE_SECONDS:
                self._shift = shift
        packet.pts = pts = pts + self._shift
        packet.duration = duration = packet.duration or self._step
        self._end = max(self._end, pts + duration)
        return (pts + duration) * self.tick


def _choose_video(path: Path, container: InputContainer) -> av.VideoStream | None:
    """Take the largest moving picture: the others are cover art, proxies or depth maps."""
    videos = [stream for stream in container.streams.video if not stream.disposition & _NOT_FOOTAGE]
    if not videos and container.streams.audio:
        return None
    if not videos:
        raise MediaError(f"{path} holds neither picture nor sound.")
    decodable = [stream for stream in videos if stream.codec_context is not None]
    if not decodable:
        raise MediaError(
            f"FFmpeg has no decoder for the picture of {path}. Convert it with the camera's software."
        )
    video = max(decodable, key=lambda stream: (stream.frames != 1, stream.width * stream.height))
    check_size(video.width, video.height, path)
    return video


def _recording_date(tags: dict[str, str]) -> str | None:
    # Apple's tag comes first, as it keeps the time zone and survives an export.
    for key in ("com.apple.quicktime.creationdate", "creation_time", "modification_date"):
        try:
            return datetime.fromisoformat(tags.get(key, "")).isoformat()
        except ValueError:
            continue
    return None
