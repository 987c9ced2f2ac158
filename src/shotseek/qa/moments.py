"""Score a video's frames for a text, and merge the scores into windows."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from shotseek.errors import LibraryError
from shotseek.qa.answers import MomentMethod, Window
from shotseek.qa.frames import Frame, spread, viewable
from shotseek.qa.localizer import ODDS_PER_COSINE, localize
from shotseek.qa.retrieval import Retriever
from shotseek.qa.witness import Witnesses
from shotseek.qa.wording import Asked
from shotseek.records import known

_STEP_SECONDS = 2  # between the frames that the localizer scores
_SHORTLIST = 16
_BACKGROUND = 0.4  # the share of a video that is taken to lie outside any moment, at least
_LEVEL = 0.45  # from the background's score to the best: the level above which a frame counts for a window

Values = NDArray[np.float64]


@dataclass(frozen=True)
class Curve:
    """Frames in order of time, each with the stretch for which it stands."""

    starts: Values
    ends: Values
    scores: Values

    def windows(self, count: int) -> list[Window]:
        """Each is the stretch that stands highest above the level, in all, among what the earlier ones left.

        So a weak frame within a moment does not split it, and a lone good frame does not outrank it.
        """
        if not len(self.scores):
            return []
        found: list[Window] = []
        seconds, free = np.maximum(self.ends - self.starts, 1e-3), [slice(0, len(self.scores))]
        background = np.quantile(self.scores, _BACKGROUND, weights=seconds, method="inverted_cdf")
        while free and len(found) < count:
            best = max(self.scores[part].max() for part in free)
            if found and best <= background:
                break
            gains = (self.scores - background - _LEVEL * (best - background)) * seconds
            (_, first, stop), part = max(
                ((richest(gains, part), part) for part in free), key=lambda each: each[0]
            )
            mean = float(np.average(self.scores[first:stop], weights=seconds[first:stop]))
            score = min(mean, found[-1].score) if found else mean
            found.append(Window(known(self.starts[first]) or 0.0, known(self.ends[stop - 1]) or 0.0, score))
            free.remove(part)
            free += [
                rest for rest in (slice(part.start, first), slice(stop, part.stop)) if rest.start < rest.stop
            ]
        return found

    def every(self, seconds: float) -> list[float]:
        """The score in the middle of each clip of this length."""
        if not len(self.scores):
            return []
        middles = np.arange(seconds / 2, self.ends[-1], seconds)
        return np.interp(middles, (self.starts + self.ends) / 2, self.scores).tolist()


def richest(gains: Values, part: slice) -> tuple[float, int, int]:
    """The greatest sum of neighbours in a part, with its first place and stop. Ties go to the longer."""
    sums = np.concatenate([[0], np.cumsum(gains[part])])
    ending = sums[1:] - np.minimum.accumulate(sums[:-1])
    stop = len(ending) - int(ending[::-1].argmax())
    return float(ending[stop - 1]), part.start + int(sums[:stop].argmin()), part.start + stop


def score_frames(asked: Asked, retriever: Retriever, witnesses: Witnesses, method: MomentMethod) -> Curve:
    video = retriever.video
    assert video
    start, end = video.shots[0, 0], video.shots[-1, 1]
    if math.isnan(end):
        raise LibraryError(f"{video.id} was imported without times, so it has no moments. Index its file.")
    if method == "auto" and witnesses.has_localizer:
        method = "shortlist"
    if method == "localize" or not retriever.reads_text:
        count = max(round((end - start) / _STEP_SECONDS), 1)
        frames = viewable(retriever.snapshot, spread(video, count))
        odds = localize(witnesses.localizer, list(frames.values()), asked)
        edges = start + (end - start) / count * np.array([*frames, count])
        return Curve(edges[:-1], edges[1:], np.exp(-np.logaddexp(0, -odds.astype(np.float64))))
    rows, cosines = retriever.curves(video, retriever.embed([asked.text]))
    scores = cosines[:, 0].astype(np.float64)
    if method == "shortlist" and rows:
        best = np.argsort(-scores, kind="stable")[:_SHORTLIST]
        listed = [Frame(video, int(rows["shot"][place]), float(rows["time"][place])) for place in best]
        if frames := viewable(retriever.snapshot, listed):
            odds = localize(witnesses.localizer, list(frames.values()), asked)
            scores[best[list(frames)]] += (odds - odds.mean()) / ODDS_PER_COSINE
    return Curve(rows.get("start", scores), rows.get("end", scores), scores)
