"""Open a media file as a plain file, and read its packets on a clock that starts at 0 and never jumps."""

import errno
import math
import os
from bisect import bisect
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager, suppress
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
from shotseek.media.pictures import check_size, refuse_heic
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
_LEAD_SECONDS = 1  # an index may go by the order of decoding, and so lead to a key frame that shows too late
_LATEST_SECONDS = 1e9  # in nanoseconds, this still fits FFmpeg's 64 bits
_HIGHEST_RATE = 210  # above this FFmpeg's guess may be the clock's rate, as in a browser's recording
_MXF_END = bytes.fromhex("060e2b34020501010d01020101110100")  # the key of the random index pack
_NOT_FOOTAGE = Disposition.attached_pic | Disposition.timed_thumbnails


@contextmanager
def open_source(path: Path, heartbeat: Heartbeat | None = None, gpu: int | None = None) -> Iterator["Source"]:
    """Open a video or sound file. FFmpeg's errors, in opening or in use, become `MediaError`."""
    with open_plain_file(path) as file:
        try:
            if not os.fstat(file.fileno()).st_size:
                raise MediaError(f"{path} is empty.")
            refuse_heic(file, path)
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
                is_colour = error.errno == errno.ENOTSUP  # swscale's answer to YCgCo and ICtCp
                cause = "FFmpeg cannot convert its colours. Export it as BT.709." if is_colour else None
                raise MediaError(f"Cannot decode {path}: {cause or error.strerror}") from error


class Source:
    """An open file. `video` is its real picture, or None for sound alone."""

    def __init__(self, path: Path, container: InputContainer, heartbeat: Heartbeat | None) -> None:
        self.path = path
        self.video = _choose_video(path, container)
        self.audio = container.streams.audio
        self.rate = (self.video.guessed_rate or self.video.average_rate) if self.video else None
        self.reached = 0.0  # by picture or sound
        self._subtitles_reached = 0.0
        self._picture_start, self._picture_end = math.inf, 0.0
        self._container = container
        self._heartbeat = heartbeat
        self._format = container.format.name.partition(",")[0]
        self._origin = (container.start_time or 0) / av.time_base
        self._read_error: str | None = None
        self._pictures = 0
        self._size = container.size or 1
        # These can be joined end to end, so their clock, streams and shape of pixel may change on the way.
        self.is_broadcast = Flags.ts_discont in Flags(container.format.flags)
        # These formats stamp packets in the order of decoding, which is not the order of display.
        self.stamps_are_display_times = not (
            self._format == "avi" or Flags.no_timestamps in Flags(container.format.flags)
        )

    def seek(self, seconds: float) -> bool:
        """Let `packets` begin at a key frame before this time. False if the format must be read whole."""
        has_index = self._format in ("matroska", "mov") or (self._format == "mxf" and self._has_mxf_end())
        if has_index and self.video and self.video.time_base and seconds > _LEAD_SECONDS:
            time = min(seconds, _LATEST_SECONDS) - _LEAD_SECONDS + self._origin
            stamp, entries = round(time / self.video.time_base), self.video.index_entries
            present = bisect(entries, self._size, key=lambda entry: entry.pos + entry.size)
            if present < len(entries):  # the file is cut short, but its index is whole
                stamp = min(stamp, entries[max(present - 1, 0)].timestamp)
            with self._reading():
                try:
                    self._container.seek(stamp, stream=self.video)
                except av.FFmpegError:  # no key frame comes before the time, and the file is now at its end
                    self._container.seek(-(2**31), stream=self.video)
        return has_index

    def _has_mxf_end(self) -> bool:
        """In an MXF file that was never finished, FFmpeg seeks by bit rate and gives frames wrong times."""
        with self._reading(), open_plain_file(self.path) as file:
            file.seek(max(self._size - 2**18, 0))
            return _MXF_END in file.read()
        return False

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """Damage ends the block, and is kept for `problem`."""
        try:
            yield
        except (av.FFmpegError, OSError) as error:
            # A drive's fault must not pass for a short file, which no later run would read again.
            if not isinstance(error, av.FFmpegError) and error.errno != errno.EINVAL:  # from a wild seek
                raise MediaError(f"Cannot read {self.path}: {error.strerror}") from error
            self._read_error = error.strerror

    def _demux(self) -> Iterator[Packet]:
        # PyAV may raise IndexError after the last packet if a stream has appeared that it did not know of.
        with self._reading(), suppress(IndexError):
            yield from self._container.demux()

    def packets(self, wanted: Container[int] | None = None) -> Iterator[Packet]:
        """Read the whole file, and yield packets with `pts` from the start of playback.

        They are those of the streams with the `wanted` indices, or else of the picture.
        """
        streams = self._container.streams
        clocks = {
            stream.index: _Clock(
                stream.time_base, self._origin, self.is_broadcast, self.rate if stream is self.video else None
            )
            for stream in (*streams.video, *streams.audio, *streams.subtitles)
            if stream.time_base
        }
        subtitles = {stream.index for stream in streams.subtitles}
        video_index = self.video.index if self.video else None
        chosen = {video_index} if wanted is None else wanted
        picture = clocks.get(self.video.index) if self.video else None
        unseen = {stream.index for stream in streams.video} if self.is_broadcast and picture else set()
        picture_place = newcomer_place = 0  # of its last packet, and of the first of the latest to begin
        for packet in self._demux():
            index, place = packet.stream_index, packet.pos or 0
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
                self._count_picture(packet, (packet.pts or 0) * clocks[index].tick, end)
                picture_place = max(picture_place, place)
            elif index in unseen:
                unseen.remove(index)
                newcomer_place = place
            # The error from half a packet of MP4 would cost the frames that are still in the decoder.
            if index in chosen and not (packet.is_corrupt and self._format == "mov"):
                yield packet
            if self._heartbeat:
                self._heartbeat(place / self._size)
        if newcomer_place > picture_place:
            self._read_error = "a recording of another kind is joined to it there"

    def _count_picture(self, packet: Packet, start: float, end: float) -> None:
        self._read_error = "it ends in the middle of a frame" if packet.is_corrupt else None
        if not packet.is_discard:
            self._pictures += 1
            self._picture_start = min(self._picture_start, max(start, 0.0))
            self._picture_end = max(self._picture_end, end)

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
            frame_rate=self._frame_rate(),
            timecode=tags.get("timecode"),
            recorded=_recording_date(tags),
            audio=tuple(stream.layout.name if stream.codec_context else "unknown" for stream in self.audio),
            picture_start=round(self._picture_start, 6) if self._pictures else 0.0,
        )

    def _frame_rate(self) -> Fraction | None:
        seconds = self._picture_end - self._picture_start
        if self.rate and self.rate > _HIGHEST_RATE and self._pictures < seconds * self.rate / 2:
            return Fraction(max(round(self._pictures / seconds), 1))
        return self.rate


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
