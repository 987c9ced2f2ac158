"""Score captions, answers and moments, with no library needed."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from shotseek.config import gather, validated
from shotseek.files import PathLike
from shotseek.models.checkpoint import full_spec, resolve
from shotseek.models.text_embedder import TextEmbedder
from shotseek.records import Floats
from shotseek.runs.answer_metrics import score_answers
from shotseek.runs.answers import Reply, read_answers
from shotseek.runs.caption_evaluation import Captions
from shotseek.runs.caption_evaluation import evaluate_captions as _evaluate_captions
from shotseek.runs.moment_metrics import score_moments
from shotseek.runs.moments import FoundMoments, read_found_moments, read_moment_queries
from shotseek.runs.questions import read_questions


def evaluate_answers(
    answers: PathLike | Iterable[Reply], references: PathLike, *, embedding: bool = False, **settings: Any
) -> dict[str, float]:
    """Accuracy and MRR, and the measures of NExT-QA or TRECVID VQA where the references are theirs."""
    replies = read_answers(answers) if isinstance(answers, str | os.PathLike) else answers
    return score_answers(replies, read_questions(references), _embedder(embedding, settings))


def evaluate_moments(moments: PathLike | Iterable[FoundMoments], references: PathLike) -> dict[str, float]:
    """R1, mAP and the highlight measures, in percent and under QVHighlights' names."""
    found = read_found_moments(moments) if isinstance(moments, str | os.PathLike) else moments
    return score_moments(found, read_moment_queries(references))


def evaluate_captions(
    captions: Captions,
    references: PathLike | Mapping[str, Sequence[str]],
    *,
    tokenised: bool = False,
    embedding: bool = False,
    coco: bool = False,
    **settings: Any,
) -> dict[str, float]:
    """BLEU, ROUGE-L, CIDEr and CIDEr-D. `embedding` adds a cosine, and `coco` adds METEOR and SPICE."""
    embed = _embedder(embedding, settings)
    return _evaluate_captions(captions, references, tokenised=tokenised, embed=embed, coco=coco)


def _embedder(wanted: bool, settings: Mapping[str, Any]) -> Callable[[list[str]], Floats] | None:
    chosen = validated(gather(None, None, settings))
    return TextEmbedder(resolve(full_spec(chosen.text_embedder)), chosen).embed_texts if wanted else None
