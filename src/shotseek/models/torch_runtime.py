"""Run a graph on torch: in half precision on a GPU, or in float32 as the reference."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray

from shotseek.errors import ModelError
from shotseek.models.parts import Graph

Result = TypeVar("Result")

_BYTES_PER_DECODER = 4 * 2**30  # one takes about half a gigabyte, and the rest is for the models
# Seconds of work after which each step has cost less than going on without it would, if as much is to come.
_SPREAD_SECONDS = 15
_COMPILE_SECONDS = 120

_log = logging.getLogger(__name__)


def gpus_of(device: str) -> list[str]:
    """`cuda` means every visible GPU."""
    return [f"cuda:{gpu}" for gpu in range(torch.cuda.device_count() or 1)] if device == "cuda" else [device]


def room_for_decoders(device: str) -> list[int]:
    """A GPU's number for each video decoder that it has memory for, with the GPUs taking turns."""
    turns: list[tuple[int, int]] = []
    for gpu in (torch.device(name).index for name in gpus_of(device)):
        # It is full, or another program has it to itself. A torch that was built without CUDA asserts.
        with suppress(RuntimeError, AssertionError):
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
        self._compiled: Any = None

    def compile(self) -> None:
        self._compiled = torch.compile(self._module)

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        def run(part: slice) -> list[NDArray[Any]]:
            outputs = self._forward([torch.from_numpy(array[part]).to(self._device) for array in inputs])
            return [output.float().cpu().numpy() for output in outputs]

        return _joined(self._batches.run(run, len(inputs[0])))

    def _forward(self, tensors: Sequence[Any]) -> Any:
        if self._compiled is not None:
            try:
                return self._compiled(*tensors)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # as on a node without a C compiler, which must not end a long job
                _log.debug("Going on without compiling: %s", error)
                self._compiled = None
        return self._module(*tensors)


class GrowingNetwork:
    """Starts at once on one GPU. As a job turns out to be long, it takes the others, and then compiles."""

    def __init__(
        self, graph: Graph, load: Callable[[], Graph], devices: Sequence[str], *, half: bool
    ) -> None:
        self._load, self._spare, self._half = load, list(devices[1:]), half
        self._networks = [TorchNetwork(graph, devices[0], half=half)]
        self._threads = ThreadPoolExecutor(len(devices))
        self._seconds, self._compile_at = 0.0, float(_COMPILE_SECONDS)
        self._lock = threading.Lock()

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        with self._lock:
            self._grow()
            started = time.monotonic()
            count = min(len(self._networks), len(inputs[0]))
            shares = zip(self._networks, *(np.array_split(array, count) for array in inputs), strict=False)
            calls = [self._threads.submit(*share) for share in shares]
            outputs = _joined([call.result() for call in calls])
            self._seconds += time.monotonic() - started
        return outputs

    def _grow(self) -> None:
        while self._spare and self._seconds >= _SPREAD_SECONDS:
            with suppress(RuntimeError):  # it is full, or another program has it to itself
                self._networks.append(TorchNetwork(self._load(), self._spare.pop(0), half=self._half))
        if self._seconds >= self._compile_at:
            self._compile_at = math.inf
            for network in self._networks:
                network.compile()


def _joined(batches: Sequence[list[NDArray[Any]]]) -> list[NDArray[Any]]:
    return [np.concatenate(outputs) for outputs in zip(*batches, strict=True)]
