"""The detector, run on retrieved frames alone."""

from collections.abc import Sequence

import numpy as np

from shotseek.config import Settings
from shotseek.english import plural
from shotseek.models.checkpoint import full_spec, resolve
from shotseek.models.detector import MIN_SCORE, Detector
from shotseek.qa.frames import Frame, look_once
from shotseek.qa.wording import telling
from shotseek.records import Floats, Pixels
from shotseek.store.cache import Cache


class Spotter:
    def __init__(self, settings: Settings, cache: Cache) -> None:
        self._detector, self._cache = Detector(resolve(full_spec(settings.detector)), settings), cache
        self._shelf = f"objects {self._detector.checkpoint} {settings.precision}"

    def spot(self, thing: str, frames: Sequence[Frame]) -> Floats | None:
        """How sure it is in each frame, from 0 to 1. None unless the thing is just one of its classes.

        Not even a synonym will do, since "a girl" is more than a person.
        """
        card, name = self._detector.card, " ".join(word for word, *_ in telling(thing))
        labels = [
            place for place, label in enumerate(card.labels) if name in (label.lower(), plural(label.lower()))
        ]
        if not (name and labels):
            return None
        found = look_once(frames, self._cache, self._shelf, card.view, self._detect)
        best = np.array([scores[labels].max() for scores in found], np.float32)
        return ((best - MIN_SCORE) / (1 - MIN_SCORE)).clip(0)

    def _detect(self, pictures: Sequence[Pixels]) -> list[Floats]:
        """The best score for each class."""
        best = np.zeros((len(pictures), len(self._detector.card.labels)), np.float32)
        for scores, detections in zip(best, self._detector.detect(pictures), strict=True):
            for detection in reversed(detections):
                scores[detection.label] = detection.score
        return list(best)
