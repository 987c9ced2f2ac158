"""Records with named fields, from JSON, JSON Lines or a table with a header row; and CSV to write."""

import csv
import io
import json
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import Any

from shotseek.errors import FormatError
from shotseek.files import PathLike, line_error, numbered_lines

DELIMITERS = ",;\t|"

_LINES_BEFORE_HEADER = 20
_SPACE = re.compile(r"[\s\ufeff]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# What a spreadsheet makes of a numeric id, or of one that begins with a minus, as YouTube's may.
_RUINED_ID = re.compile(r"\d([.,]\d+)?E\+\d+|#¿?[^\W\d_a-z]+\?|#[A-Z/0]+!|#N/A|Err:\d+")
_RESTYLED_ID = re.compile(r"\d+[.,]0+|\d{1,3}([,'\u2019\s]\d{3})+|\d{1,3}(\.\d{3}){2,}|[\uff10-\uff19]+")
_TITLE_CELL = re.compile(r"[A-Z][a-z]+:?|#.*|.*\s.*")
_RULE = re.compile(r"[-: ]*+")  # under a header in Markdown
# A cell that only looks guarded is guarded too, so that removing one apostrophe always restores it.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r\n])")


class Row:
    """One record and its place. Fields are found however they are spelt: `Video ID` is `video_id`."""

    def __init__(self, path: PathLike, line: int, record: object) -> None:
        self.path, self.line = path, line
        if not isinstance(record, Mapping):
            raise self.error(f"each record must have named fields, which {record!r:.60} has not.")
        self.record: Mapping[str, Any] = record
        self._values = {_plain(name): value for name, value in record.items()}

    def has(self, *names: str) -> bool:
        return any(_plain(name) in self._values for name in names)

    def raw(self, name: str) -> Any:
        return self._values.get(_plain(name))

    def get(self, *names: str) -> Any:
        """The first of these fields that is not blank, or None."""
        filled = (value for value in map(self.raw, names) if not isinstance(value, str) or value.strip())
        return next((value for value in filled if value is not None), None)

    def text(self, *names: str) -> str | None:
        value = self.get(*names)
        return None if value is None else self.as_text(value, names[0]).strip()

    def required(self, *names: str) -> str:
        if (text := self.text(*names)) is None:
            raise self.error(f"this record has no {names[0]}. Fill in {' or '.join(names)}.")
        return text

    def id(self, *names: str) -> str:
        return checked_id(self.path, self.line, self.required(*names))

    def items(self, *names: str) -> list[Any]:
        value = self._decoded(self.get(*names))
        if not isinstance(value, list | None):
            raise self.error(f"{names[0]} must be a JSON list, not {value!r:.60}.")
        return value or []

    def as_list(self, value: object) -> list[Any]:
        """For a field that may hold one text or several. `[0, 1]` may be an answer's own text."""
        value = self._decoded(value) if '"' in str(value) else value
        return [] if value is None else value if isinstance(value, list) else [value]

    def as_text(self, value: object, what: str) -> str:
        if type(value) not in (str, int):
            raise self.error(f"the {what} must be text or a whole number, not {value!r:.60}.")
        return str(value)

    def as_number(self, value: Any, what: str) -> float:
        if isinstance(value, bool) or (number := finite(value)) is None:
            raise self.error(f"the {what} must be a number like 2.5, not {value!r:.60}.")
        return number

    def error(self, problem: str) -> FormatError:
        return line_error(self.path, self.line, problem)

    def _decoded(self, value: object) -> object:
        """A table's cell has a list as text."""
        if isinstance(value, str) and value.lstrip().startswith("[") and value.rstrip().endswith("]"):
            with suppress(FormatError):
                return [item for _, item in json_values(self.path, value)]
        return value


def checked_id(path: PathLike, line: int, id: str) -> str:
    """An id, spelt the same on macOS as elsewhere. One that a spreadsheet changed would match nothing."""
    if is_ruined(id) or _RESTYLED_ID.fullmatch(id):
        raise line_error(path, line, spoilt(id))
    return unicodedata.normalize("NFC", id)


def check_hit(path: PathLike, number: int, line: str, hit: str) -> None:
    """Among tabs, quotes are a spreadsheet's."""
    if is_ruined(hit) or (hit[0] == '"' and "\t" in line):
        raise line_error(path, number, spoilt(hit))


def is_ruined(id: str) -> bool:
    """The test for an id that may be a file's name, as `2.0` may."""
    return not id.startswith("shot") and bool(_RUINED_ID.fullmatch(id))  # the first test is for speed


def spoilt(id: str) -> str:
    return f"a spreadsheet seems to have changed the id {id!r:.60}. Restore it as bare text."


def sentence(text: str) -> str:
    """Text with single spaces, and with each accent joined to its letter."""
    return unicodedata.normalize("NFC", " ".join(text.split()))


def finite(value: Any) -> float | None:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None


def names_any(names: Iterable[str], wanted: Iterable[str]) -> bool:
    return not set(map(_plain, names)).isdisjoint(map(_plain, wanted))


def is_json(path: PathLike, text: str) -> bool:
    suffixes = Path(str(path).lower()).suffixes[-2:]
    return ".json" in suffixes or ".jsonl" in suffixes or text.lstrip().startswith(("{", "["))


def named_rows(path: PathLike, text: str, *wanted: Sequence[str]) -> Iterator[Row] | None:
    """The records of JSON, or of a table whose header has a name from each of `wanted`; otherwise None."""
    if is_json(path, text):
        return (Row(path, line, value) for line, value in json_values(path, text))
    above: list[tuple[int, str]] = []
    for number, line in islice(numbered_lines(path, text), _LINES_BEFORE_HEADER):  # a title may come first
        for delimiter in DELIMITERS:
            if _is_header(line.split(delimiter), wanted):
                _refuse_rows(path, above, line, delimiter)
                return _table_rows(path, text, number, delimiter, wanted)
        above.append((number, line))
    return None


def json_values(path: PathLike, text: str) -> Iterator[tuple[int, Any]]:
    """Yield each value of JSON or JSON Lines with the line where it begins. A list gives its items."""
    line, counted = 1, 0

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in pairs:
            if key in values:
                raise line_error(path, line, f"the key {key!r:.60} is repeated. Keep only one.")
            values[key] = value
        return values

    def after_space(place: int) -> int:
        return space.end() if (space := _SPACE.match(text, place)) else place

    def decode(start: int) -> tuple[Any, int]:
        nonlocal line, counted
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
            if _SURROGATE.search(text, start, end):  # half a pair could be neither tokenised nor written
                json.dumps(value, ensure_ascii=False).encode(errors="surrogateescape")
        except json.JSONDecodeError as error:
            problem = f"this is not valid JSON ({error.msg.removesuffix(' at')}: column {error.colno})."
            raise line_error(path, error.lineno, problem) from error
        except (RecursionError, ValueError) as error:
            problem = "this JSON is nested too deeply, or holds an overlong number or half a character."
            raise line_error(path, line, problem) from error
        return value, after_space(end)

    decoder = json.JSONDecoder(object_pairs_hook=without_repeats, strict=False)
    end = after_space(0)
    while (place := end) < len(text):
        value, end = decode(place)
        if not isinstance(value, list):
            yield line, value
            continue
        for item in value:  # each follows a bracket or a comma, and is read again to find the next one's line
            _, place = decode(after_space(place + 1))
            yield line, item


def csv_rows(path: PathLike, text: str, delimiter: str, first: int = 1) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows that are not blank, from line `first` on, each with the line where it begins."""
    table = io.StringIO(text.split("\n", first - 1)[-1])
    reader = csv.reader(table, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise line_error(path, line, f"{error}. Check the quotes of this row.") from error


def table_text(header: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    """CSV in which an apostrophe keeps a spreadsheet from running a cell as a formula."""
    return csv_text([header, *(map(_guarded, row) for row in rows)])


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    table = io.StringIO()
    csv.writer(table).writerows(rows)
    return table.getvalue()


def _is_header(cells: Sequence[str], wanted: Sequence[Sequence[str]]) -> bool:
    named = sum(any(names_any([cell], names) for names in wanted) for cell in cells)
    return named >= len(wanted) and all(names_any(cells, names) for names in wanted)


def _refuse_rows(path: PathLike, above: Iterable[tuple[int, str]], header: str, delimiter: str) -> None:
    """Sorting or joining files leaves rows above the header, which must not pass for its title."""
    gaps, spaced = header.count(delimiter), f"{delimiter} "
    for number, line in above:
        if line.count(spaced) == line.count(delimiter) and spaced not in header:  # prose
            continue
        filled = list(filter(None, (cell.strip(' "') for cell in line.split(delimiter))))
        if len(filled) > 1 and line.count(delimiter) >= gaps > 0 and not _TITLE_CELL.fullmatch(filled[0]):
            problem = "this row stands above the header. Move the header to the top, or remove a title."
            raise line_error(path, number, problem)


def _table_rows(
    path: PathLike, text: str, first: int, delimiter: str, wanted: Sequence[Sequence[str]]
) -> Iterator[Row]:
    rows = csv_rows(path, text, delimiter, first)
    _, header = next(rows)
    names: set[str] = set()
    for name in filter(_plain, header):
        if _plain(name) in names:
            raise line_error(path, first, f"the column {name.strip()} is repeated. Keep only one.")
        names.add(_plain(name))
    width = max((place for place, name in enumerate(header, start=1) if name.strip()), default=0)
    known = names.union(map(_plain, chain(*wanted)), [""])
    for line, cells in rows:
        are_names = _plain(cells[0]) in known and all(_plain(c) in known or c.isidentifier() for c in cells)
        if are_names and _is_header(cells, wanted):  # joined files repeat it
            if [_plain(cell) for cell in cells if cell.strip()] != [_plain(n) for n in header if n.strip()]:
                raise line_error(path, line, "this header differs from the first. Keep the files apart.")
        elif "".join(cells[width:]).strip():
            raise line_error(path, line, "this row has more cells than the header. Put its text in quotes.")
        elif line != first + 1 or not _RULE.fullmatch("".join(cells)):
            yield Row(path, line, dict(zip(map(str.strip, header), map(_unguarded, cells), strict=False)))


@lru_cache(maxsize=1024)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _guarded(value: object) -> object:
    return f"'{value}" if isinstance(value, str | Path) and _FORMULA.match(str(value)) else value


def _unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
