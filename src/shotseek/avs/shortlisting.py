"""Make an encoder's FAISS index, keep it up to date, and measure what it finds."""

import json
import secrets
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from shotseek.avs.encoder_source import Scanner, score_vectors
from shotseek.avs.faiss_process import Faiss
from shotseek.avs.query import Query
from shotseek.avs.shortlist import FOLDER, Record, Shortlist, read_record, record_file
from shotseek.avs.vector_index import VectorIndex
from shotseek.english import EVERYDAY_SCENES
from shotseek.files import write_text
from shotseek.fusion.combine import spread_rows
from shotseek.records import Floats
from shotseek.runs.run import DEPTH
from shotseek.store.segments import row_count

LEAST_FRAMES = 10_000

_FRAMES_A_HIT, _GOAL_IN_ALL_LISTS = (3, 4, 5, 6, 8, 12, 20, 40), 0.995
_SHARES, _GOAL = (1.1 ** np.arange(-48, 1)).round(3).tolist(), 0.985
_MOST_GROWTH = 4  # beyond which the lists are trained again


@dataclass(frozen=True)
class ShortlistReport:
    """`recall` is the share of the exact top 1,000 shots that it finds, visiting `visited` of the index."""

    source: str
    frames: int
    size_bytes: int
    visited: float
    recall: float


def update(scanner: Scanner, *, rebuild: bool) -> ShortlistReport:
    """The caller is the library's writer, and the scanner's scope is all its shots."""
    index, library = scanner.index, scanner.index.scope.snapshot.folder
    record = None if rebuild else read_record(library, index.name)
    segments = {stretch.segment: row_count(stretch.columns) for stretch in index.stretches}
    if record and (index.frames > _MOST_GROWTH * record.trained_on or not _file(library, record).exists()):
        record = None
    if not record or (record.frames, record.bases.keys()) != (index.frames, segments.keys()):
        faiss = Faiss(_file(library, record) if record else None)
        record = _calibrated(_filled(faiss, index, record, segments), faiss, scanner)
        write_text(record_file(library, index.name), json.dumps(asdict(record)))
    size = _file(library, record).stat().st_size
    return ShortlistReport(index.name, record.frames, size, record.share, record.recall)


def sweep(library: Path, sources: Iterable[str]) -> None:
    """Delete all but the records of these sources and their indexes."""
    records = [record for source in sources if (record := read_record(library, source))]
    named = {file for each in records for file in (record_file(library, each.source), _file(library, each))}
    for file in set((library / FOLDER).iterdir()) - named:
        with suppress(OSError):  # on Windows a reader may have it open, and the next sweep takes it
            file.unlink()


def _file(library: Path, record: Record) -> Path:
    return library / FOLDER / record.file


def _filled(faiss: Faiss, index: VectorIndex, old: Record | None, segments: dict[str, int]) -> Record:
    library = index.scope.snapshot.folder
    held = ids = old.ids if old else 0
    bases = {name: base for name, base in old.bases.items() if name in segments} if old else {}
    for name in sorted(segments.keys() - bases.keys()):
        bases[name], ids = ids, ids + segments[name]
    live = [
        [
            str(library / "segments" / each.segment),
            each.first,
            len(each.rows),
            bases[each.segment] + each.first,
        ]
        for each in index.stretches
    ]
    mean = old.mean if old else faiss.call("train", live=live).tolist()
    trained_on = old.trained_on if old else index.frames
    record = Record(index.name, f"{secrets.token_hex(8)}.faiss", bases, ids, index.frames, trained_on, mean)
    faiss.call("update", live=live, held=held, mean=mean, file=str(_file(library, record)))
    return record


def _calibrated(record: Record, faiss: Faiss, scanner: Scanner) -> Record:
    """The least effort that reaches the goal on half of the test queries, and its recall on the others.

    Where a shortlist is too short the exact scan answers. That misses nothing, but is no success.
    """
    vectors = _test_vectors(scanner)
    truths = [
        answer.best(DEPTH)[0]
        for batch in np.array_split(vectors, 5)
        for answer in score_vectors(scanner.index, batch, False)
    ]
    shortlist = Shortlist(scanner.index, record, faiss)

    def recall(half: int, where_scanned: float, effort: Record) -> float:
        shortlist.record = effort
        found = (shortlist.scores(vector, DEPTH) for vector in vectors[half::2])
        pairs = zip(found, truths[half::2], strict=True)
        shares = [
            np.isin(truth, each.best(DEPTH)[0]).mean() if each else where_scanned for each, truth in pairs
        ]
        return float(np.mean(shares))

    def least(efforts: list[Record], goal: float) -> Record:
        return efforts[bisect_left(efforts, goal, hi=len(efforts) - 1, key=partial(recall, 0, 0))]

    record = least(
        [replace(record, share=1, frames_a_hit=each) for each in _FRAMES_A_HIT], _GOAL_IN_ALL_LISTS
    )
    record = least([replace(record, share=share) for share in _SHARES], _GOAL)
    return replace(record, recall=recall(1, 1, record))


def _test_vectors(scanner: Scanner) -> Floats:
    """Sentences, which are much harder for an index than pictures, unless the encoder reads none."""
    if scanner.card.reads_text:
        queries = list(map(Query, EVERYDAY_SCENES))
        return np.array(list(map(scanner.embed(queries).of, queries)))
    seen = np.flatnonzero(scanner.index.seen())
    return np.array([scanner.index.frames_of(row)[0] for row in seen[spread_rows(len(seen), 40)]])
