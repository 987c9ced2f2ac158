"""Selects, as editors call them: the stretches of footage to hand over, in order."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from shotseek.errors import MediaError, UsageError
from shotseek.export.timecode import Timebase
from shotseek.media.clips import TIE_SECONDS
from shotseek.media.listing import fingerprint
from shotseek.records import MediaInfo
from shotseek.store.catalogue import Video


@dataclass(frozen=True)
class Select:
    """`start` and `end` are None for an imported shot without times. `time` is that of the best frame."""

    rank: int
    video: Video
    shot: int  # from 0
    start: float | None
    end: float | None
    thumbnail: Path | None = None
    time: float | None = None
    score: float | None = None
    text: str | None = None

    @cached_property
    def info(self) -> MediaInfo:
        return self.video.info

    @property
    def shot_id(self) -> str:
        return self.video.shot_id(self.shot)

    @property
    def path(self) -> Path:
        return Path(self.video.path)

    @property
    def name(self) -> str:
        """The file's name, or else the video's id, as one line that any format can hold."""
        return one_line(self.path.name if self.video.has_file else self.video.id)

    @property
    def is_still(self) -> bool:
        return bool(self.info.width) and not self.info.duration

    def require_unchanged(self) -> None:
        if self.video.is_online and fingerprint(self.path) != self.video.fingerprint:
            raise MediaError(f"{self.path} has changed since it was indexed. Index it again.")

    @property
    def timebase(self) -> Timebase | None:
        rate = self.info.frame_rate
        return Timebase.of(rate, self.info.timecode) if rate and self.start is not None else None

    def frame_at(self, time: float | None, timebase: Timebase) -> int:
        """The frame that begins nearest a time, counted from the file's first."""
        return max(round(((time or 0) - self.info.picture_start + TIE_SECONDS) * timebase.rate), 0)

    def frames(self, timebase: Timebase) -> range:
        """The frames from the file's first, counted at this rate. There is always one."""
        first, after, length = (
            self.frame_at(time, timebase) for time in (self.start, self.end, self.info.duration)
        )
        first = min(first, length - 1) if length else first
        return range(first, max(after, first + 1))

    def origin(self, timebase: Timebase) -> int:
        """The camera's timecode of the file's first frame, as a number of frames."""
        own = self.timebase or timebase
        return own.frame(self.info.timecode) * timebase.base // own.base

    def timecodes(self) -> tuple[str, str] | None:
        """Of the first frame, and of the one after the last."""
        if not (timebase := self.timebase):
            return None
        frames, origin = self.frames(timebase), self.origin(timebase)
        return timebase.label(origin + frames.start), timebase.label(origin + frames.stop)

    def second_of(self, label: str) -> float:
        """When the frame with this timecode begins."""
        if not (timebase := self.timebase):
            raise UsageError(f"{self.video.id} has no timecodes. Give its start and end in seconds.")
        frame = timebase.frame(label)
        if re.findall(r"\d", timebase.label(frame)) != re.findall(r"\d", label):
            raise UsageError(
                f"{label!r:.60} is no timecode at {timebase} frames a second, as 00:00:05:00 is."
            )
        frame = (frame - self.origin(timebase)) % timebase.frame("24:00:00:00")
        if frame > self.frame_at(self.info.duration, timebase) + 1:
            first = timebase.label(self.origin(timebase))
            raise UsageError(f"{label} is outside {self.video.id}, whose timecodes start at {first}.")
        return round(self.info.picture_start + float(frame / timebase.rate), 6)


def widened(video: Video, start: float, end: float, handles: float) -> tuple[float, float]:
    """A span with `handles` seconds more on each side, as far as the picture goes."""
    info = video.info
    length = math.inf if info.duration is None else info.duration
    # V3C's master shots end where their last frame begins.
    for shot in np.flatnonzero(np.abs(video.shots[:, 1] - end) < 1e-6)[-1:]:
        following = video.shots[shot + 1, 0] if shot + 1 < len(video.shots) else length
        if info.frame_rate and 0 < (following - end) * info.frame_rate < 1.5:
            end = float(following)
    earliest = info.picture_start if end > info.picture_start else 0.0
    return round(max(start - handles, earliest), 6), round(min(end + handles, length), 6)


def one_line(text: str) -> str:
    return " ".join("".join(letter if letter.isprintable() else " " for letter in text).split())
