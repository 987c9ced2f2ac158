"""FAISS in a process of its own, since on macOS its OpenMP runtime crashes beside torch's.

An index holds each live frame under an id: its place in its segment, plus a base for that segment.
"""

import math
import threading
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shotseek.children import GONE, Child, join_parent, module_command
from shotseek.errors import LibraryError
from shotseek.fusion.combine import spread_rows
from shotseek.records import Floats
from shotseek.store.segments import open_segment

_FRAMES_AT_ONCE = 50_000
_MOST_PARTS = 16  # of one search, each of which keeps as many frames as the whole
_TRAINING_FRAMES = 40  # for each list


class Faiss:
    """The index in `file`, or a new one. Any thread may call it. The process ends with this object."""

    def __init__(self, file: Path | None) -> None:
        self._file, self._lock = file, threading.Lock()
        self._child: Child | None = None

    def call(self, method: str, **arguments: Any) -> Any:
        """Call a method of `_Server`, which starts afresh after a failure or Ctrl-C."""
        with self._lock:
            # The child is put back only after its reply, which would otherwise answer the next call.
            child, self._child = self._child, None
            try:
                if child is None or child.has_ended():
                    child = Child(module_command(__name__), {})
                    weakref.finalize(self, child.close)
                    if self._file:
                        _exchange(child, "open", {"file": str(self._file)})
                reply, self._child = _exchange(child, method, arguments), child
            finally:
                if child and not self._child:
                    child.close()
            return reply


def _exchange(child: Child, method: str, arguments: dict[str, Any]) -> Any:
    try:
        child.send((method, arguments))
        error, reply = child.receive()
    except GONE:
        error = "its process has stopped"
    if error:
        raise LibraryError(f"FAISS failed: {error}. Run `shotseek shortlist --rebuild`, or add --exact.")
    return reply


class _Server:
    """`live` gives the file, first frame, count and first id of each stretch of frames."""

    def __init__(self) -> None:
        import faiss

        self._faiss, self._index = faiss, None

    def open(self, file: str) -> None:
        self._index = self._faiss.read_index(file)

    def train(self, live: list[list[Any]]) -> Floats:
        """Return the mean frame, which is taken from all others. That shifts a query's scores all alike."""
        frames = sum(count for _, _, count, _ in live)
        lists = round(frames**0.5)
        share = max(_TRAINING_FRAMES * lists, 10_000) / frames
        parts = (block[spread_rows(len(block), int(len(block) * share) + 1)] for _, block in _blocks(live))
        sample = np.concatenate(list(parts), dtype=np.float32)
        sample -= (mean := sample.mean(axis=0))
        # Four bits for each dimension. With two, words' small cosines drown in the rounding.
        recipe = f"IVF{lists},PQ{len(mean)}x4fs"
        self._index = index = self._faiss.index_factory(len(mean), recipe, self._faiss.METRIC_INNER_PRODUCT)
        index.cp.niter, index.cp.min_points_per_centroid, index.pq.cp.min_points_per_centroid = 8, 1, 1
        index.train(sample)
        return mean

    def update(self, live: list[list[Any]], held: int, mean: list[float], file: str) -> None:
        """Drop the dead among the ids below `held`, add those from there on, and save."""
        index: Any = self._index
        dead = np.ones(held, bool)
        for ids, block in _blocks(live):
            if ids[0] < held:
                dead[ids] = False
            else:
                index.add_with_ids(block - np.array(mean, np.float32), ids)
        if dead.any():
            index.remove_ids(self._faiss.IDSelectorBitmap(np.packbits(dead, bitorder="little")))
        self._faiss.write_index(index, file)

    def search(self, query: Floats, count: int, share: float) -> NDArray[np.int64]:
        """The ids of the best `count` frames in the best `share` of the lists.

        FAISS's quickest scan keeps a query on one core, so each core gets a copy and a part of the lists.
        """
        index: Any = self._index
        visited = max(round(share * index.nlist), 1)
        parts = min(self._faiss.omp_get_max_threads(), _MOST_PARTS, visited)
        index.implem, index.nprobe = 11, math.ceil(visited / parts)
        nearest = index.quantizer.search(query[None], index.nprobe * parts)  # any beyond the last list are -1
        cosines, lists = (each.reshape(-1, parts).T.copy() for each in nearest)
        scores, ids = index.search_preassigned(np.tile(query, (parts, 1)), count, lists, cosines)
        best = ids.ravel()[np.argpartition(-scores.ravel(), count - 1)[:count]]
        return best[best >= 0]


def _blocks(live: list[list[Any]]) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float16]]]:
    for file, first, count, first_id in live:
        vectors = open_segment(Path(file))["vector"][first : first + count]
        for start in range(0, count, _FRAMES_AT_ONCE):
            block = vectors[start : start + _FRAMES_AT_ONCE]
            yield first_id + start + np.arange(len(block), dtype=np.int64), block


def _serve() -> None:
    receive, send = join_parent()
    server = _Server()
    while True:
        method, arguments = receive()
        try:
            send((None, getattr(server, method)(**arguments)))
        except (RuntimeError, MemoryError, LibraryError) as cause:
            send((str(cause).strip() or "memory has run out", None))


if __name__ == "__main__":
    _serve()
