"""Choose the frames to answer from (SeViLA: Yu and others, NeurIPS 2023)."""

from collections.abc import Sequence

import numpy as np

from shotseek.errors import UsageError
from shotseek.qa.answers import Method
from shotseek.qa.frames import Frame, spread
from shotseek.qa.prompts import localizer_prompt
from shotseek.qa.retrieval import Clip, Retriever
from shotseek.qa.witness import Witness, Witnesses
from shotseek.qa.wording import Asked
from shotseek.records import Floats

CANDIDATES = 32
SHORTLIST = 2  # frames for the localizer, for each that is kept

ODDS_PER_COSINE = 50  # the log-odds that a unit of the encoders' cosine is worth


def localize(localizer: Witness, frames: Sequence[Frame], asked: Asked) -> Floats:
    """For each frame, the log-odds of "yes, it has what the question needs"."""
    return localizer.odds(frames, localizer_prompt(asked.text, asked.choices))


def choose(
    asked: Asked, retriever: Retriever, witnesses: Witnesses, method: Method, count: int
) -> list[Clip]:
    """The best frames, best first."""
    video, subject = retriever.video, asked.subject or asked.text
    if method in ("auto", "text"):
        method = "shortlist" if witnesses.has_localizer else "encoder"
        if video and not asked.subject:
            method = "uniform"
        elif video and not retriever.reads_text:
            method = "localize"
    if method in ("uniform", "voting") or (method == "localize" and video):
        if not video:
            raise UsageError(f"The method {method} takes frames from one video. Name it with --video.")
        frames = spread(video, CANDIDATES if method == "localize" else count)
        clips = [clip for clip in retriever.shown(list(map(Clip, frames))) if clip.is_shown]
    else:
        wanted = {"shortlist": SHORTLIST * count, "localize": CANDIDATES}.get(method, count)
        clips = retriever.frames(subject, wanted)
    if method not in ("shortlist", "localize"):
        return clips
    odds = localize(witnesses.localizer, [clip.frame for clip in clips], asked)
    if method == "shortlist":
        odds = odds + ODDS_PER_COSINE * np.array([clip.relevance for clip in clips])
    return [clips[place] for place in np.argsort(-odds, kind="stable")[:count]]
