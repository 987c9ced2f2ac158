"""The atemporal probe (Buch and others, CVPR 2022), which picks one of a video's frames without a query.

It is a small transformer over frozen frame vectors, with no position encoding: order means nothing to it.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from shotseek.models.heads import Head
from shotseek.records import Floats, Indices

HEAD_WIDTH = 16

_MOST_FRAMES = 256  # that are compared at once; attention grows with their square


class Probe(Head):
    recipe = "atp"

    def logits(self, frames: Floats) -> Floats:
        """(groups, frames), for (groups, frames, dimensions) unit vectors."""
        return frame_logits(self.weights, frames, np)

    def pick(self, frames: Floats) -> Indices:
        """The place of the chosen frame in each group."""
        count = frames.shape[1]
        places = np.linspace(0, count - 1, min(count, _MOST_FRAMES)).round().astype(np.intp)
        return places[self.logits(frames[:, places]).argmax(axis=1)]


def frame_logits(weights: Mapping[str, Any], frames: Any, library: Any) -> Any:
    """(groups, frames), by `library`, which is NumPy or torch.

    The transformer corrects a preference for frames that are like the rest of their video and unlike the
    `centre` of all videos, which it would need many videos to learn by itself.
    """
    groups, count, _ = frames.shape
    frames = frames - weights["centre"]
    states = _normalised(frames) @ weights["in"]
    for layer in range(sum(name.startswith("attention") for name in weights)):
        mixed = _normalised(states) @ weights[f"attention_{layer}"]
        mixed = mixed.reshape(groups, count, 3, -1, HEAD_WIDTH).swapaxes(1, 3)
        scores = mixed[:, :, 0] @ mixed[:, :, 1].mT / HEAD_WIDTH**0.5
        scores = library.exp(scores - library.amax(scores, axis=-1, keepdims=True))
        attended = (scores / scores.sum(axis=-1, keepdims=True) @ mixed[:, :, 2]).swapaxes(1, 2)
        states = states + attended.reshape(states.shape) @ weights[f"attended_{layer}"]
        hidden = (_normalised(states) @ weights[f"up_{layer}"]).clip(0, None)
        states = states + hidden @ weights[f"down_{layer}"]
    typicality = (frames * frames.mean(axis=1, keepdims=True)).sum(axis=-1)
    return _normalised(states) @ weights["out"] + weights["typical"] * typicality


def _normalised(states: Any) -> Any:
    return states / ((states**2).mean(axis=-1, keepdims=True) + 1e-6) ** 0.5
