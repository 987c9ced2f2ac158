"""Keep an encoder's vectors on a GPU, where scoring every row exactly is quicker than any scan."""

import threading
from typing import Any

import numpy as np

from shotseek.avs.pooling import pool
from shotseek.avs.vector_index import VectorIndex
from shotseek.records import Floats, Indices

_REPAID_AFTER = 8  # queries, which take about as long on the CPU as the upload does
_BLOCK_FRAMES = 262_144
_ROOM = 0.7  # of the free memory


class Resident:
    def __init__(self, index: VectorIndex, device: str) -> None:
        self._index, self._device = index, device
        self._lock = threading.Lock()
        self._asked = 0
        self._blocks: list[tuple[Indices, Any]] | None = None

    def scores(self, queries: Floats) -> Floats | None:
        """(queries, rows), or None while the CPU is to answer."""
        with self._lock:
            self._asked += len(queries)
            if not self._device.startswith("cuda") or self._asked < _REPAID_AFTER or self._blocks == []:
                return None
            import torch

            try:
                self._blocks = self._blocks or (upload(self._index, self._device) if self._fits() else [])
                return pooled(self._index, self._blocks, queries) if self._blocks else None
            except torch.OutOfMemoryError:
                self._blocks = []
                return None

    def _fits(self) -> bool:
        import torch

        return (
            2 * self._index.frames * self._index.dimensions < _ROOM * torch.cuda.mem_get_info(self._device)[0]
        )


def upload(index: VectorIndex, device: str) -> list[tuple[Indices, Any]]:
    """Rows, and their frames in the half precision in which they are stored."""
    import torch

    blocks = index.blocks(np.arange(index.scope.size), _BLOCK_FRAMES)
    return [(rows, torch.from_numpy(frames).to(device).half()) for rows, frames in blocks]


def pooled(index: VectorIndex, blocks: list[tuple[Indices, Any]], queries: Floats) -> Floats:
    import torch

    scores = np.full((len(queries), index.scope.size), np.nan, np.float32)
    asked = torch.from_numpy(queries).to(blocks[0][1].device)
    for rows, frames in blocks:
        scores[:, rows] = pool(frames.float(), asked, index.pooling, torch).T.cpu().numpy()
    return scores
