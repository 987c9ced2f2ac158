"""Whether frames show a thing, by what the answerer, the encoders and the detector each make of it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from shotseek.machine import in_parallel
from shotseek.qa.frames import Frame
from shotseek.qa.prompts import answerer_prompt
from shotseek.qa.retrieval import Retriever
from shotseek.qa.witness import Witnesses
from shotseek.qa.wording import Asked
from shotseek.records import Floats

# Each encoder has cosines of its own size, so a thing is measured against these, in standard deviations.
_ANYTHING = (
    "a person", "an animal", "a vehicle", "a building", "a room", "a street", "a landscape", "food", "a tool",
    "a machine", "a plant", "a toy", "a sign", "a screen", "a drawing", "a crowd", "water", "the sky",
    "furniture", "clothes", "a sport", "a stage", "a container", "an instrument",
)  # fmt: skip
_MOST_DEVIATIONS = 2.5  # an encoder takes a blue car for a red one, so a sure answerer must outweigh it
_DETECTED, _UNDETECTED = 7, -1  # log-odds


def presence(
    asked: Asked, frames: Sequence[Frame], retriever: Retriever, witnesses: Witnesses, *, must_guess: bool
) -> Floats:
    """For each frame, the log-odds that it shows what is sought, or NaN where a server would not say."""
    looks: list[Callable[[], Any]] = [
        lambda: witnesses.answerer.odds(frames, answerer_prompt(asked)),
        lambda: standing(asked.sought, frames, retriever),
        lambda: witnesses.spotter.spot(asked.sought, frames),
    ]
    # Side by side, so that one model works while another loads or waits for its frames.
    odds, deviations, sure = in_parallel(lambda look: look(), looks)
    if witnesses.answerer.is_remote and not must_guess:
        odds[odds == 0] = np.nan
    odds += deviations.clip(-_MOST_DEVIATIONS, _MOST_DEVIATIONS)
    if sure is not None:
        odds += _UNDETECTED + (_DETECTED - _UNDETECTED) * sure
    return odds


def standing(thing: str, frames: Sequence[Frame], retriever: Retriever) -> Floats:
    """How far a thing stands out among all things, in the stored frame that is nearest to each of these."""
    vectors, found = retriever.embed([thing, *_ANYTHING]), np.zeros(len(frames), np.float32)
    for place, frame in enumerate(frames):
        rows, cosines = retriever.curves(frame.video, vectors)
        if len(own := np.flatnonzero(np.equal(rows.get("shot", []), frame.shot))):
            cosine, *others = cosines[own[np.abs(rows["time"][own] - frame.time).argmin()]]
            found[place] = (cosine - np.mean(others)) / max(np.std(others), 1e-6)
    return found
