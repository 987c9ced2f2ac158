"""Run a graph on torch: in half precision on a GPU, or in float32 as the reference."""

import threading
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from shotseek.errors import ModelError
from shotseek.models.parts import Graph

_BYTES_PER_DECODER = 4 * 2**30  # one takes about half a gigabyte, and the rest is for the models


def room_for_decoders(device: str) -> list[int]:
    """A GPU's number for each video decoder that it has memory for, with the GPUs taking turns."""
    named = torch.device(device).index
    turns: list[tuple[int, int]] = []
    for gpu in range(torch.cuda.device_count()) if named is None else [named]:
        with suppress(RuntimeError):  # it is full, or another program has it to itself
            free, _ = torch.cuda.mem_get_info(gpu)
            turns += [(turn, gpu) for turn in range(free // _BYTES_PER_DECODER)]
    return [gpu for _, gpu in sorted(turns)]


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
