"""Score answers and moments, with no library needed."""

import os
from collections.abc import Iterable
from typing import Any

from shotseek.api.captions import sentence_embedder
from shotseek.files import PathLike
from shotseek.runs.answer_metrics import score_answers
from shotseek.runs.answers import Reply, read_answers
from shotseek.runs.moment_metrics import score_moments
from shotseek.runs.moments import FoundMoments, read_found_moments, read_moment_queries
from shotseek.runs.questions import read_questions


def evaluate_answers(
    answers: PathLike | Iterable[Reply], references: PathLike, *, embedding: bool = False, **settings: Any
) -> dict[str, float]:
    """Accuracy and MRR, and the measures of NExT-QA or TRECVID VQA where the references are theirs."""
    replies = read_answers(answers) if isinstance(answers, str | os.PathLike) else answers
    return score_answers(replies, read_questions(references), sentence_embedder(embedding, settings))


def evaluate_moments(moments: PathLike | Iterable[FoundMoments], references: PathLike) -> dict[str, float]:
    """R1, mAP and the highlight measures, in percent and under QVHighlights' names."""
    found = read_found_moments(moments) if isinstance(moments, str | os.PathLike) else moments
    return score_moments(found, read_moment_queries(references))
