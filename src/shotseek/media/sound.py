"""One pass over a file, giving the sound of every track in mono pieces on the picture's clock."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import av
import numpy as np

from shotseek.media.decode import Decoded
from shotseek.media.master import Boundaries
from shotseek.media.pictures import is_still
from shotseek.media.source import Heartbeat, Packet, open_source
from shotseek.records import Floats, MediaInfo, Sound, SoundRequest

PIECE_SECONDS = 30
_SILENCE = 1e-4  # -80 dB: no more than the dither of 16 bits
_JITTER_SECONDS = 0.1  # stamps that stray less from the count of samples are rounded, and mark no gap
_OPPOSED = -0.5  # the correlation below which a channel is taken to be wired in reverse


def decode_sound(
    path: Path, shots: Boundaries, requests: Sequence[SoundRequest], *, heartbeat: Heartbeat | None = None
) -> Iterator[Sound | Decoded]:
    """Yield pieces, in time order for each track and request, and last a `Decoded` with the given shots.

    A piece starts at a multiple of `PIECE_SECONDS`, and only a track's last is shorter than that. Gaps are
    filled with silence, and silent pieces are left out. `shots` are in seconds.
    """
    spans = np.array(shots.spans, np.float64).reshape(-1, 2)
    if is_still(path):
        yield Decoded(MediaInfo(duration=0.0), spans, [])
        return
    with open_source(path, heartbeat) as source:
        tracks = {
            stream.index: [_Track(place, number, request.rate) for place, request in enumerate(requests)]
            for number, stream in enumerate(source.audio)
            if stream.codec_context
        }
        for packet in source.packets(tracks) if tracks else ():
            for time, frame in timed_frames(packet):
                for track in tracks[packet.stream_index]:
                    yield from track.add(time, frame)
        for of_stream in tracks.values():
            for track in of_stream:
                yield from track.finish()
        yield Decoded(source.info(None), spans, [], source.problem() if tracks else None)


def is_silent(samples: Floats) -> bool:
    return not np.abs(samples).max(initial=0) > _SILENCE


def timed_frames(packet: Packet) -> Iterator[tuple[float | None, av.AudioFrame]]:
    """A packet's frames, with the time of the first. The others follow on, whatever their stamps.

    A damaged packet gives nothing. The stamp of the next one puts the sound back in its place.
    """
    try:
        frames = packet.decode()
    except av.FFmpegError:
        return
    for place, frame in enumerate(frames):
        assert isinstance(frame, av.AudioFrame)
        time = frame.time if place == 0 else None
        frame.pts = None
        yield time, frame


class _Track:
    """Resamples one track for one request, and lays it into pieces at the times of its stamps."""

    def __init__(self, request: int, number: int, rate: int) -> None:
        self._request, self._number, self._rate = request, number, rate
        self._length = PIECE_SECONDS * rate
        self._resampler: av.AudioResampler | None = None
        self._format: object = None
        self._layout: av.AudioLayout | None = None
        self._expected = 0.0  # the time of the next frame
        self._cursor = 0  # where the next resampled sample goes, counted from time 0
        self._piece: Floats | None = None  # (samples, channels)
        self._first = 0  # where the piece begins

    def add(self, time: float | None, frame: av.AudioFrame) -> Iterator[Sound]:
        time = self._expected if time is None else time
        format = frame.format.name, frame.layout.name, frame.sample_rate
        if format != self._format or abs(time - self._expected) > _JITTER_SECONDS:
            yield from self._resample(None)
            self._format, self._layout = format, self._layout or frame.layout
            self._resampler = av.AudioResampler("flt", self._layout, self._rate, self._rate, threads=1)
            self._expected, self._cursor = time, round(time * self._rate)
        self._expected += frame.samples / frame.sample_rate
        yield from self._resample(frame)

    def finish(self) -> Iterator[Sound]:
        yield from self._resample(None)
        yield from self._end_piece(self._cursor - self._first)

    def _resample(self, frame: av.AudioFrame | None) -> Iterator[Sound]:
        for resampled in self._resampler.resample(frame) if self._resampler else ():
            yield from self._write(
                np.asarray(resampled.to_ndarray(), np.float32).reshape(resampled.samples, -1)
            )

    def _write(self, samples: Floats) -> Iterator[Sound]:
        early = min(max(self._first - self._cursor, 0), len(samples))  # before time 0, or already sent
        samples, self._cursor = samples[early:], self._cursor + early
        while len(samples):
            if self._cursor >= self._first + self._length:
                yield from self._end_piece(self._length)
                self._first = self._cursor - self._cursor % self._length
            if self._piece is None:
                self._piece = np.zeros((self._length, samples.shape[1]), np.float32)
            place = self._cursor - self._first
            count = min(len(samples), self._length - place)
            self._piece[place : place + count] = samples[:count]
            samples, self._cursor = samples[count:], self._cursor + count

    def _end_piece(self, length: int) -> Iterator[Sound]:
        piece, self._piece = self._piece, None
        if piece is not None and (mono := _mix(piece[: max(length, 0)])) is not None:
            yield Sound(self._request, self._number, self._first / self._rate, mono)


def _mix(piece: Floats) -> Floats | None:
    """The mean of the channels that sound, with those in opposite phase to the loudest turned over."""
    heard = [channel for channel in np.nan_to_num(piece.T, posinf=0, neginf=0) if not is_silent(channel)]
    if not heard:
        return None
    channels = np.array(heard)
    sizes = np.linalg.norm(channels, axis=1)
    opposed = channels @ channels[sizes.argmax()] < _OPPOSED * sizes * sizes.max()
    channels[opposed] *= -1
    return channels.mean(axis=0)
