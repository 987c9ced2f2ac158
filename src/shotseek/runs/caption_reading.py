"""Read captions and references in the layouts that runs and data sets come in."""

import csv
import io
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from shotseek.errors import FormatError
from shotseek.files import PathLike, read_text
from shotseek.runs.caption_writing import HEADER_LINE, unguarded
from shotseek.runs.lines import line_error, numbered_lines

# The first that a record fills is the one used.
_ID_FIELDS = ("shot_id", "video_id", "image_id", "video", "id")
_TEXT_FIELDS = ("caption", "sentence", "captions", "sentences", "description", "text")
_FIELDS_WANTED = f"an id ({', '.join(_ID_FIELDS)}) and a text ({', '.join(_TEXT_FIELDS)})"
_RECORD_LISTS = ("sentences", "annotations")  # MSR-VTT's and COCO's

_LINES_BEFORE_HEADER = 20
_BETWEEN_VALUES = re.compile(r"[\s\ufeff]*")
_SUBTITLES = re.compile(r"\s*(WEBVTT|\d+\n[\d:,]+ --> )")
_NUMBER = re.compile(r"[-+]?\d*(?P<point>[.,])?\d+([eE][-+]?\d+)?%?")
_ENOUGH_WHOLE_NUMBERS = 5  # fewer may be sentences such as "3 men sing"


class _Sentence(NamedTuple):
    line: int
    video: str
    text: str


def read_captions(path: PathLike) -> dict[str, str]:
    """Return the one caption of each id. Rows of files that failed are left out."""
    captions: dict[str, str] = {}
    for line, video, text in _read(path):
        if video in captions:
            problem = f"{video} has a second caption. Keep one, or give this file as the references."
            raise line_error(path, line, problem)
        captions[video] = text
    return captions


def read_references(path: PathLike) -> dict[str, list[str]]:
    """Return the sentences of each id."""
    references: dict[str, list[str]] = {}
    for line, video, text in _read(path):
        if not text:
            raise line_error(path, line, f"a reference for {video} is empty. Fill it in or remove it.")
        references.setdefault(video, []).append(text)
    return references


def _read(path: PathLike) -> list[_Sentence]:
    text = read_text(path)
    if _SUBTITLES.match(text):
        raise FormatError(f"{path} holds subtitles, which have no ids. Use JSON Lines, CSV or a TRECVID run.")
    suffixes = set(Path(str(path).lower()).suffixes[-2:])
    if suffixes & {".json", ".jsonl"} or text.lstrip().startswith(("{", "[")):
        sentences = list(_from_json(path, text))
    elif header := _find_header(text):
        sentences = list(_from_table(path, text, *header))
    elif suffixes & {".csv", ".tsv"}:
        raise FormatError(f"{path} has no header row that names {_FIELDS_WANTED}. Add one.")
    else:
        sentences = list(_from_lines(path, text))
    if not sentences:
        raise FormatError(f"{path} holds no captions.")
    return sentences


def _field_name(name: str) -> str:
    """`Video ID`, `videoId` and `video-id` are all `video_id`."""
    return re.sub(r"(?<=[a-z])[ -]?id$", "_id", name.strip(" \t\ufeff").lower())


def _is_record(names: Sequence[str]) -> bool:
    fields = set(map(_field_name, names))
    return not fields.isdisjoint(_ID_FIELDS) and not fields.isdisjoint(_TEXT_FIELDS)


def _from_record(path: PathLike, line: int, record: object) -> Iterator[_Sentence]:
    if not isinstance(record, Mapping) or not _is_record(list(record)):
        raise line_error(path, line, f"each record must have {_FIELDS_WANTED}.")
    fields = {_field_name(name): value for name, value in record.items()}
    video = next((fields[name] for name in _ID_FIELDS if fields.get(name) not in (None, "")), None)
    if type(video) not in (str, int):
        raise line_error(path, line, "a record has no id. Give it one, as text or a whole number.")
    if str(fields.get("status")).lower() != "failed":
        texts = next(fields[name] for name in _TEXT_FIELDS if name in fields)
        yield from _from_texts(path, line, str(video), texts)


def _from_texts(path: PathLike, line: int, video: str, texts: object) -> Iterator[_Sentence]:
    for item in texts if isinstance(texts, list) else [texts]:
        text = item.get("caption", item) if isinstance(item, dict) else item
        if not isinstance(text, str):
            raise line_error(path, line, f"{video} must have a sentence or a list of them, not {text!r:.60}.")
        yield _Sentence(line, video.strip(), " ".join(text.split()))


def _from_json(path: PathLike, text: str) -> Iterator[_Sentence]:
    for line, value in _json_values(path, text):
        if isinstance(value, list):
            records = value
        elif not isinstance(value, dict) or _is_record(list(value)):
            records = [value]
        elif lists := [value[name] for name in _RECORD_LISTS if isinstance(value.get(name), list)]:
            records = lists[0]
        elif not set(map(_field_name, value)).isdisjoint(_ID_FIELDS + _TEXT_FIELDS):
            records = [value]  # half a record, which must not pass for sentences keyed by id
        else:
            records = []
            for video, texts in value.items():
                yield from _from_texts(path, line, video, texts)
        for record in records:
            yield from _from_record(path, line, record)


def _json_values(path: PathLike, text: str) -> Iterator[tuple[int, Any]]:
    """Yield the one value of a JSON file, or each of JSON Lines, with the line where it begins."""
    line, start, end = 1, 0, 0

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        for key, value in pairs:
            if key in values:
                raise line_error(path, line, f"the key {key!r} is repeated. Put its sentences in one list.")
            values[key] = value
        return values

    decoder = json.JSONDecoder(object_pairs_hook=without_repeats, strict=False)
    while (gap := _BETWEEN_VALUES.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            problem = f"this is not valid JSON ({error.msg}: column {error.colno})."
            raise line_error(path, error.lineno, problem) from error
        yield line, value


def _find_header(text: str) -> tuple[int, str] | None:
    """The line of a table's header and its delimiter. A title may stand above it."""
    for number, line in islice(numbered_lines(text), _LINES_BEFORE_HEADER):
        for delimiter in ",;\t|":
            if _is_record([name.strip().strip('"') for name in line.split(delimiter)]):
                return number, delimiter
    return None


def _from_table(path: PathLike, text: str, first: int, delimiter: str) -> Iterator[_Sentence]:
    table = io.StringIO(text.split("\n", first - 1)[-1])
    reader = csv.reader(table, delimiter=delimiter, skipinitialspace=True, strict=True)
    header: list[str] = []
    line = first
    try:
        for row in reader:
            cells = [unguarded(cell).strip(" \t\ufeff") for cell in row]
            if not header:
                header = cells
                _refuse_repeated_columns(path, line, header)
            elif any(cells) and cells != header:  # joined files repeat the header
                yield from _from_record(path, line, _named(path, line, header, cells))
            line = first + reader.line_num
    except csv.Error as error:
        raise line_error(path, line, f"{error}. Check the quotes of this row.") from error


def _refuse_repeated_columns(path: PathLike, line: int, header: Sequence[str]) -> None:
    names = list(map(_field_name, header))
    for name in _ID_FIELDS + _TEXT_FIELDS:
        if names.count(name) > 1:
            raise line_error(path, line, f"the column {name} is repeated. Give each sentence its own row.")


def _named(path: PathLike, line: int, header: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    named = max(place for place, name in enumerate(header, start=1) if name)
    if any(cells[named:]):
        raise line_error(path, line, "this row has more cells than the header. Put its sentence in quotes.")
    return dict(zip(header, cells, strict=False))


def _from_lines(path: PathLike, text: str) -> Iterator[_Sentence]:
    """An id and a sentence a line. A TRECVID run may also have header lines and confidences."""
    lines = dict(numbered_lines(text))
    rows = {number: line.split() for number, line in lines.items() if not HEADER_LINE.match(line)}
    place = _confidence_place(list(rows.values()))
    is_run = place is not None or len(rows) < len(lines)
    has_suffixes = not is_run and sum("#" in words[0] for words in rows.values()) > len(rows) / 2
    for number, words in rows.items():
        if place is not None and (len(words) < 2 or not _NUMBER.fullmatch(words.pop(place))):
            raise line_error(path, number, "this line has no confidence, as the others do. Add it.")
        video, *sentence = words
        if not sentence:
            raise line_error(path, number, f"{video!r:.60} has no sentence. Write the id, a space, then it.")
        yield _Sentence(number, video.partition("#")[0] if has_suffixes else video, " ".join(sentence))


def _confidence_place(rows: Sequence[Sequence[str]]) -> int | None:
    """Which word of a line is its confidence: the first, the second or the last."""
    for place in 0, 1, -1:
        numbers = [match for words in rows if len(words) > 1 and (match := _NUMBER.fullmatch(words[place]))]
        has_decimals = any(number["point"] for number in numbers)
        many_and_not_ids = len(numbers) >= _ENOUGH_WHOLE_NUMBERS and place != 0
        if len(numbers) > len(rows) / 2 and (has_decimals or many_and_not_ids):
            return place
    return None
