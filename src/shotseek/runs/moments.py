"""Read and write moment queries, their true windows, and predictions, as QVHighlights lays them out."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from shotseek.errors import FormatError
from shotseek.files import PathLike, read_text, write_text
from shotseek.runs.questions import ID_FIELDS, VIDEO_FIELDS, as_written, distinct, id_of
from shotseek.runs.tables import Row, named_rows, sentence

CLIP_SECONDS = 2
"""Highlights are rated, and predicted, for clips of this length."""

_LONGEST_SECONDS = 1e6


@dataclass(frozen=True)
class MomentQuery:
    """`windows` are the true starts and ends, and `ratings` each rater's 0 to 4 for a clip, where given."""

    id: str
    video: str
    text: str
    duration: float | None = None
    windows: tuple[tuple[float, float], ...] = ()
    ratings: Mapping[int, tuple[float, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class FoundMoments:
    """`windows` are start, end and score, best first. `saliency` has a score for each clip, or none."""

    id: str
    windows: Sequence[tuple[float, float, float]]
    saliency: Sequence[float] = ()


def read_moment_queries(path: PathLike) -> list[MomentQuery]:
    """Read QVHighlights' JSON Lines, or a table of video and query, with start and end if they are known."""
    rows = _rows(path, VIDEO_FIELDS, ["query"])
    return distinct(path, ((row.line, _query(row, number)) for number, row in rows), "queries")


def read_found_moments(path: PathLike) -> list[FoundMoments]:
    rows = _rows(path, ID_FIELDS, ["start"], ["end"])
    return distinct(path, ((row.line, _found(row, number)) for number, row in rows), "predictions")


def write_moments(path: PathLike, queries: Sequence[MomentQuery], found: Iterable[FoundMoments]) -> None:
    """Write QVHighlights' JSON Lines, in the order of the queries. Queries not in `found` are left out."""
    by_id = {moments.id: moments for moments in found}
    with_saliency = any(len(moments.saliency) for moments in by_id.values())
    lines = []
    for query in queries:
        if moments := by_id.get(query.id):
            record: dict[str, Any] = {"qid": as_written(query.id), "query": query.text, "vid": query.video}
            # The benchmark's scorer fails on an empty list. A window of no length overlaps nothing.
            record["pred_relevant_windows"] = list(map(_rounded, moments.windows)) or [[0, 0, 0]]
            if with_saliency:
                record["pred_saliency_scores"] = _rounded(moments.saliency) or [0]
            lines.append(json.dumps(record) + "\n")
    write_text(path, "".join(lines))


def _rounded(numbers: Iterable[float]) -> list[float]:
    return [round(float(number), 6) for number in numbers]


def _rows(path: PathLike, *wanted: Sequence[str]) -> Iterator[tuple[int, Row]]:
    if (rows := named_rows(path, read_text(path), *wanted)) is None:
        header = ",".join(names[0] for names in wanted)
        raise FormatError(f"{path} is neither JSON Lines nor a table with a header such as {header}.")
    return enumerate(rows, start=1)


def _query(row: Row, number: int) -> MomentQuery:
    windows = tuple((start, end) for start, end, *_ in _windows(row, "relevant_windows"))
    duration = None if row.get("duration") is None else row.as_number(row.get("duration"), "duration")
    clips = _numbers(row, row.items("relevant_clip_ids"), "clip id")
    ratings = [_numbers(row, scores, "rating") for scores in row.items("saliency_scores")]
    if ratings and (len(clips) != len(ratings) or len(set(map(len, ratings))) > 1 or not ratings[0]):
        raise row.error("saliency_scores must give each of relevant_clip_ids a rating from each rater.")
    if (
        ratings
        and not 0 <= min(clips) <= max(clips) + 1 <= (duration or 0) // CLIP_SECONDS < _LONGEST_SECONDS
    ):
        raise row.error("relevant_clip_ids must count two-second clips from 0, within the duration.")
    rated = dict(zip(map(int, clips), ratings, strict=False))
    video, text = row.id(*VIDEO_FIELDS), sentence(row.required("query"))
    return MomentQuery(id_of(row, number), video, text, duration, windows, rated)


def _found(row: Row, number: int) -> FoundMoments:
    if not row.has("pred_relevant_windows", "pred_saliency_scores", "start"):
        raise row.error("a prediction needs pred_relevant_windows. Give true windows as the references.")
    windows = [(start, end, sum(score)) for start, end, *score in _windows(row, "pred_relevant_windows")]
    saliency = _numbers(row, row.items("pred_saliency_scores"), "saliency score")
    return FoundMoments(id_of(row, number), windows, saliency)


def _windows(row: Row, name: str) -> Iterator[tuple[float, ...]]:
    """The list of this name, or else the one window in the fields `start` and `end`."""
    alone = [] if row.get("start", "end") is None else [[row.get("start"), row.get("end")]]
    for given in row.items(name) or alone:
        window = _numbers(row, given, "start, end or score of a window")
        if len(window) not in (2, 3) or window[1] < window[0]:
            raise row.error(f"a window must be a start, a later end and perhaps a score, not {given!r:.60}.")
        yield window


def _numbers(row: Row, values: object, what: str) -> tuple[float, ...]:
    if not isinstance(values, list):
        raise row.error(f"expected a list of numbers, each a {what}, but found {values!r:.60}.")
    return tuple(row.as_number(value, what) for value in values)
