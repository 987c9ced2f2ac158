"""Search one encoder's vectors: scan their int8 codes for ceilings, and score chosen rows exactly."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numkong
import numpy as np
from numpy.typing import NDArray

from shotseek.avs.pooling import pool
from shotseek.avs.scope import Scope
from shotseek.avs.source import Moment
from shotseek.fusion.combine import spread_rows
from shotseek.machine import in_parallel
from shotseek.records import Floats, Indices, Pooling, Rows
from shotseek.store.vectors import quantise

Pick = Callable[[Floats], Indices]
"""From (groups, frames, dimensions) to the place of one frame in each group."""

_SIGMAS = 4  # of rounding error, by which a ceiling exceeds the scanned score
# Frames scanned at once for up to so many queries, such that their products stay in the processor's cache.
_SCAN_FRAMES = {1: 131_072, 16: 49_152, math.inf: 8192}
_CENTRE_ROWS = 2000
_EXACT_FRAMES = 512  # widened to float32 at once


@dataclass(frozen=True)
class Stretch:
    """Neighbouring frames of one segment, all of them in the scope, and the row that each belongs to."""

    segment: str
    columns: Rows
    first: int
    rows: Indices


class _Chunk:
    """Frames that are scanned together, with all that does not depend on the query worked out."""

    def __init__(self, stretch: Stretch, begin: int, end: int, lift_column: str | None) -> None:
        frames, rows = slice(stretch.first + begin, stretch.first + end), stretch.rows[begin:end]
        self.codes, self.steps = stretch.columns["code"][frames], stretch.columns["step"][frames]
        self._starts = starts = np.flatnonzero(np.diff(rows, prepend=-1))
        counts, rows = np.diff(starts, append=len(rows)), rows[starts]
        self.rows = slice(rows[0], rows[-1] + 1) if (np.diff(rows) == 1).all() else rows
        self._is_grouped = len(starts) < len(self.codes)
        self._lifts = (
            stretch.columns[lift_column][frames][starts] if lift_column and self._is_grouped else None
        )
        # `reduceat` is slow for the short groups that most shots are, so only the long ones go through it.
        self._seconds = starts + (counts > 1)
        self._long = long = np.flatnonzero(counts > 2)
        self._long_starts = np.cumsum(counts[long]) - counts[long]
        self._long_frames = np.flatnonzero(np.repeat(counts > 2, counts))

    def best_of_each_row(self, values: Floats) -> Floats:
        if not self._is_grouped:
            return values
        best = values.take(self._starts, axis=1)
        np.maximum(best, values.take(self._seconds, axis=1), out=best)
        if len(self._long):
            members = values.take(self._long_frames, axis=1)
            best[:, self._long] = np.maximum.reduceat(members, self._long_starts, axis=1)
        return best

    def lifted(self, best: Floats) -> Floats:
        """The most that pooling can make of these best frames. It never raises a negative score."""
        return best if self._lifts is None else np.maximum(best, best * self._lifts, out=best)


class VectorIndex:
    def __init__(self, scope: Scope, name: str, pooling: Pooling, pick: Pick | None = None) -> None:
        """With `pick`, a row scores the one frame that it picks."""
        self.scope, self.name, self._pick = scope, name, pick
        self.pooling: Pooling = "best" if pick else pooling
        self.stretches = list(_stretches(scope, name))
        # Where each row's frames are. Those of one row lie side by side in one stretch.
        self._stretch = np.zeros(scope.size, np.int32)
        self._first = np.zeros(scope.size, np.int32)
        self._count = np.zeros(scope.size, np.int32)
        for number, stretch in enumerate(self.stretches):
            starts = np.flatnonzero(np.diff(stretch.rows, prepend=-1))
            rows = stretch.rows[starts]
            self._stretch[rows], self._first[rows] = number, stretch.first + starts
            self._count[rows] = np.diff(starts, append=len(stretch.rows))
        self._unseen = np.flatnonzero(self._count == 0)
        self._chunks: dict[int, list[_Chunk]] = {}  # by size
        self.frames = int(self._count.sum())

    def ceilings(self, queries: Floats) -> Floats:
        """(queries, rows): what each row scores at most, from one pass over the codes."""
        codes, steps = quantise(queries)
        # Rounding is uniform within a step, on the side of the frames and of the query.
        margins = (_SIGMAS * np.sqrt((steps**2 + self._largest_step**2) / 12)).astype(np.float32)[:, None]
        packed = numkong.dots_pack(codes, dtype="int8")
        ceilings = np.empty((len(queries), self.scope.size), np.float32)
        ceilings[:, self._unseen] = np.nan

        def scan(chunk: _Chunk) -> None:
            if len(queries) == 1:
                products = np.asarray(numkong.cdist(codes, chunk.codes, metric="dot", out_dtype="float32"))
            else:
                products = np.asarray(numkong.dots_packed(chunk.codes, packed)).T.astype(
                    np.float32, order="C"
                )
            products *= chunk.steps
            best = chunk.best_of_each_row(products)
            best *= steps[:, None]
            best += margins
            ceilings[:, chunk.rows] = chunk.lifted(best)

        size = next(frames for most, frames in _SCAN_FRAMES.items() if len(queries) <= most)
        if size not in self._chunks:
            self._chunks[size] = list(self._divide(size))
        in_parallel(scan, self._chunks[size])
        return ceilings

    def exact(self, queries: Floats, rows: Indices) -> Floats:
        """(queries, rows): pooled scores from the stored vectors."""
        scores = np.full((len(queries), len(rows)), np.nan, np.float32)
        for places, frames in self.blocks(rows, _EXACT_FRAMES):
            scores[:, places] = pool(frames, queries, self.pooling).T
        return scores

    def exact_for(self, query: Floats, rows: Indices) -> Floats:
        return self.exact(query[None], rows)[0]

    def blocks(self, rows: Indices, frames: int) -> Iterator[tuple[Indices, Floats]]:
        """Places in `rows` that have as many frames each, and those to pool: about `frames` at a time."""
        # Rounding depends on a row's place in its block, so that must not depend on where rows are stored.
        order = np.lexsort((rows, self._count[rows]))
        for begin, end, count in _runs(self._count[rows[order]]):
            size = max(frames // max(count, 1), 1)
            for start in range(begin, end if count else begin, size):
                part = order[start : min(start + size, end)]
                yield part, self._picked(self._vectors(rows[part], count))

    def moment(self, query: Floats, row: int) -> Moment | None:
        if not self._count[row]:
            return None
        frames = self.frames_of(row)
        best = int(self._pick(frames[None])[0] if self._pick else (frames @ query).argmax())
        video, _ = self.scope.locate(row)
        frame = int(self._first[row]) + best
        moment = Moment.at(self.stretches[self._stretch[row]].columns, frame)
        return moment._replace(place=frame - self.scope.snapshot.finished[self.name][video.id].first_row)

    def seen(self) -> NDArray[np.bool_]:
        return self._count > 0

    def frames_of(self, row: int) -> Floats:
        if not (count := self._count[row]):
            return np.empty((0, self.dimensions), np.float32)
        return _widened(self.stretches[self._stretch[row]].columns["vector"][self._first[row] :][:count])

    @property
    def dimensions(self) -> int:
        return self.stretches[0].columns["vector"].shape[1]

    @cached_property
    def centre(self) -> Floats:
        """The mean frame, from the first frames of a sample of rows."""
        seen = np.flatnonzero(self._count)
        return self._vectors(seen[spread_rows(len(seen), _CENTRE_ROWS)], 1).mean(axis=(0, 1))

    def _picked(self, frames: Floats) -> Floats:
        if self._pick is None or frames.shape[1] == 1:
            return frames
        return np.take_along_axis(frames, self._pick(frames)[:, None, None], axis=1)

    def _vectors(self, rows: Indices, count: int) -> Floats:
        """(rows, count, dimensions), for rows of `count` frames each."""
        order = np.argsort(self._stretch[rows], kind="stable")
        frames = self._first[rows[order], None] + np.arange(count)
        halves: Any = np.empty((*frames.shape, self.dimensions), np.float16)
        for begin, end, number in _runs(self._stretch[rows[order]]):
            stored = self.stretches[number].columns["vector"]
            stored.take(frames[begin:end], axis=0, out=halves[begin:end], mode="clip")  # "raise" would copy
        if (np.diff(order) < 0).any():
            halves = halves[order.argsort()]
        return _widened(halves)

    @cached_property
    def _largest_step(self) -> float:
        return max(
            float(each.columns["step"][each.first :][: len(each.rows)].max()) for each in self.stretches
        )

    def _divide(self, size: int) -> Iterator[_Chunk]:
        """Chunks of about `size` frames that split no row."""
        lift_column = None if self.pooling == "best" else f"{self.scope.by}_lift"
        for stretch in self.stretches:
            begin = 0
            while begin < len(stretch.rows):
                last = stretch.rows[min(begin + size, len(stretch.rows)) - 1]
                end = int(self._first[last] + self._count[last]) - stretch.first
                yield _Chunk(stretch, begin, end, lift_column)
                begin = end


def _widened(halves: Any) -> Floats:
    return np.asarray(numkong.astype(halves, "float32"))  # several times faster than NumPy's cast


def _stretches(scope: Scope, name: str) -> Iterator[Stretch]:
    finished = scope.snapshot.finished[name]
    places = sorted(
        (done.segment, done.first_row, done.row_count, first_row)
        for video, first_row in zip(scope.videos, scope.first_rows.tolist(), strict=False)
        if (done := finished.get(video.id)) and done.segment
    )
    begin = 0
    for end, (segment, first, count, _) in enumerate(places, start=1):
        if end < len(places) and places[end][:2] == (segment, first + count):
            continue
        _, firsts, counts, first_rows = zip(*places[begin:end], strict=True)
        columns = scope.snapshot.segments[segment]
        rows = np.repeat(np.array(first_rows, np.intp), counts)
        if scope.by == "shot":
            rows += columns["shot"][firsts[0] : first + count]
        yield Stretch(segment, columns, firsts[0], rows)
        begin = end


def _runs(values: NDArray[np.int32]) -> Iterator[tuple[int, int, int]]:
    """The beginning, the end and the value of each run of equal values."""
    if len(values):
        ends = [*((values[1:] != values[:-1]).nonzero()[0] + 1).tolist(), len(values)]
        for begin, end in zip([0, *ends], ends, strict=False):
            yield begin, end, int(values[begin])
