"""Timed text in the catalogue: written with its pass, and read by its place, its words or a phrase."""

import json
import math
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shotseek.records import Evidence
from shotseek.store.catalogue import from_cell, reading, to_cell
from shotseek.store.terms import phrase, terms

_COLUMNS = "shot, time, start, end, text, confidence, words"
_MATCHING = "FROM terms CROSS JOIN evidence ON evidence.id = terms.rowid WHERE terms MATCH ? AND pass = ?"
_PHRASE_TERMS = 24  # of a longer phrase only this many are compared
_PAUSE_SECONDS = 3  # no phrase runs across a longer one


class Match(NamedTuple):
    video_id: str
    shot: int
    place: int  # among the video's evidence of this pass
    bm25: float


def timed_terms(item: Evidence) -> list[tuple[str, float]]:
    """The terms that belong to an item's own shot, each with its time."""
    return [(term, time) for word, time in item.words or [(item.text, item.time)] for term in terms(word)]


def add_evidence(sql: sqlite3.Connection, video_id: str, name: str, evidence: Sequence[Evidence]) -> None:
    following: list[str] = []
    next_start = math.inf
    for place, item in reversed(list(enumerate(evidence))):
        times = map(float, (item.time, item.start, item.end))
        row = sql.execute(
            f"INSERT INTO evidence (video, pass, place, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                video_id,
                name,
                place,
                int(item.shot),
                *times,
                to_cell(item.text),
                float(item.confidence),
                json.dumps(item.words),
            ],
        )
        own = [term for term, _ in timed_terms(item)]
        # Speech runs on past cuts and full stops, so a phrase that begins here may end in what follows.
        following = own + (following[:_PHRASE_TERMS] if next_start - item.end < _PAUSE_SECONDS else [])
        next_start = item.start
        onward = " ".join(following) if item.words else ""
        sql.execute(
            "INSERT INTO terms (rowid, own, onward) VALUES (?, ?, ?)", [row.lastrowid, " ".join(own), onward]
        )


def read_evidence(folder: Path, video_id: str, name: str, place: int | None = None) -> list[Evidence]:
    """A video's evidence of one pass, in order, or only that at one place."""
    span = (0, 1 << 62) if place is None else (place, place)
    query = f"SELECT {_COLUMNS} FROM evidence WHERE video = ? AND pass = ? AND place BETWEEN ? AND ?"
    with reading(folder) as sql:
        return list(map(_evidence, sql.execute(f"{query} ORDER BY place", [video_id, name, *span])))


def find_words(folder: Path, name: str, words: Sequence[Sequence[str]]) -> list[Match]:
    """All that one pass wrote which has any of these words, in any inflection."""
    expression = f"own: ({' OR '.join(map(phrase, words))})"
    with reading(folder) as sql:
        rows = sql.execute(f"SELECT video, shot, place, -bm25(terms) {_MATCHING}", [expression, name])
        return list(map(Match._make, rows))


def find_phrase(folder: Path, name: str, run: Sequence[str]) -> list[tuple[str, float, Evidence]]:
    """Each time that exactly these terms are spoken: the video, the second, and the sentence."""
    run, found = list(run[:_PHRASE_TERMS]), []
    with reading(folder) as sql:
        query = f"SELECT video, onward, {_COLUMNS} {_MATCHING}"
        for video_id, onward, *row in sql.execute(query, [f"onward: {phrase(run)}", name]):
            item, spoken = _evidence(row), onward.split()
            # FTS5 has compared only stems, which would take "university" for "universe".
            times = (
                time for at, (_, time) in enumerate(timed_terms(item)) if spoken[at : at + len(run)] == run
            )
            found += [(video_id, time, item) for time in times]
    return sorted(found, key=lambda each: each[:2])


def _evidence(row: Sequence[Any]) -> Evidence:
    fields: list[Any] = [math.nan if cell is None else from_cell(cell) for cell in row]  # NaN is NULL there
    fields[-1] = tuple(map(tuple, json.loads(fields[-1])))
    return Evidence(*fields)
