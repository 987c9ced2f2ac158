"""Run a graph on OpenVINO, compiled once for this processor and then mapped from the cache."""

import threading
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from shotseek.machine import cores
from shotseek.models.checkpoint import digest
from shotseek.models.parts import Parts

_MAX_STREAMS = 16


class CpuNetwork:
    """Runs each input alone, several at a time, so that no result depends on how inputs were batched."""

    def __init__(self, file: Path, config: dict[str, Any]) -> None:
        blob = ov.Tensor(np.memmap(file, np.uint8, mode="c"), shared_memory=True)
        self._queue = ov.AsyncInferQueue(core().import_model(blob, "CPU", config))
        self._queue.set_callback(_collect)
        self._blob = blob  # the weights stay in the mapped file, so it must outlive the queue
        self._lock = threading.Lock()

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        results: list[list[NDArray[Any]]] = [[] for _ in inputs[0]]
        with self._lock:
            for index, result in enumerate(results):
                self._queue.start_async([array[index : index + 1] for array in inputs], result)
            self._queue.wait_all()
        return [np.concatenate(outputs) for outputs in zip(*results, strict=True)]


def _collect(request: Any, result: list[NDArray[Any]]) -> None:
    result += [tensor.data.copy() for tensor in request.output_tensors]


def open_network(folder: Path, name: str, parts: Callable[[], Parts], *, int8: bool) -> CpuNetwork:
    """Open one of a model's graphs, converting them all if the cache in `folder` lacks it."""
    features = [core().get_property("CPU", key) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    target = folder / f"{'auto' if int8 else 'half'}-{digest(f'{ov.__version__} {features}')[:12]}"
    file = target / f"{name}.blob"
    if not file.exists():
        from shotseek.models.conversion import convert

        convert(parts(), target, int8=int8)
    return CpuNetwork(file, properties(name))


def properties(name: str) -> dict[str, Any]:
    """A query waits for its text, so all cores share one. Frames go faster with a core each."""
    streams = 1 if name == "text" else min(cores(), _MAX_STREAMS)
    # Unpinned threads can move aside for the decoders.
    return {"NUM_STREAMS": str(streams), "ENABLE_CPU_PINNING": False}


@cache
def core() -> Any:
    return ov.Core()
