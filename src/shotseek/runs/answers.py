"""Read and write a system's answers: NExT-QA predictions, TRECVID VQA runs, or JSON Lines."""

import json
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, get_args

from shotseek.english import name_some
from shotseek.errors import ShotseekWarning, UsageError
from shotseek.files import PathLike, line_error, read_text, write_text
from shotseek.runs.questions import (
    ID_FIELDS,
    Question,
    as_written,
    distinct,
    id_of,
    place_of,
    video_of,
    vqa_rows,
)
from shotseek.runs.tables import Row, csv_text, is_json, json_values, named_rows, names_any

AnswerFormat = Literal["jsonl", "nextqa", "vqa2025", "vqa2026"]

GENERATED_ANSWERS = 10
"""How many distinct answers to an open question TRECVID 2026 wants."""

_ANSWER_FIELDS = ("prediction", "answers", "answer")


@dataclass(frozen=True)
class Reply:
    """A system's answers to one question, best first. There may be none.

    `choice` is the first one's place among the question's choices, where the text might not tell.
    `details`, such as confidence and evidence, are written to JSON Lines only.
    """

    id: str
    answers: tuple[str, ...]
    seconds: float = 0.0
    choice: int | None = None
    video: str | None = None
    details: Mapping[str, Any] = field(default_factory=dict)


def answer_format(path: PathLike, questions: Sequence[Question], format: str | None = None) -> AnswerFormat:
    """The format to write, told by the name unless given. Call it before any work, to refuse early."""
    by_suffix = {".jsonl": "jsonl", ".csv": "vqa2025", ".json": "vqa2026"}
    if any(question.layout == "nextqa" for question in questions):
        by_suffix[".json"] = "nextqa"
    suffix = Path(Path(path).name.lower().removesuffix(".gz")).suffix
    chosen: Any = format or by_suffix.get(suffix, "jsonl")
    if chosen not in get_args(AnswerFormat):
        raise UsageError(f"There is no format {format!r}. Choose from {', '.join(get_args(AnswerFormat))}.")
    needs = {"nextqa": "choices", "vqa2025": "video", "vqa2026": "video"}.get(chosen)
    if needs and (unfit := [question.id for question in questions if not getattr(question, needs)]):
        raise UsageError(
            f"{path} would be a {chosen} run, but questions {name_some(unfit, 3)} have no {needs}. "
            "Name a .jsonl file."
        )
    return chosen


def write_answers(
    path: PathLike, questions: Sequence[Question], replies: Iterable[Reply], format: str | None = None
) -> None:
    """Write the replies in the order of the questions. Questions without a reply are left out."""
    by_id = {reply.id: reply for reply in replies}
    pairs = [(question, by_id[question.id]) for question in questions if question.id in by_id]
    match answer_format(path, questions, format):
        case "jsonl":
            text = "".join(json.dumps(_plain(*pair), default=str) + "\n" for pair in pairs)
        case "nextqa":
            text = json.dumps({pair[0].id: _prediction(*pair) for pair in pairs}, indent=1) + "\n"
        case "vqa2025":  # with no guard against formulas, as NIST compares the very text
            entries = [_entry(*pair) for pair in pairs]
            text = csv_text(
                [e["Q_ID"], e["Video_ID"], *row.values()] for e in entries for row in e["Answers"]
            )
        case "vqa2026":
            entries = [_entry(*pair) for pair in pairs]
            text = json.dumps(entries, indent=1) + "\n"
            _warn_of_too_few(questions, entries)
    write_text(path, text)


def _plain(question: Question, reply: Reply) -> dict[str, Any]:
    return {
        "id": as_written(question.id),
        "video": question.video,
        "question": question.text,
        "answer": next(iter(reply.answers), None),
        "answers": reply.answers,
        "choice": chosen_place(question, reply),
        "seconds": round(reply.seconds, 3),
        **reply.details,
    }


def chosen_place(question: Question, reply: Reply) -> int | None:
    """Which of the question's choices the reply puts first."""
    if reply.choice is None and reply.answers:
        return place_of(reply.answers[0], question.choices)
    return reply.choice


def _prediction(question: Question, reply: Reply) -> dict[str, int | None]:
    place = chosen_place(question, reply)
    return {"prediction": -1 if place is None else place, "answer": question.choice}


def _entry(question: Question, reply: Reply) -> dict[str, Any]:
    """TRECVID wants every choice ranked and unchanged, or else distinct answers with the time spent."""
    if question.choices:
        order = {answer: rank for rank, answer in enumerate(dict.fromkeys(reply.answers))}
        texts, time = sorted(question.choices, key=lambda choice: order.get(choice, len(order))), {}
    else:
        spellings: dict[str, str] = {}
        for answer in filter(None, (" ".join(answer.split()) for answer in reply.answers)):
            spellings.setdefault(answer.casefold(), answer)
        texts, time = list(spellings.values())[:GENERATED_ANSWERS], {"Time": round(reply.seconds, 3)}
    answers = [{"Rank": rank, "Answer": text, **time} for rank, text in enumerate(texts, start=1)]
    return {"Q_ID": as_written(question.id), "Video_ID": question.video, "Answers": answers}


def _warn_of_too_few(questions: Sequence[Question], entries: Sequence[Mapping[str, Any]]) -> None:
    counts = {str(entry["Q_ID"]): len(entry["Answers"]) for entry in entries}
    if short := [q.id for q in questions if counts.get(q.id, 0) < (len(q.choices) or GENERATED_ANSWERS)]:
        message = (
            f"NIST's validator wants every choice, or {GENERATED_ANSWERS} distinct answers, "
            f"for each question. These have fewer: {name_some(short)}."
        )
        warnings.warn(message, ShotseekWarning, stacklevel=3)


def read_answers(path: PathLike) -> list[Reply]:
    """Read answers in any format that shotseek writes, as JSON keyed by id, or as a table with a header."""
    text = read_text(path)
    if is_json(path, text):
        rows = [row for line, value in json_values(path, text) for row in _unkeyed(Row(path, line, value))]
    elif (table := named_rows(path, text, ID_FIELDS, _ANSWER_FIELDS)) is not None:
        rows = list(table)
    else:
        rows = list(_vqa2025(path, text))
    if not any(row.has("rank") for row in rows):
        return distinct(path, ((row.line, _reply(row, n)) for n, row in enumerate(rows, start=1)), "answers")
    groups: dict[str, list[Row]] = {}
    for row in rows:
        groups.setdefault(row.id(*ID_FIELDS), []).append(row)
    return [Reply(id, _ranked(group), video=video_of(group[0])) for id, group in groups.items()]


def _unkeyed(row: Row) -> Iterator[Row]:
    """The record itself, or else those that it holds by id."""
    if row.has(*ID_FIELDS, *_ANSWER_FIELDS):
        yield row
        return
    for id, value in row.record.items():
        fields = value if isinstance(value, dict) else {"prediction": value}
        others = {name: item for name, item in fields.items() if not names_any([name], ID_FIELDS)}
        yield Row(row.path, row.line, {**others, "id": id})


def _vqa2025(path: PathLike, text: str) -> Iterator[Row]:
    for line, cells in vqa_rows(path, text, "id,answer"):
        row = Row(path, line, dict(zip(("qid", "video", "rank", "answer"), cells, strict=False)))
        if len(cells) not in (4, 5):
            problem = f"expected Q_ID,Video_ID,Rank,Answer and perhaps Time, but found {len(cells)} columns."
            raise line_error(path, line, problem)
        for seconds in cells[4:]:  # which the end of an answer with a bare comma would pass for
            row.as_number(seconds, "time in column 5")
        yield row


def _reply(row: Row, number: int) -> Reply:
    if not row.has(*_ANSWER_FIELDS):
        raise row.error(f"this record has no answer. Fill in {' or '.join(_ANSWER_FIELDS)}.")
    # NExT-QA's predictions carry the right answer too, which must never stand in for a missing prediction.
    given = row.get("prediction") if row.has("prediction") else row.get(*_ANSWER_FIELDS)
    listed = row.as_list(given)
    if any(isinstance(item, dict) for item in listed):
        answers = _ranked([Row(row.path, row.line, item) for item in listed])
    else:
        answers = tuple(row.as_text(item, "answer") for item in listed)
    places = (place for place in (row.get("choice"), given) if type(place) is int)
    return Reply(id_of(row, number), answers, choice=next(places, None), video=video_of(row))


def _ranked(rows: Sequence[Row]) -> tuple[str, ...]:
    by_rank: dict[float, str] = {}
    for row in rows:
        if (rank := row.as_number(row.get("rank"), "rank")) in by_rank:
            raise row.error(f"rank {rank:g} is repeated for one question. Give each answer its own.")
        by_rank[rank] = row.as_text(row.raw("answer"), "answer")
    return tuple(by_rank[rank] for rank in sorted(by_rank))
