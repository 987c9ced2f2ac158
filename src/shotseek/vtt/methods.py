"""The caption methods, each a choice among the same few steps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from shotseek.models.language import LanguageModel
from shotseek.vtt.merging import merge, merge_graphs
from shotseek.vtt.selecting import Scorer, agreement_and_similarity, edit_closeness, similarity


@dataclass(frozen=True)
class Method:
    """Frames are given as shares of a shot's length."""

    captioned: tuple[float, ...]
    score: Scorer
    compared: tuple[float, ...] = ()  # with each draft, by a dual encoder
    drafts: int = 1  # the most that count from one captioner and frame
    merge: Callable[[LanguageModel, Sequence[Sequence[str]]], list[str]] | None = None


def evenly(count: int) -> tuple[float, ...]:
    """The middles of `count` equal parts of a shot."""
    return tuple((part + 0.5) / count for part in range(count))


_SPREAD = (0.2, 0.5, 0.8)
_CONSENSUS = Method((1 / 3, 1 / 2, 3 / 4), edit_closeness)
_RERANK = Method(_SPREAD, similarity, compared=evenly(8))

METHODS = {
    "auto": Method(_SPREAD, agreement_and_similarity, compared=_SPREAD, drafts=4),
    "middle": replace(_CONSENSUS, captioned=(1 / 2,)),
    "consensus": _CONSENSUS,
    "rerank": _RERANK,
    "refine": replace(_RERANK, merge=merge),
    "graph": replace(_RERANK, merge=merge_graphs),
}
