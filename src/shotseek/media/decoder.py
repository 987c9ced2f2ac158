"""Feed packets to the decoder, and as few of them as will do.

A *group* is a packet that is shown after all before it, its *anchor*, with the B-frames that follow it in the
file and are shown just ahead of it. About half of all frames are B-frames to which no other refers, and
those are skipped unless their group may hold a cut.
"""

import heapq
import statistics
from collections import deque
from collections.abc import Iterator
from typing import Protocol

import av

from shotseek.errors import MediaError
from shotseek.media import nvdec
from shotseek.media.frame import Frame, Scaler
from shotseek.media.pictures import MAX_PIXELS
from shotseek.media.source import Packet, Source

_LOW_RATE = 12  # frames a second, below which neighbours differ too much to leave any out
_CUT_GROWTH = 1.8  # an anchor this much larger than usual could not be predicted, so it may follow a cut
_LONGEST_GROUP = 32
_BACKLOG_BYTES = 64 * 2**20


class Demand(Protocol):
    """What the consumer of the frames wants. It is asked again for each group."""

    def next_time(self) -> float:
        """Return a time such that no frame before the one then showing is needed."""

    def wants_all(self, start: float, end: float) -> bool:
        """Tell whether no frame between these times may be skipped."""


class Decoder:
    """The frames of a source's picture, in order of display."""

    def __init__(self, source: Source, video: av.VideoStream, threads: int) -> None:
        self._source = source
        self._codec = video.codec_context
        self._codec.thread_type = "AUTO"
        self._on_gpu = self._codec.is_hwaccel
        self._codec.thread_count = 1 if self._on_gpu else threads
        self._codec.options = {"max_pixels": str(MAX_PIXELS)}
        self._tick = float(video.time_base or 1)
        self._may_skip = (video.average_rate or source.rate or 0) >= _LOW_RATE
        self._stated_size = video.width, video.height
        self._stated_aspect = video.sample_aspect_ratio
        self._scaler = Scaler()
        self._anchor_sizes: deque[int] = deque(maxlen=5)
        self._fed: list[int] = []  # a heap of the stamps of packets whose frames have not come out
        self._floor = -float("inf")  # frames stamped earlier are out of order, or lack their references
        self._count = 0
        self._failures = 0
        self._cause = "it holds no frames"

    def frames(self, demand: Demand) -> Iterator[Frame]:
        """Yield the frames that `demand` asks for, and others that had to be decoded on the way."""
        # Packets wait here until a frame needs them. If a key frame comes first, they are never decoded.
        backlog: list[tuple[list[Packet], bool]] = []
        backlog_bytes = 0
        for group in _groups(self._source.packets()):
            anchor = group[0]
            time, needed = _stamp(anchor) * self._tick, demand.next_time()
            can_restart = anchor.is_keyframe and not anchor.is_corrupt  # the file may end half-way through it
            if backlog and can_restart and time <= needed and self._source.stamps_are_display_times:
                backlog, backlog_bytes = [], 0
                yield from self._restart(_stamp(anchor))
            start = min(map(_stamp, group)) * self._tick
            skip = not self._may_hold_cut(anchor) and self._may_skip and not demand.wants_all(start, time)
            backlog.append((group, skip))
            backlog_bytes += sum(packet.size for packet in group)
            if time >= needed or backlog_bytes > _BACKLOG_BYTES:
                yield from self._feed(backlog)
                backlog, backlog_bytes = [], 0
        if demand.next_time() < float("inf") or not self._count:
            yield from self._feed(backlog)
        yield from self._decode(None)
        if not self._count:
            raise MediaError(f"Cannot decode the picture of {self._source.path}: {self._cause}.")

    def problem(self) -> str | None:
        """Say what was lost to damage, if anything."""
        return f"{self._failures} frames could not be decoded: {self._cause}." if self._failures else None

    def _may_hold_cut(self, anchor: Packet) -> bool:
        if anchor.is_keyframe:
            return True
        usual = statistics.median(self._anchor_sizes or [0])
        self._anchor_sizes.append(anchor.size)
        return anchor.size > _CUT_GROWTH * usual

    def _restart(self, stamp: int) -> Iterator[Frame]:
        """Empty the decoder, as for a seek to the key frame with this stamp."""
        if self._codec.is_open:
            yield from self._decode(None)
            self._codec.flush_buffers()
        self._fed.clear()
        self._floor = stamp

    def _feed(self, backlog: list[tuple[list[Packet], bool]]) -> Iterator[Frame]:
        for group, skip in backlog:
            for packet in group:
                self._codec.skip_frame = "NONREF" if skip and packet is not group[0] else "DEFAULT"
                if not packet.is_discard:
                    heapq.heappush(self._fed, _stamp(packet))
                yield from self._decode(packet)

    def _decode(self, packet: Packet | None) -> Iterator[Frame]:
        try:
            decoded = self._codec.decode(packet)
        except av.FFmpegError as error:
            if self._on_gpu:
                raise  # the fault may be the GPU's, and must not pass for damage
            self._cause = error.strerror or "unknown error"
            # A recording that starts between key frames is not damaged.
            self._failures += bool(self._count or (packet and packet.is_keyframe))
            return
        if self._on_gpu:
            self._vouch_for(packet, decoded)
        for raw in decoded:
            stamp = raw.pts
            if stamp is None or not self._source.stamps_are_display_times:
                stamp = self._fed[0] if self._fed else None
            if stamp is not None and stamp >= self._floor:
                yield self._place(raw, stamp)

    def _vouch_for(self, packet: Packet | None, decoded: list[av.VideoFrame]) -> None:
        is_damaged = packet is not None and packet.is_corrupt  # each decoder hides damage in its own way
        if is_damaged or not all(nvdec.is_exact(raw, self._codec.name, self._stated_size) for raw in decoded):
            raise MediaError(f"{self._source.path} must be decoded on the CPU.")

    def _place(self, raw: av.VideoFrame, stamp: int) -> Frame:
        passed = []
        while self._fed and self._fed[0] <= stamp:
            passed.append(heapq.heappop(self._fed))
        aspect = self._codec.sample_aspect_ratio  # of the latest frame; a container's overrules it
        if (raw.width, raw.height) == self._stated_size and not (aspect and self._source.is_broadcast):
            aspect = self._stated_aspect
        self._floor = stamp + 1
        self._count += 1
        return Frame(
            raw,
            time=max(stamp, 0) * self._tick,
            end=max(stamp + raw.duration, 0) * self._tick,
            cut_time=max(passed[len(passed) // 2] if passed else stamp, 0) * self._tick,
            number=self._count - 1,
            pixel_aspect=float(aspect or 1),
            scaler=self._scaler,
        )


def frame_times(source: Source) -> list[float]:
    """Return when each frame starts, and last when the video ends, without decoding any."""
    spans = sorted(
        (_stamp(packet), packet.duration or 0) for packet in source.packets() if not packet.is_discard
    )
    tick = float(source.video.time_base or 1) if source.video else 0
    return [max(stamp, 0) * tick for stamp, _ in spans] + [sum(spans[-1]) * tick if spans else 0]


def _groups(packets: Iterator[Packet]) -> Iterator[list[Packet]]:
    group: list[Packet] = []
    for packet in packets:
        if group and (_stamp(packet) >= _stamp(group[0]) or len(group) == _LONGEST_GROUP):
            yield group
            group = []
        group.append(packet)
    if group:
        yield group


def _stamp(packet: Packet) -> int:
    return packet.pts or 0
