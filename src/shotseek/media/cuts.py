"""Find shot boundaries from a tiny sketch of each frame."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from shotseek.media.frame import Frame


def mark_cuts(frames: Iterator[Frame]) -> Iterator[tuple[Frame, bool]]:
    """Yield each frame, and whether it starts a new shot."""
    waiting: deque[Frame] = deque()
    steps = [0.0, 0.0]
    last = None
    for frame in frames:
        steps.append(0.0 if last is None else float(np.abs(frame.sketch - last.sketch).mean()))
        last = frame
        waiting.append(frame)
        if len(waiting) > 2:
            del steps[:-5]
            yield waiting.popleft(), steps[2] > max(12, 3 * (sum(steps) - steps[2]) / 4)
    for frame in waiting:
        yield frame, False
