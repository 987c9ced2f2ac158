"""Run a graph on torch: in half precision on a GPU, or in float32 as the reference."""

import threading
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from shotseek.errors import ModelError
from shotseek.models.parts import Graph


class TorchNetwork:
    def __init__(self, graph: Graph, device: str, *, half: bool) -> None:
        self._device = device
        self._module = graph.module.to(device, torch.float16 if half else torch.float32)
        self._batch = 8 if device == "cpu" else 256
        self._lock = threading.Lock()

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        batches: list[list[NDArray[Any]]] = []
        done = 0
        with self._lock:
            while done < len(inputs[0]):
                batch = [array[done : done + self._batch] for array in inputs]
                try:
                    batches.append(self._run(batch))
                    done += len(batch[0])
                except torch.OutOfMemoryError as error:
                    if len(batch[0]) == 1:
                        raise ModelError(f"{self._device} is out of memory. Try --device cpu.") from error
                    self._batch = len(batch[0]) // 2
        return [np.concatenate(outputs) for outputs in zip(*batches, strict=True)]

    def _run(self, batch: list[NDArray[Any]]) -> list[NDArray[Any]]:
        with torch.inference_mode():
            outputs = self._module(*(torch.from_numpy(array).to(self._device) for array in batch))
            return [output.float().cpu().numpy() for output in outputs]
