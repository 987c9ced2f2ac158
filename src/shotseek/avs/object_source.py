"""Detected objects as a source: does a frame hold the things that the query names, and as many?"""

from collections.abc import Sequence

import numpy as np

from shotseek.avs.mentions import Mention, Vocabulary
from shotseek.avs.query import Query
from shotseek.avs.scope import Scope
from shotseek.avs.source import Moment, Scores
from shotseek.records import Floats

# An encoder already knows what things are in a picture, but it counts badly.
_PRESENCE_WEIGHT = 0.02
_COUNT_WEIGHT = 0.2

_UNSURE, _SURE = 0.5, 0.95  # a detector's scores between which a detection counts in part
_PRESENCE_SHARE = 0.25  # of a mention's score, for one such object whatever their number


class ObjectSource:
    def __init__(self, scope: Scope, name: str, labels: Sequence[str]) -> None:
        self._scope, self._name = scope, name
        self._blank = np.full(scope.size, np.nan, np.float32)
        parts: list[tuple[np.ndarray, ...]] = []
        frame_count = 0
        for place, video in enumerate(scope.videos):
            done = scope.snapshot.finished[name].get(video.id)
            if done is None:
                continue
            first_row = scope.first_rows[place]
            self._blank[first_row : scope.first_rows[place + 1]] = 0
            if found := scope.snapshot.rows(name, video.id):
                rows = first_row + found["shot"] * (scope.by == "shot")
                parts.append((rows, frame_count + found["frame"], found["label"], found["score"]))
            frame_count += done.frames
        # A column each, with a value for every detection: by row, then by frame, then surest first.
        columns = zip(*parts or [(np.empty(0, np.intp),) * 4], strict=True)
        self._rows, self._frames, self._labels, scores = map(np.concatenate, columns)
        self._confidences = ((scores - _UNSURE) / (_SURE - _UNSURE)).clip(0, 1)
        self._frame_count = frame_count
        # Only classes that were ever seen: DETR lists some, such as "door", that it was never taught.
        seen = np.flatnonzero(np.bincount(self._labels)).tolist()
        self._vocabulary = Vocabulary((label, labels[label]) for label in seen)

    def scan(self, queries: Sequence[Query], *, exactly: bool = False) -> list[Scores | None]:
        return [self._answer(self._vocabulary.mentions(query.text)) for query in queries]

    def _answer(self, mentions: Sequence[Mention]) -> Scores | None:
        if not mentions:
            return None
        by_frame = np.mean([self._match(mention) for mention in mentions], axis=0)
        scores = self._blank.copy()
        np.fmax.at(scores, self._rows, by_frame[self._frames])

        def moment(row: int) -> Moment | None:
            begin, end = np.searchsorted(self._rows, [row, row + 1])
            if not scores[row] > 0:
                return None
            video, shot = self._scope.locate(row)
            index = (
                begin + by_frame[self._frames[begin:end]].argmax() - np.searchsorted(self._rows, row - shot)
            )
            return Moment.at(self._scope.snapshot.rows(self._name, video.id), int(index))

        counts = any(mention.most is not None for mention in mentions)
        return Scores(scores, scores.take, moment, _COUNT_WEIGHT if counts else _PRESENCE_WEIGHT)

    def _match(self, mention: Mention) -> Floats:
        """For each frame, from 0 to 1."""
        members = np.flatnonzero(self._labels == mention.label)
        frames = self._frames[members]
        places = np.arange(len(frames)) - np.searchsorted(frames, frames)

        def at_least(count: int) -> Floats:
            """The confidence of each frame's count-th surest detection."""
            sure, chosen = np.zeros(self._frame_count, np.float32), places == count - 1
            sure[frames[chosen]] = self._confidences[members[chosen]]
            return sure

        right_number = at_least(mention.least)
        if mention.most is not None:
            right_number *= 1 - at_least(mention.most + 1)
        return _PRESENCE_SHARE * at_least(1) + (1 - _PRESENCE_SHARE) * right_number
