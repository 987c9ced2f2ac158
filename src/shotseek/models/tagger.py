"""The sound tagger role: what can be heard in ten seconds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shotseek.models.model import Model
from shotseek.models.parts import Network, Parts
from shotseek.records import Floats

CLIP_SECONDS = 10  # the length of AudioSet's clips
MIN_SCORE = 0.3
_MIN_EXCLUSIVE_SCORE = 0.5  # where scores add up to 1, some label is always high
_MOST_TAGS = 6


@dataclass(frozen=True)
class Ear:
    """How a tagger is fed and read. `prepare` gives inputs of one shape for clips of any length."""

    rate: int
    labels: tuple[str, ...]
    exclusive: bool  # whether the model chooses one label, or scores each alone
    prepare: Callable[[Floats], Floats]


def padded(clip: Floats, rate: int) -> Floats:
    return np.pad(clip, (0, CLIP_SECONDS * rate - len(clip)))


class Tagger(Model):
    role = "sound tagger"

    @cached_property
    def ear(self) -> Ear:
        with self._loading():
            if self.checkpoint.backend == "panns":
                from shotseek.models import tagger_panns

                return tagger_panns.load_ear(self.checkpoint)
            self.require("hf")
            from shotseek.models import tagger_huggingface

            return tagger_huggingface.load_ear(self.checkpoint)

    def tag(self, clips: Sequence[Floats]) -> list[dict[str, float]]:
        """The sure labels of each clip, best first, for clips of up to `CLIP_SECONDS` at the ear's rate."""
        if not clips:
            return []
        inputs = np.stack([self.ear.prepare(clip) for clip in clips])
        (scores,) = self.network("sounds")(inputs)
        labels, least = self.ear.labels, _MIN_EXCLUSIVE_SCORE if self.ear.exclusive else MIN_SCORE
        return [
            {
                labels[index]: float(row[index])
                for index in np.argsort(-row, kind="stable")[:_MOST_TAGS]
                if row[index] >= least and labels[index].lower() != "silence"
            }
            for row in scores
        ]

    def _start(self, name: str) -> Network:
        if self.checkpoint.backend != "panns":
            return super()._start(name)
        with self._loading():
            from shotseek.models import tagger_panns

            return tagger_panns.load_network(self.checkpoint, self.device)

    def _load_parts(self) -> Parts:
        from shotseek.models import tagger_huggingface

        return tagger_huggingface.load_parts(self.checkpoint, self.ear)
