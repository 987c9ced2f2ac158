"""Read questions, with their right answers where the file has them: NExT-QA, TRECVID VQA, or plain rows."""

import csv
import itertools
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from shotseek.english import name_some
from shotseek.errors import FormatError, ShotseekWarning, UsageError
from shotseek.files import PathLike, line_error, numbered_lines, read_text
from shotseek.runs.tables import DELIMITERS, Row, checked_id, named_rows, sentence

Layout = Literal["plain", "nextqa", "vqa2025", "vqa2026"]

ID_FIELDS = ("qid", "question_id", "id")
VIDEO_FIELDS = ("video", "video_id", "vid", "clip", "video_name")
_ANSWER_FIELDS = ("answer", "correct_answer", "answers")

_VQA_ROW = re.compile(rf'\s*"?\d+"?\s*([{DELIMITERS}])')
_SPACE_BEFORE_QUOTE = re.compile(r' +"')


@dataclass(frozen=True)
class Question:
    """`video` is as the file spells it, or None for a question to the whole library.

    `answers` are the right ones, if the file gives any, and `choice` is the right one's place in `choices`.
    """

    id: str
    video: str | None
    text: str
    choices: tuple[str, ...] = ()
    answers: tuple[str, ...] = ()
    choice: int | None = None
    type: str | None = None
    layout: Layout = "plain"


class _Named(Protocol):
    @property
    def id(self) -> str: ...


Named = TypeVar("Named", bound=_Named)
Result = TypeVar("Result", bound=_Named)


def read_questions(path: PathLike) -> list[Question]:
    """Return the questions in the file's order. Those of a file without ids are numbered from 1."""
    text = read_text(path)
    found: Iterator[tuple[int, Question]]
    if (rows := named_rows(path, text, ["question"])) is not None:
        found = ((row.line, _question(row, number)) for number, row in enumerate(rows, start=1))
    elif str(path).lower().endswith((".txt", ".txt.gz")) and not _VQA_ROW.match(text):
        lines = enumerate(numbered_lines(path, text), start=1)
        found = ((line, Question(str(number), None, sentence(words))) for number, (line, words) in lines)
    else:
        found = _vqa2025(path, text)
    return distinct(path, found, "questions")


def distinct(path: PathLike, found: Iterable[tuple[int, Named]], what: str) -> list[Named]:
    """Return what was found on these lines. There must be something, and no id twice."""
    by_id: dict[str, Named] = {}
    for line, item in found:
        if item.id in by_id:
            raise line_error(path, line, f"the id {item.id} is repeated. Give each record its own.")
        by_id[item.id] = item
    if not by_id:
        raise FormatError(f"{path} holds no {what}.")
    return list(by_id.values())


def paired(
    asked: Sequence[Named], results: Iterable[Result], optional: Collection[str] = ()
) -> list[tuple[Named, Result | None]]:
    """Give each reference its result. A warning names the ids that are on one side only."""
    by_id, ids = {result.id: result for result in results}, dict.fromkeys(item.id for item in asked)
    if by_id.keys().isdisjoint(ids):
        raise UsageError(
            f"No id is on both sides: the results have {name_some(by_id, 3)}, "
            f"and the references {name_some(ids, 3)}. Use the references made for these results."
        )
    if missing := [id for id in ids if id not in by_id and id not in optional]:
        warnings.warn(
            f"These have no result, and score 0: {name_some(missing)}.", ShotseekWarning, stacklevel=3
        )
    if extra := [id for id in by_id if id not in ids]:
        warnings.warn(
            f"These have no reference, and are left out: {name_some(extra)}.", ShotseekWarning, stacklevel=3
        )
    return [(item, by_id.get(item.id)) for item in asked]


def id_of(row: Row, number: int) -> str:
    return row.id(*ID_FIELDS) if row.has(*ID_FIELDS) else str(number)


def video_of(row: Row) -> str | None:
    return row.text(*VIDEO_FIELDS) and row.id(*VIDEO_FIELDS)


def as_written(id: str) -> int | str:
    """The benchmarks' scorers want a numeric id as a JSON number."""
    return int(id) if re.fullmatch(r"0|[1-9][0-9]{0,14}", id) else id


def vqa_rows(path: PathLike, text: str, header: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of TRECVID's CSV, which has no header.

    NIST's own files have stray quotes, so each line is read apart and leniently. Its scorer counts an
    answer's outer spaces, so they stay unless they are the line's padding.
    """
    for line, written in numbered_lines(path, text):
        if not written.strip(DELIMITERS + " "):
            continue
        if not (start := _VQA_ROW.match(written)):
            wanted = f"a header row such as {header}, or TRECVID's rows that begin with a whole number"
            raise line_error(path, line, f"expected {wanted}, but found {written[:40]!r}.")
        cells = next(csv.reader([written], delimiter=start[1]))
        if written.startswith(" ", start.end()) or any(map(_SPACE_BEFORE_QUOTE.match, cells)):
            cells = next(csv.reader([written], delimiter=start[1], skipinitialspace=True))
        while not cells[-1].strip():
            cells.pop()
        yield line, cells


def _question(row: Row, number: int) -> Question:
    id, choices = id_of(row, number), _choices(row)
    video = video_of(row)
    layout: Layout = "vqa2026" if "Q_ID" in row.record else "plain"
    if row.has("qid") and row.has("a0", "frame_count"):  # where each video numbers its own
        id, layout = f"{row.id(*VIDEO_FIELDS)}_{id}", "nextqa" if choices else "plain"

    given = row.get(*_ANSWER_FIELDS)
    listed = row.as_list(given) + row.items("alternative_correct_answers")
    answers = [row.as_text(answer, "answer") for answer in listed]
    choice = None
    if choices and answers:
        choice = place_of(answers[0], choices, is_index=layout == "nextqa" or isinstance(given, int))
        if choice is None:
            raise row.error(
                f"the answer {answers[0]!r:.60} is no choice. Give its place, 0 to {len(choices) - 1}."
            )
        answers = [choices[choice]]
    text = sentence(row.required("question"))
    return Question(id, video, text, choices, tuple(answers), choice, row.text("type"), layout)


def _choices(row: Row) -> tuple[str, ...]:
    """A list of texts or of `{"option": text}`, or else the columns a0, a1 and so on."""
    names = list(itertools.takewhile(row.has, (f"a{place}" for place in itertools.count())))
    columns = [row.get(name) for name in names]
    while columns and columns[-1] is None:
        columns.pop()
    listed = row.items("choices", "options") or columns
    texts = (
        Row(row.path, row.line, item).get("option") if isinstance(item, dict) else item for item in listed
    )
    return tuple(row.as_text(text, "choice") for text in texts)


def place_of(answer: str, choices: Sequence[str], *, is_index: bool = False) -> int | None:
    """The choice that an answer names by its text, or else by its place from 0."""
    by_number = {str(place): place for place in range(len(choices))}
    by_text = {} if is_index else {choice.strip(): choices.index(choice) for choice in choices}
    return (by_number | by_text).get(answer.strip())


def _vqa2025(path: PathLike, text: str) -> Iterator[tuple[int, Question]]:
    """Three columns are questions, a fourth is the right answer, and more are choices."""
    rows = list(vqa_rows(path, text, "id,video,question"))
    widths = Counter(len(cells) for _, cells in rows)
    width = max(widths, key=widths.__getitem__, default=0)
    for line, cells in rows:
        is_cut = len(cells) > width and "?" not in "".join(cells[:3]) and "?" in "".join(cells[3:])
        if len(cells) < 3 or min(len(cells), 5) != min(width, 5) or is_cut:
            raise line_error(
                path,
                line,
                f"expected {max(width, 3)} columns that begin Q_ID,Video_ID,Question, "
                f"but found {len(cells)}. Put text with commas in quotes.",
            )
        id, video = (checked_id(path, line, cell.strip()) for cell in cells[:2])
        question = sentence(cells[2])
        if not video or not question:
            raise line_error(path, line, f"question {id} needs a video and a text. Fill them in.")
        choices, answers = (cells[3:], []) if width > 4 else ([], cells[3:])
        yield line, Question(id, video, question, tuple(choices), tuple(answers), layout="vqa2025")
