"""The frames that show at given times, read without going through the whole file."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

from shotseek.errors import MediaError, UsageError
from shotseek.media.decoder import Decoder
from shotseek.media.frame import Frame
from shotseek.media.pictures import fit, is_still, read_image
from shotseek.media.sampling import EPSILON
from shotseek.media.source import open_source
from shotseek.records import Pixels, View

_FAR_SECONDS = 30  # across a longer gap, seeking is quicker than reading on


def frames_at(path: Path, times: Sequence[float], view: View) -> list[Pixels]:
    """The upright picture that shows at each time, in the order given. After the end it is the last one."""
    if not all(map(math.isfinite, times)):
        raise UsageError(f"The times of frames must be finite numbers of seconds, not {list(times)}.")
    if is_still(path):
        return [fit(read_image(path), view)] * len(times)
    wanted = _Wanted(sorted(set(times)))
    pictures: dict[float, Pixels] = {}
    while wanted.times:
        pictures |= {time: frame.pixels(view) for time, frame in _read_nearby(path, wanted)}
    return [pictures[time] for time in times]


class _Wanted:
    """The times that are still to be read, as a decoder's `Demand`."""

    def __init__(self, times: Sequence[float]) -> None:
        self.times = deque(times)

    def next_time(self) -> float:
        return self.times[0] + EPSILON if self.times else math.inf

    def wants_all(self, start: float, end: float) -> bool:
        return next((time <= end for time in self.times if time + EPSILON >= start), False)


def _read_nearby(path: Path, wanted: _Wanted) -> Iterator[tuple[float, Frame]]:
    """Take times from `wanted` until the next is far enough away for a new seek."""
    with open_source(path) as source:
        if source.video is None:
            raise MediaError(f"{path} has no picture.")
        can_seek = source.seek(wanted.times[0])
        showing: Frame | None = None
        for frame in Decoder(source, source.video, threads=0).frames(wanted):
            while wanted.next_time() < frame.time:
                yield wanted.times.popleft(), showing or frame
                if not wanted.times or (can_seek and wanted.times[0] > frame.time + _FAR_SECONDS):
                    return
            showing = frame
        while showing and wanted.times:
            yield wanted.times.popleft(), showing
