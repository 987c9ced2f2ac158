"""Pick the rows that are worth scoring exactly from a FAISS index, in place of scanning them all."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from shotseek.avs.faiss_process import Faiss
from shotseek.avs.source import Scores
from shotseek.avs.vector_index import VectorIndex
from shotseek.caching import digest
from shotseek.errors import LibraryError
from shotseek.files import read_text
from shotseek.records import Floats, Indices

FOLDER = "shortlists"

_LEAST_DEPTH = 250  # so that a search for ten hits is no less sure than a run
_MOST_DEPTH = 10_000
_LEAST_SHARE = 0.8  # of the index's frames, that must be in the scope
_MOST_NEW_FRAMES = 20_000  # that the index lacks; they are always on the shortlist
_LOWEST_FRAMES, _LOWEST_SHARE = 64, 0.003


@dataclass(frozen=True)
class Record:
    """What a library keeps beside one encoder's FAISS index."""

    source: str
    file: str
    bases: dict[str, int]  # by segment
    ids: int  # the first that is unused
    frames: int
    trained_on: int  # the frames that there were then
    mean: list[float]
    share: float = 1.0  # of the lists, which a query visits
    frames_a_hit: int = 1
    recall: float = 0.0


def record_file(library: Path, source: str) -> Path:
    return library / FOLDER / f"{digest(source)[:16]}.json"


def read_record(library: Path, source: str) -> Record | None:
    if not (file := record_file(library, source)).exists():
        return None
    try:
        return Record(**json.loads(read_text(file)))
    except (ValueError, TypeError) as error:
        raise LibraryError(f"{file} is damaged. Run `shotseek shortlist --rebuild`.") from error


def open_shortlist(index: VectorIndex, opened: Callable[[Path], Faiss]) -> "Shortlist | None":
    """None where there is no index, or it does not fit the scope. The exact scan then answers."""
    folder = index.scope.snapshot.folder
    record = read_record(folder, index.name) if index.scope.by == "shot" else None
    if record is None or not find_spec("faiss") or not (folder / FOLDER / record.file).exists():
        return None
    new = sum(len(stretch.rows) for stretch in index.stretches if stretch.segment not in record.bases)
    if new > _MOST_NEW_FRAMES or index.frames - new < _LEAST_SHARE * record.frames:
        return None
    return Shortlist(index, record, opened(folder / FOLDER / record.file))


class Shortlist:
    def __init__(self, index: VectorIndex, record: Record, faiss: Faiss) -> None:
        self._index, self.record, self._faiss = index, record, faiss
        self._rows = np.full(record.ids, -1, np.int32)  # by id
        new = [np.empty(0, np.intp)]
        for stretch in index.stretches:
            if stretch.segment in record.bases:
                self._rows[record.bases[stretch.segment] + stretch.first :][: len(stretch.rows)] = (
                    stretch.rows
                )
            else:
                new.append(stretch.rows)
        self._new = np.concatenate(new)

    def scores(self, vector: Floats, depth: int) -> Scores | None:
        """Exact scores for the rows that may be among the best `depth`, or None where it cannot tell."""
        if depth > _MOST_DEPTH:
            return None
        depth = max(depth, _LEAST_DEPTH)
        best = self._find(vector, depth * self.record.frames_a_hit, self.record.share)
        kept = best[best >= 0]
        if len(kept) < _LEAST_SHARE * len(best) or len(kept := _distinct(kept)) < depth:
            return None
        lowest = self._find(-vector, _LOWEST_FRAMES, _LOWEST_SHARE)  # for the lower end of the scale
        rows = _distinct(np.concatenate([kept, lowest[lowest >= 0], self._new]))
        exact = partial(self._index.exact_for, vector)
        return Scores(exact(rows), exact, partial(self._index.moment, vector), rows=rows)

    def _find(self, vector: Floats, count: int, share: float) -> Indices:
        return self._rows[self._faiss.call("search", query=vector, count=count, share=share)]


def _distinct(rows: Indices) -> Indices:
    """`np.unique`, which hashes and takes ten times as long."""
    rows = np.sort(rows)
    return rows[np.diff(rows, prepend=-1) > 0]
