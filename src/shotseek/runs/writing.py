"""Write six-column and XML run files."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from shotseek.errors import UsageError
from shotseek.files import PathLike, write_text
from shotseek.runs.reading import XML_ROOT, XML_RUN, XML_TOPIC
from shotseek.runs.run import Ranking, Run
from shotseek.runs.submission import Submission, is_word

RunFormat = Literal["trec", "xml"]

_DTD = f"https://www-nlpir.nist.gov/projects/tv2023/dtds/{XML_ROOT}.dtd"
_LARGEST_SCORE = 1e37  # leaves room below the largest float32


def run_format(path: PathLike, format: RunFormat | None) -> RunFormat:
    return format or ("xml" if ".xml" in Path(str(path).lower()).suffixes[-2:] else "trec")


def write_run(
    run: Run, path: PathLike, format: RunFormat = "trec", submission: Submission | None = None
) -> None:
    """Write `run` so that any scorer takes its hits in the order given. A `.gz` path is compressed."""
    if format not in ("trec", "xml"):
        raise UsageError(f"Cannot write a run as {format!r}. Choose trec or xml.")
    for topic, ranking in run.topics.items():
        if problem := _unwritable(topic, ranking):
            raise UsageError(f"Cannot write topic {topic} to {path}: {problem}.")
    lines = _xml if format == "xml" else _columns
    text = "".join(f"{line}\n" for line in lines(run, submission or Submission()))
    write_text(path, text)


def _unwritable(topic: str, ranking: Ranking) -> str | None:
    for name in topic, *ranking.ids:
        if not is_word(name):
            return f"the id {name!r} must be one word"
    if len(set(ranking.ids)) < len(ranking.ids):
        return "its ids must be distinct"
    if len(ranking.scores) != len(ranking.ids) or not np.all(np.abs(ranking.scores) < _LARGEST_SCORE):
        return "each id must have a finite score"
    return None


def _columns(run: Run, submission: Submission) -> Iterator[str]:
    for topic, ranking in run.topics.items():
        hits = zip(ranking.ids, _strictly_falling(ranking.scores), strict=True)
        for rank, (shot, score) in enumerate(hits, start=1):
            yield f"{submission.topic_prefix}{topic} Q0 {shot} {rank} {score} {submission.tag}"


def _strictly_falling(scores: Sequence[float]) -> list[str]:
    """Round scores to a step that float32 keeps, and put each at least one step below the one before.

    Scorers ignore ranks, trec_eval reads scores as float32, and both would reorder ties by id.
    """
    values = np.asarray(scores, np.float64)
    largest = max(np.abs(values).max(initial=0) or 1, 1e-9)
    decimals = -math.ceil(math.log10(4 * np.spacing(np.float32(largest))))
    position = np.arange(len(values))
    steps = np.minimum.accumulate(np.rint(values * 10.0**decimals) + position) - position
    return [f"{value:.{max(decimals, 0)}f}" for value in (steps / 10.0**decimals).tolist()]


def _xml(run: Run, submission: Submission) -> Iterator[str]:
    root = Element(XML_ROOT)
    results = SubElement(root, XML_RUN, submission.attributes())
    for topic, ranking in run.topics.items():
        result = SubElement(results, XML_TOPIC, tNum=topic, elapsedTime=f"{ranking.elapsed_seconds or 0:.3f}")
        for rank, shot in enumerate(ranking.ids, start=1):
            SubElement(result, "item", seqNum=str(rank), shotId=shot)
    indent(root, space="")
    yield f'<!DOCTYPE {XML_ROOT} SYSTEM "{_DTD}">'
    yield tostring(root, encoding="unicode")
