"""Timed text in the catalogue: written with its pass, and read by its place or by its words."""

import math
import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shotseek.records import Evidence
from shotseek.store.catalogue import connect
from shotseek.store.terms import terms

_COLUMNS = "shot, time, start, end, text, confidence"


class Match(NamedTuple):
    video_id: str
    shot: int
    place: int  # among the video's evidence of this pass
    bm25: float


def add_evidence(sql: sqlite3.Connection, video_id: str, name: str, evidence: Sequence[Evidence]) -> None:
    for place, item in enumerate(evidence):
        row = sql.execute(
            f"INSERT INTO evidence (video, pass, place, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [
                video_id,
                name,
                place,
                int(item.shot),
                float(item.time),
                float(item.start),
                float(item.end),
                item.text,
                float(item.confidence),
            ],
        )
        sql.execute(
            "INSERT INTO words (rowid, terms) VALUES (?, ?)", [row.lastrowid, " ".join(terms(item.text))]
        )


def read_evidence(folder: Path, video_id: str, name: str, place: int | None = None) -> list[Evidence]:
    """A video's evidence of one pass, in order, or only that at one place."""
    span = (0, 1 << 62) if place is None else (place, place)
    wanted = "video = ? AND pass = ? AND place BETWEEN ? AND ?"
    query = f"SELECT {_COLUMNS} FROM evidence WHERE {wanted} ORDER BY place"
    with connect(folder) as sql:
        rows = sql.execute(query, [video_id, name, *span]).fetchall()
    # SQLite stores an unknown time, which is NaN, as NULL.
    filled: list[list[Any]] = [[math.nan if value is None else value for value in row] for row in rows]
    return [Evidence(*row) for row in filled]


def find_evidence(folder: Path, name: str, expression: str) -> list[Match]:
    """All that one pass wrote which matches an FTS5 expression."""
    query = (
        "SELECT video, shot, place, -bm25(words) FROM words CROSS JOIN evidence ON evidence.id = words.rowid "
        "WHERE words MATCH ? AND pass = ?"
    )
    with connect(folder) as sql:
        return list(map(Match._make, sql.execute(query, [expression, name])))
