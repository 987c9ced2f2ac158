"""The detector role: the objects in a picture."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from shotseek.models.model import Model
from shotseek.models.parts import Parts
from shotseek.records import Detection, Floats, Pixels

MIN_SCORE = 0.5


class Detector(Model):
    role = "detector"

    def detect(self, pictures: Sequence[Pixels]) -> list[list[Detection]]:
        """The objects in each picture, surest first, for pictures in the card's view."""
        found: list[list[Detection]] = []
        # Padding to a common size would move the boxes, so only pictures of one shape share a batch.
        for _, alike in groupby(pictures, key=np.shape):
            scores, boxes = self.network("objects")(np.stack(list(alike)))
            found += map(self._detections, scores, boxes)
        return found

    def _detections(self, scores: Floats, boxes: Floats) -> list[Detection]:
        classes, best = scores.argmax(axis=1), scores.max(axis=1)
        centres, sizes = boxes[:, :2], boxes[:, 2:]
        corners = np.hstack([centres - sizes / 2, centres + sizes / 2]).clip(0, 1)
        return [
            Detection(int(classes[index]), float(best[index]), tuple(corners[index].tolist()))
            for index in np.argsort(-best, kind="stable")
            if best[index] >= MIN_SCORE
        ]

    def _load_parts(self) -> Parts:
        self.require("hf")
        from shotseek.models import huggingface

        return huggingface.load_detector(self.checkpoint)
