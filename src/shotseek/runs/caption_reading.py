"""Read captions and references in the layouts that runs and data sets come in."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from shotseek.errors import FormatError
from shotseek.files import PathLike, line_error, numbered_lines, read_text
from shotseek.runs.caption_writing import HEADER_LINE
from shotseek.runs.tables import Row, checked_id, is_json, json_values, named_rows, names_any, sentence

# The first that a record fills is the one used.
_ID_FIELDS = ("shot_id", "video_id", "image_id", "video", "id")
_TEXT_FIELDS = ("caption", "sentence", "captions", "sentences", "description", "text")
_FIELDS_WANTED = f"an id ({', '.join(_ID_FIELDS)}) and a text ({', '.join(_TEXT_FIELDS)})"
_RECORD_LISTS = ("sentences", "annotations")  # MSR-VTT's and COCO's

_SUBTITLES = re.compile(r"\s*(WEBVTT|\d+\n[\d:,]+ --> )")
_SUFFIX = re.compile(r"(?<=.)(?:#(?:en|zh|[a-z]{2}(?=#))\w*+)?#\d+$")  # a sentence's language and number
_NUMBER = re.compile(r"[-+]?(?:\d*(?P<point>[.,]))?\d+([eE][-+]?\d+)?%?")
_ENOUGH_WHOLE_NUMBERS = 5  # fewer may be sentences such as "3 men sing"

_Sentence = tuple[int, str, str]
"""A line, a video and a text. The garbage collector stops visiting a plain tuple, but not a named one."""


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
    if is_json(path, text):
        sentences = list(_from_json(path, text))
    elif (rows := named_rows(path, text, _ID_FIELDS, _TEXT_FIELDS)) is not None:
        sentences = [each for row in rows for each in _from_record(row)]
    elif {".csv", ".tsv"} & set(Path(str(path).lower()).suffixes[-2:]):
        raise FormatError(f"{path} has no header row that names {_FIELDS_WANTED}. Add one.")
    else:
        sentences = list(_from_lines(path, text))
    if not sentences:
        raise FormatError(f"{path} holds no captions.")
    return sentences


def _from_record(row: Row) -> Iterator[_Sentence]:
    if not row.has(*_ID_FIELDS) or not row.has(*_TEXT_FIELDS):
        raise row.error(f"each record must have {_FIELDS_WANTED}.")
    video = row.get(*_ID_FIELDS)
    if type(video) not in (str, int):
        raise row.error("a record has no id. Give it one, as text or a whole number.")
    if str(row.get("status")).strip().lower() != "failed":
        texts = next(row.raw(name) for name in _TEXT_FIELDS if row.has(name))
        yield from _from_texts(row.path, row.line, str(video), row.as_list(texts) or texts)


def _from_texts(path: PathLike, line: int, video: str, texts: object) -> Iterator[_Sentence]:
    video = checked_id(path, line, video.strip())
    for item in texts if isinstance(texts, list) else [texts]:
        text = item.get("caption", item) if isinstance(item, dict) else item
        if not isinstance(text, str):
            raise line_error(path, line, f"{video} must have a sentence or a list of them, not {text!r:.60}.")
        yield line, video, sentence(text)


def _from_json(path: PathLike, text: str) -> Iterator[_Sentence]:
    for line, value in json_values(path, text):
        if not isinstance(value, dict):
            raise line_error(path, line, f"each record must have {_FIELDS_WANTED}.")
        is_record = names_any(value, _ID_FIELDS) and names_any(value, _TEXT_FIELDS)
        lists = [value[name] for name in _RECORD_LISTS if isinstance(value.get(name), list)]
        if lists and not is_record:
            for record in lists[0]:
                yield from _from_record(Row(path, line, record))
        elif names_any(value, _ID_FIELDS + _TEXT_FIELDS):  # half a record must not pass for keyed sentences
            yield from _from_record(Row(path, line, value))
        else:
            for video, texts in value.items():
                yield from _from_texts(path, line, video, texts)


def _from_lines(path: PathLike, text: str) -> Iterator[_Sentence]:
    """An id and a sentence a line. A TRECVID run may also have header lines and confidences."""
    lines = {number: line.strip() for number, line in numbered_lines(path, text)}
    rows = {number: line.split() for number, line in lines.items() if not HEADER_LINE.match(line)}
    place = _confidence_place(list(rows.values()))
    is_run = place is not None or len(rows) < len(lines)
    has_suffixes = (
        not is_run and sum(bool(_SUFFIX.search(words[0])) for words in rows.values()) > len(rows) / 2
    )
    begin_midway = any(words[1][0].islower() for words in rows.values() if words[1:])
    if not is_run and begin_midway and all(re.search("[,;]", words[0]) for words in rows.values()):
        problem = f"this looks like a table with no header row. Add one that names {_FIELDS_WANTED}."
        raise line_error(path, min(rows), problem)
    for number, words in rows.items():
        if place is not None and (len(words) < 2 or not _NUMBER.fullmatch(words.pop(place))):
            raise line_error(path, number, "this line has no confidence, as the others do. Add it.")
        video, *said = words
        if not said:
            raise line_error(path, number, f"{video!r:.60} has no sentence. Write the id, a space, then it.")
        yield from _from_texts(
            path, number, _SUFFIX.sub("", video) if has_suffixes else video, " ".join(said)
        )


def _confidence_place(rows: Sequence[Sequence[str]]) -> int | None:
    """Which word of a line is its confidence: the first, the second or the last."""
    for place in 0, 1, -1:
        numbers = [match for words in rows if len(words) > 1 and (match := _NUMBER.fullmatch(words[place]))]
        has_decimals = any(number["point"] for number in numbers)
        many_and_not_ids = len(numbers) >= _ENOUGH_WHOLE_NUMBERS and place != 0
        if len(numbers) > len(rows) / 2 and (has_decimals or many_and_not_ids):
            return place
    return None
