"""The caption methods, each a choice among the same few steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from shotseek.models.language import LanguageModel
from shotseek.vtt.merging import merge, merge_graphs


@dataclass(frozen=True)
class Method:
    positions: tuple[float, ...]  # of the frames that are captioned, as shares of the shot
    drafts: int  # the most that count from one captioner and frame
    order: Literal["agreement", "edit distance", "similarity"]
    merge: Callable[[LanguageModel, Sequence[Sequence[str]]], list[str]] | None = None


_THREE_FRAMES = (1 / 3, 1 / 2, 3 / 4)

METHODS = {
    "auto": Method(_THREE_FRAMES, 8, "agreement"),
    "middle": Method((1 / 2,), 1, "agreement"),
    "consensus": Method(_THREE_FRAMES, 1, "edit distance"),
    "rerank": Method(_THREE_FRAMES, 1, "similarity"),
    "refine": Method(_THREE_FRAMES, 1, "similarity", merge),
    "graph": Method(_THREE_FRAMES, 1, "similarity", merge_graphs),
}


def evenly(count: int) -> tuple[float, ...]:
    """The middles of `count` equal parts of a shot."""
    return tuple((part + 0.5) / count for part in range(count))
