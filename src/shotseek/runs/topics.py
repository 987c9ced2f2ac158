"""Read topic files, and match topic ids between files."""

import re
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise

from shotseek.errors import FormatError
from shotseek.files import PathLike, line_error, numbered_lines, read_text
from shotseek.runs.run import Run
from shotseek.runs.submission import is_word
from shotseek.runs.tables import DELIMITERS, checked_id, named_rows, sentence

NIST_PREFIX = "1"  # topic 731 is 1731 in NIST's qrels and six-column runs

Entry = tuple[int, str, str]
"""A topic's line, id and text."""

_ID_FIELDS = ("id", "topic_id", "query_id", "qid", "number", "topic")
_TEXT_FIELDS = ("query", "text", "description", "topic")
_PREFIXED = re.compile(r"1[5-9]\d\d")  # ad-hoc topics count from 501
_TOPIC = re.compile(
    r"""
    (?P<quote> "? )
    (?= [\w#-]* \d )  # an id needs a digit, or a bare query would lose its first word
    (?P<id> [\w#-]++ (?:\.\d+)*+ ) (?P=quote)
    (?P<gap> \ *[:,;|\t] | \ +[-\u2013\u2014]\  | \. | \s | $ )
    (?P<text> .* )
    """,
    re.VERBOSE,
)
_FIRST_CELL = re.compile(r'"[^"]*+"|[^; \t]*+(?=;)|[^\t]*+(?=\t)|[^,\s]*+')
_GLUED_ID = re.compile(r"(?<=[^\dA-Z \t$€£#,:/(-])(?<!\d\.)[1-9][0-9]{2,8}(?=[\s.:,;|])")  # not A320 or $100
_QUOTED_CELL = re.compile(r'"((?:[^"]|"")*+)"')
_OPENING = re.compile(r"find shots of\b:? ?", re.IGNORECASE)


def read_topics(path: PathLike) -> dict[str, str]:
    """Return the query of each topic id, in the file's order."""
    topics: dict[str, str] = {}
    for number, id, written in _entries(path, read_text(path)):
        topic, text = checked_id(path, number, id), sentence(written)
        text = text[opening.end() :] if (opening := _OPENING.match(text)) else text
        if not text:
            raise line_error(path, number, f"topic {topic} has no text. Put its query on the same line.")
        if topic in topics:
            raise line_error(path, number, f"topic {topic} is repeated. Give each topic its own id.")
        topics[topic] = text
    if not topics:
        raise FormatError(f"{path} holds no topics. Write one a line, like '701 a man with a beard'.")
    return topics


def _entries(path: PathLike, text: str) -> Iterator[Entry]:
    """From a table with a header or else from lines."""
    if (rows := named_rows(path, text, _ID_FIELDS, _TEXT_FIELDS)) is not None:
        for row in rows:
            id_field = next(filter(row.has, _ID_FIELDS), "id")
            if not is_word(topic := row.required(id_field)):
                raise row.error(f"the id {topic!r:.60} must be one word.")
            yield row.line, topic, row.text(*(name for name in _TEXT_FIELDS if name != id_field)) or ""
        return
    lines = numbered_lines(path, text)
    entries = [_entry(path, number, line.strip()) for number, line in lines if line.strip(DELIMITERS + " ")]
    _refuse_joined(path, entries)
    yield from entries


def _entry(path: PathLike, number: int, line: str) -> Entry:
    if cell := _FIRST_CELL.match(line):  # or 7,01E+02 would be topic 7
        checked_id(path, number, cell[0].strip('"'))
    if not (match := _TOPIC.match(line)):
        problem = (
            f"{line.partition(' ')[0]!r:.60} is not a topic id. Write each line like "
            "'701 a man with a beard', under no header or one that names the columns id and query."
        )
        raise line_error(path, number, problem)
    text, gap = match["text"].strip(), match["gap"][-1:]
    if not gap or gap not in DELIMITERS:
        return number, match["id"], text
    if (gap == "\t" and gap in text) or re.match(rf"\d+{re.escape(gap)}[^\d\s]", text.rstrip(gap)):
        problem = "this line has a third column. Add a header row that names the columns id and query."
        raise line_error(path, number, problem)
    return number, match["id"], _unquoted(text, gap, bool(match["quote"]))


def _refuse_joined(path: PathLike, entries: list[Entry]) -> None:
    """Many of NIST's files lack a last newline, so joining two hides a topic in the one before it."""
    ids = {id for _, id, _ in entries}
    for (number, id, text), (_, following, _) in pairwise([*entries, (0, "", "")]):
        for hidden in _GLUED_ID.findall(text):
            if hidden not in ids and (str(int(hidden) - 1) == id or str(int(hidden) + 1) == following):
                problem = f"topic {hidden} seems to begin in the middle of this line. Start a new line there."
                raise line_error(path, number, problem)


def _unquoted(text: str, gap: str, all_quoted: bool) -> str:
    """Undo what a spreadsheet does to a cell. Other quotes are the user's, and ask for a phrase."""
    text = text.rstrip(gap)
    cell = _QUOTED_CELL.fullmatch(text)
    if cell and (all_quoted or gap != "\t" or re.search('[,;"]', cell[1])):
        return cell[1].replace('""', '"')
    return text


def respelt(ours: Iterable[str], theirs: Collection[str]) -> dict[str, str]:
    """Spell each of our topic ids as they would. NIST's prefix is tried only when no ids match exactly."""
    same = {topic: topic for topic in ours}
    added = {topic: NIST_PREFIX + topic for topic in same}
    removed = {topic: topic.removeprefix(NIST_PREFIX) or topic for topic in same}
    spellings = (each for each in (same, added, removed) if any(other in theirs for other in each.values()))
    return next(spellings, same)


def match_topics(ours: Iterable[str], theirs: Collection[str]) -> dict[str, str]:
    """Map each of our topic ids to theirs, leaving out those that they lack."""
    return {topic: other for topic, other in respelt(ours, theirs).items() if other in theirs}


def are_prefixed(topics: Collection[str]) -> bool:
    """Whether all these ids look like those of NIST's qrels."""
    return all(map(_PREFIXED.fullmatch, topics))


def without_prefix(run: Run) -> Run:
    """A run under the ids of NIST's topic file."""
    if not are_prefixed(run.topics):
        return run
    return Run({topic.removeprefix(NIST_PREFIX): ranking for topic, ranking in run.topics.items()})
