"""Run a graph on torch: in half precision on a GPU, or in float32 as the reference."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from shotseek.errors import ModelError
from shotseek.models.parts import Graph

Result = TypeVar("Result")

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


class Batches:
    """Runs work on a device, one caller at a time, in batches that shrink for good when memory runs out."""

    def __init__(self, device: str, size: int) -> None:
        self._device, self._size = device, size
        self._lock = threading.Lock()

    def run(self, work: Callable[[slice], Result], count: int) -> list[Result]:
        """The result of `work` for each batch of `count` items, in order."""
        results: list[Result] = []
        done = 0
        with self._lock, torch.inference_mode():
            while size := min(self._size, count - done):
                try:
                    results.append(work(slice(done, done + size)))
                    done += size
                except torch.OutOfMemoryError as error:
                    if size == 1:
                        raise ModelError(f"{self._device} is out of memory. Try --device cpu.") from error
                    self._size = size // 2
        return results


class TorchNetwork:
    def __init__(self, graph: Graph, device: str, *, half: bool) -> None:
        self._device = device
        self._module = graph.module.to(device, torch.float16 if half else torch.float32)
        self._batches = Batches(device, 8 if device == "cpu" else 256)

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        def run(part: slice) -> list[NDArray[Any]]:
            outputs = self._module(*(torch.from_numpy(array[part]).to(self._device) for array in inputs))
            return [output.float().cpu().numpy() for output in outputs]

        batches = self._batches.run(run, len(inputs[0]))
        return [np.concatenate(outputs) for outputs in zip(*batches, strict=True)]
