"""Decode many files at once in processes that can be killed, feeding one bounded queue."""

import math
import queue
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shotseek.children import GONE, Child, module_command
from shotseek.errors import MediaError, ShotseekError
from shotseek.machine import cores
from shotseek.media.decode import Decoded, Sample
from shotseek.media.master import Boundaries
from shotseek.records import Request, Sound

WORKER = module_command("shotseek.indexing.worker")
_POLL_SECONDS = 0.1
_LONGEST_LOOK_SECONDS = 2
_MAX_THREADS = 16  # FFmpeg advises no more for one stream
_GPU_THREADS = 4  # a file that deserves more threads than this is done sooner on the CPU

Piece = Sample | Sound
Message = Piece | float | Decoded | ShotseekError
"""A frame or some sound, the share of the file read so far, or one of the two ways in which a file ends."""


@dataclass(frozen=True)
class Order:
    path: Path
    size: int
    shots: Literal["detect", "whole"] | Boundaries
    requests: Sequence[Request]
    thumbnails: bool


def decode_all(
    orders: Sequence[Order], *, gpus: Sequence[int | None], backlog: int, stall_seconds: float
) -> Iterator[list[tuple[int, Message]]]:
    """Yield each batch that `Decoders.take` gives, until every order has ended."""
    with closing(Decoders(gpus, backlog, stall_seconds)) as decoders:
        decoders.add(dict(enumerate(orders)))
        remaining = len(orders)
        while remaining:
            batch = decoders.take()
            remaining -= sum(_is_last(message) for _, message in batch)
            yield batch


class Decoders:
    """A process for each of `gpus`, which decodes on the GPU of that number, or for None on the CPU."""

    def __init__(self, gpus: Sequence[int | None], backlog: int, stall_seconds: float) -> None:
        self._gpus, self._stall_seconds = gpus, stall_seconds
        self._pool = _Pool(backlog)
        self._started: list[_Decoder] = []
        self._looked = time.monotonic()

    def add(self, orders: Mapping[int, Order]) -> None:
        """Queue orders under their numbers. No more processes start than there are files to read."""
        self._pool.count(len(orders), sum(order.size for order in orders.values()))
        for numbered in orders.items():
            self._pool.waiting.put(numbered)
        for gpu in self._gpus[len(self._started) : self._pool.unfinished_files]:
            self._started.append(_Decoder(self._pool, gpu))

    def take(self) -> list[tuple[int, Message]]:
        """Whatever has been decoded since the last time, each message with the number of its order."""
        now = time.monotonic()
        self._pool.clock += min(now - self._looked, _LONGEST_LOOK_SECONDS)
        self._looked = now
        for decoder in self._started:
            decoder.give_up_after(self._stall_seconds)
        messages, batch = self._pool.messages, []
        with suppress(queue.Empty):
            batch.append(messages.get(timeout=_POLL_SECONDS))
            while len(batch) < messages.maxsize:
                batch.append(messages.get_nowait())
        return batch

    def close(self) -> None:
        self._pool.closed = True
        for _ in self._started:
            self._pool.waiting.put(None)
        for decoder in self._started:
            decoder.close()


def _is_last(message: Message) -> bool:
    return isinstance(message, Decoded | ShotseekError)


class _Pool:
    def __init__(self, backlog: int) -> None:
        self.waiting: queue.SimpleQueue[tuple[int, Order] | None] = queue.SimpleQueue()
        self.messages: queue.Queue[tuple[int, Message]] = queue.Queue(backlog)
        self.unfinished_files = self._unfinished_bytes = 0
        self.closed = False
        self.clock = 0.0  # seconds, without those for which the job was suspended
        self._counting = threading.Lock()

    def count(self, files: int, size: int) -> None:
        with self._counting:
            self.unfinished_files += files
            self._unfinished_bytes += size

    def threads_for(self, order: Order) -> int:
        """One thread is the most economical, but a file that is much of the work left needs its share."""
        share = order.size / max(self._unfinished_bytes, order.size, 1)
        deserved = math.ceil(cores() * share - 0.25)
        # Every other thread is handed a frame that is skipped.
        return 1 if deserved <= 1 else min(2 * deserved, _MAX_THREADS)

    def put(self, number: int, message: Message) -> None:
        while not self.closed:
            with suppress(queue.Full):
                return self.messages.put((number, message), timeout=_POLL_SECONDS)
        return None


class _Decoder:
    """A thread that serves one process, and starts another when that one dies."""

    def __init__(self, pool: _Pool, gpu: int | None) -> None:
        self._pool = pool
        self._gpu = gpu
        self._process: Child | None = None
        self._silent_since = math.inf
        self._gave_up = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def give_up_after(self, seconds: float) -> None:
        if self._pool.clock - self._silent_since > seconds and (process := self._process):
            self._gave_up = True
            process.kill()

    def close(self) -> None:
        while self._thread.is_alive():
            if process := self._process:
                process.kill()
            self._thread.join(_POLL_SECONDS)

    def _serve(self) -> None:
        pool = self._pool
        while (numbered := pool.waiting.get()) and not pool.closed:
            number, order = numbered
            for message in self._decode(order):
                pool.put(number, message)
            pool.count(-1, -order.size)
        self._end_process()

    def _decode(self, order: Order) -> Iterator[Message]:
        """Whatever stops the GPU, the CPU takes over. Both give the same pieces, so none is sent twice."""
        threads = self._pool.threads_for(order)
        sent = 0
        if self._gpu is not None and threads <= _GPU_THREADS:
            for message in self._ask(order, threads, self._gpu):
                if isinstance(message, ShotseekError):
                    break
                sent += isinstance(message, Piece)
                yield message
            else:
                return
        for message in self._ask(order, threads, gpu=None):
            if sent and isinstance(message, Piece):
                sent -= 1
            else:
                yield message

    def _ask(self, order: Order, threads: int, gpu: int | None) -> Iterator[Message]:
        arguments = vars(order) | {"threads": threads, "gpu": gpu}
        del arguments["size"]
        try:
            process = self._process = self._process or _start()
            process.send(arguments)
            message: Message = 0.0
            while not _is_last(message):
                self._silent_since = self._pool.clock
                message = process.receive()
                self._silent_since = math.inf
                yield message
        except GONE:
            self._silent_since = math.inf
            fate = "stopped answering" if self._gave_up else "crashed"
            self._end_process()
            self._gpu = None  # a broken driver would hold up every file
            yield MediaError(f"The decoder {fate} on {order.path}. The file may be damaged.")

    def _end_process(self) -> None:
        process, self._process, self._gave_up = self._process, None, False
        if process:
            process.close()


def _start() -> Child:
    return Child(WORKER, {"OPENBLAS_NUM_THREADS": "1"})
