"""Run a graph on OpenVINO, compiled once for this processor and then mapped from the cache."""

from collections import deque
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import openvino as ov
from numpy.typing import NDArray

from shotseek.caching import digest
from shotseek.errors import ModelError
from shotseek.machine import cores

_MAX_STREAMS = 16


class CpuNetwork:
    """Runs each input alone, several at a time, so that no result depends on how inputs were batched."""

    def __init__(self, file: Path) -> None:
        try:
            # The weights stay in the mapped file, so it must outlive the model.
            self._blob = ov.Tensor(np.memmap(file, np.uint8, mode="c"), shared_memory=True)
            self._model = core().import_model(self._blob, "CPU", properties(file.stem))
        except (RuntimeError, ValueError) as error:
            raise ModelError(
                f"OpenVINO cannot read the converted model {file}. Delete that file, and it is made again."
            ) from error
        self._streams = self._model.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        # Not an AsyncInferQueue: one failure spoils it, and its callback can abort a process that is exiting.
        running: deque[Any] = deque()
        results = []
        for index in range(len(inputs[0])):
            if len(running) > self._streams:
                results.append(_outputs(running.popleft()))
            running.append(self._model.create_infer_request())
            running[-1].start_async([array[index : index + 1] for array in inputs])
        results += map(_outputs, running)
        return [np.concatenate(outputs) for outputs in zip(*results, strict=True)]


def _outputs(request: Any) -> list[NDArray[Any]]:
    request.wait()
    return [tensor.data.copy() for tensor in request.output_tensors]


def compiled_file(folder: Path, name: str, *, int8: bool) -> Path:
    """Where a model's cache has a graph for this processor and this release of OpenVINO."""
    features = [core().get_property("CPU", key) for key in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")]
    target = f"{'auto' if int8 else 'half'}-{digest(f'{ov.__version__} {features}')[:12]}"
    return folder / target / f"{name}.blob"


def properties(name: str) -> dict[str, Any]:
    """A query waits for its text, so all cores share one. Frames go faster with a core each."""
    streams = 1 if name == "text" else min(cores(), _MAX_STREAMS)
    # Unpinned threads can move aside for the decoders.
    return {"NUM_STREAMS": str(streams), "INFERENCE_NUM_THREADS": cores(), "ENABLE_CPU_PINNING": False}


@cache
def core() -> Any:
    return ov.Core()
