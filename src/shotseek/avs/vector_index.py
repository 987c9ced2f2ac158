"""Search one encoder's vectors: scan their int8 codes for ceilings, and score chosen rows exactly."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numkong
import numpy as np
from numpy.typing import NDArray

from shotseek.avs.pooling import pool
from shotseek.avs.scope import Scope
from shotseek.avs.source import Moment
from shotseek.machine import in_parallel
from shotseek.records import Floats, Indices, Pooling, Rows
from shotseek.store.vectors import quantise

_SIGMAS = 4  # of rounding error, by which a ceiling exceeds the scanned score
_CHUNK_PRODUCTS = 1 << 17  # of frames and queries at once, which stay in the processor's cache
_EXACT_FRAMES = 4096  # widened to float32 at once


@dataclass(frozen=True)
class _Stretch:
    """Neighbouring frames of one segment, all of them in the scope, and the row that each belongs to."""

    columns: Rows
    first: int
    rows: Indices


class VectorIndex:
    def __init__(self, scope: Scope, name: str, pooling: Pooling) -> None:
        self.scope, self.name, self._pooling = scope, name, pooling
        self._stretches = list(_stretches(scope, name))
        # Where each row's frames are. Those of one row lie side by side in one stretch.
        self._stretch = np.zeros(scope.size, np.int32)
        self._first = np.zeros(scope.size, np.int32)
        self._count = np.zeros(scope.size, np.int32)
        self._step = 0.0
        for number, stretch in enumerate(self._stretches):
            starts = np.flatnonzero(np.diff(stretch.rows, prepend=-1))
            rows = stretch.rows[starts]
            self._stretch[rows], self._first[rows] = number, stretch.first + starts
            self._count[rows] = np.diff(starts, append=len(stretch.rows))
            steps = stretch.columns["step"][stretch.first : stretch.first + len(stretch.rows)]
            self._step = max(self._step, float(steps.max()))
        self._unseen = np.flatnonzero(self._count == 0)
        self.frames = int(self._count.sum())

    def ceilings(self, queries: Floats) -> Floats:
        """(queries, rows): what each row scores at most, from one pass over the codes."""
        codes, steps = quantise(queries)
        # Rounding is uniform within a step, on the side of the frames and of the query.
        margins = (_SIGMAS * np.sqrt((steps**2 + self._step**2) / 12)).astype(np.float32)[:, None]
        packed = numkong.dots_pack(codes, dtype="int8")
        ceilings = np.empty((len(queries), self.scope.size), np.float32)
        ceilings[:, self._unseen] = np.nan

        def scan(chunk: tuple[_Stretch, int, int]) -> None:
            stretch, begin, end = chunk
            frames, rows = slice(stretch.first + begin, stretch.first + end), stretch.rows[begin:end]
            block = stretch.columns["code"][frames]
            if len(queries) == 1:
                products = np.asarray(numkong.cdist(codes, block, metric="dot", out_dtype="float32"))
            else:
                products = np.asarray(numkong.dots_packed(block, packed)).T.astype(np.float32, order="C")
            products *= stretch.columns["step"][frames]
            starts = np.flatnonzero(np.diff(rows, prepend=-1))
            best = _largest_of_each(products, starts)
            best *= steps[:, None]
            best += margins
            if self._pooling != "best" and len(starts) < len(rows):
                np.maximum(best, best * stretch.columns[f"{self.scope.by}_lift"][frames][starts], out=best)
            rows = rows[starts]
            in_order = rows[-1] - rows[0] == len(rows) - 1 and (rows[1:] > rows[:-1]).all()
            ceilings[:, slice(rows[0], rows[-1] + 1) if in_order else rows] = best

        in_parallel(scan, self._chunks(max(_CHUNK_PRODUCTS // max(len(queries), 4), 1024)))
        return ceilings

    def exact(self, queries: Floats, rows: Indices) -> Floats:
        """(queries, rows): pooled scores from the stored vectors."""
        scores = np.full((len(queries), len(rows)), np.nan, np.float32)
        # Rows with as many frames in the same stretch form one block.
        kinds = self._count[rows].astype(np.int64) * len(self._stretches) + self._stretch[rows]
        order = np.argsort(kinds, kind="stable")
        for alike in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
            count = int(self._count[rows[alike[0]]]) if len(alike) else 0
            if not count:
                continue
            vectors = self._stretches[self._stretch[rows[alike[0]]]].columns["vector"]
            size = max(_EXACT_FRAMES // count, 1)
            for part in (alike[start : start + size] for start in range(0, len(alike), size)):
                frames = vectors.take(self._first[rows[part], None] + np.arange(count), axis=0)
                scores[:, part] = pool(_widen(frames), queries, self._pooling).T
        return scores

    def moment(self, query: Floats, row: int) -> Moment | None:
        if not self._count[row]:
            return None
        columns, first = self._stretches[self._stretch[row]].columns, self._first[row]
        cosines = _widen(columns["vector"][first : first + self._count[row]]) @ query
        video, _ = self.scope.locate(row)
        place = first + int(cosines.argmax()) - self.scope.snapshot.finished[self.name][video.id].first_row
        return Moment.at(self.scope.snapshot.rows(self.name, video.id), int(place))

    def seen(self) -> NDArray[np.bool_]:
        return self._count > 0

    def _chunks(self, size: int) -> Iterator[tuple[_Stretch, int, int]]:
        """Pieces of about `size` frames that split no row."""
        for stretch in self._stretches:
            begin = 0
            while begin < len(stretch.rows):
                last = stretch.rows[min(begin + size, len(stretch.rows)) - 1]
                end = int(self._first[last] + self._count[last]) - stretch.first
                yield stretch, begin, end
                begin = end


def _stretches(scope: Scope, name: str) -> Iterator[_Stretch]:
    finished = scope.snapshot.finished[name]
    places = sorted(
        (done.segment, done.first_row, done.row_count, first_row)
        for video, first_row in zip(scope.videos, scope.first_rows, strict=False)
        if (done := finished.get(video.id)) and done.segment
    )
    begin = 0
    for index, (segment, first, count, _) in enumerate(places):
        if places[index + 1 : index + 2] and places[index + 1][:2] == (segment, first + count):
            continue
        _, firsts, counts, first_rows = zip(*places[begin : index + 1], strict=True)
        columns = scope.snapshot.segments[segment]
        rows = np.repeat(np.array(first_rows, np.intp), counts)
        if scope.by == "shot":
            rows += columns["shot"][firsts[0] : first + count]
        yield _Stretch(columns, firsts[0], rows)
        begin = index + 1


def _largest_of_each(values: Floats, starts: Indices) -> Floats:
    """`np.maximum.reduceat` along the last axis, which is slow for the short groups that most shots are."""
    counts = np.diff(starts, append=values.shape[1])
    if len(starts) == values.shape[1]:
        return values
    if counts.mean() > 8:
        return np.maximum.reduceat(values, starts, axis=1)
    largest = values.take(starts, axis=1)
    np.maximum(largest, values.take(starts + (counts > 1), axis=1), out=largest)
    if len(long := np.flatnonzero(counts > 2)):
        ends = np.cumsum(counts[long])
        members = np.arange(ends[-1]) + np.repeat(starts[long] - ends + counts[long], counts[long])
        largest[:, long] = np.maximum.reduceat(values.take(members, axis=1), ends - counts[long], axis=1)
    return largest


def _widen(halves: Any) -> Floats:
    return np.asarray(numkong.astype(halves, "float32"))  # several times faster than NumPy's cast
