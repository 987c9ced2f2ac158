"""Turn hits, shots, their names, or a file of them into selects."""

import math
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from shotseek.errors import LibraryError, ShotseekWarning, UsageError
from shotseek.export.selects import Select, widened
from shotseek.files import decoded, line_error, numbered_lines, read_text
from shotseek.media.sampling import EPSILON
from shotseek.records import Hit, Shot, known
from shotseek.runs.tables import named_rows
from shotseek.store.naming import find_footage
from shotseek.store.snapshot import Snapshot

Chosen = Hit | Shot | str | Mapping[str, Any]
"""A hit or a shot, a mapping with their keys, or a name: a shot's id, a video's id or VIDEO@START-END."""

_IDS = ("shot_id", "video_id")
_TIMECODES = ("timecode_in", "timecode_out")
_NUMBERS = ("start", "end", "time", "match_start", "match_end", "score")


def choose(
    snapshot: Snapshot, hits: Chosen | Iterable[Chosen] | Path, *, trim: bool, handles: float
) -> list[Select]:
    if not 0 <= handles < math.inf:
        raise UsageError(f"Handles must be 0 seconds or more, not {handles}.")
    if not isinstance(hits, Path):
        listed = [hits] if isinstance(hits, Hit | Shot | str | Mapping) else hits
        return [_select(snapshot, rank, hit, trim, handles) for rank, hit in enumerate(listed, start=1)]
    selects = []
    for rank, (line, saved) in enumerate(_read(hits), start=1):
        try:
            selects.append(_select(snapshot, rank, _timed(snapshot, saved), trim, handles))
        except (UsageError, LibraryError) as error:
            raise line_error(hits, line, str(error)) from error
    return selects


def _timed(snapshot: Snapshot, saved: Chosen) -> Chosen:
    """A row's timecodes count where it has no seconds."""
    if not isinstance(saved, Mapping) or not any(labels := tuple(map(saved.get, _TIMECODES))):
        return saved
    plain = _select(snapshot, 0, saved, trim=False, handles=0)
    if "start" not in saved:
        return {**saved, "start": plain.second_of(labels[0] or ""), "end": plain.second_of(labels[1] or "")}
    if labels != plain.timecodes():
        message = (
            f"The start and end of {plain.shot_id} are used, though its timecodes differ. "
            "To go by those, clear the seconds."
        )
        warnings.warn(message, ShotseekWarning, stacklevel=4)
    return saved


def _read(path: Path) -> Iterator[tuple[int, Chosen]]:
    """The lines of `search --json`, a table such as ours, or a name a line. `-` is standard input."""
    text = decoded(path, sys.stdin.buffer.read()) if str(path) == "-" else read_text(path)
    if (rows := named_rows(path, text, _IDS)) is None:
        yield from ((line, name.strip()) for line, name in numbered_lines(path, text))
    for row in rows or ():
        numbers = {name: row.as_number(row.get(name), name) for name in _NUMBERS if row.get(name) is not None}
        texts = {name: row.text(name) for name in ("text", *_TIMECODES)}
        yield row.line, {"shot_id": row.id(*_IDS), **texts, **numbers}


def _select(snapshot: Snapshot, rank: int, hit: Chosen, trim: bool, handles: float) -> Select:
    fields: Mapping[str, Any] = (
        vars(hit) if isinstance(hit, Hit | Shot) else hit if isinstance(hit, Mapping) else {"shot_id": hit}
    )
    name: Any = fields.get("shot_id") or fields.get("video_id")
    video, shot, span = find_footage(snapshot.videos, name)
    if not len(video.shots):
        raise UsageError(f"{video.id} has no shots, as indexing it failed or has not finished.")
    if (fields.get("start") is None) != (fields.get("end") is None):
        raise UsageError(f"Give {name} both a start and an end, or neither for the whole shot.")
    stored = video.shots[[0, -1], [0, 1]] if shot is None else video.shots[shot]
    spans = [
        (fields.get("match_start"), fields.get("match_end")) if trim else (None, None),
        (fields.get("start"), fields.get("end")),
        span or tuple(map(known, stored)),
    ]
    found = {key: fields.get(key) for key in ("time", "score", "text")}
    start, end = next((each for each in spans if None not in each), (None, None))
    if start is not None and end is not None:
        if not 0 <= start <= end < math.inf or (span and start == end):
            raise UsageError(f"{name} cannot go from {start:g} s to {end:g} s.")
        if shot is None:
            shot = max(int(video.shots[:, 0].searchsorted(start, "right")) - 1, 0)
        if (duration := video.info.duration) is not None and start > duration:
            raise UsageError(f"{name} starts at {start:g} s, but the video lasts {duration:g} s.")
        start, end = widened(video, start, end, handles)
        if found["time"] is not None and not start - EPSILON <= found["time"] <= end + EPSILON:
            found["time"] = None  # the span was edited, and no longer holds the best frame
    shot = shot or 0
    return Select(rank, video, shot, start, end, snapshot.thumbnail(video, shot), **found)
