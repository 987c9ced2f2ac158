"""Decode many files at once in processes that can be killed, feeding one bounded queue."""

import math
import os
import pickle
import queue
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from shotseek.errors import MediaError, ShotseekError
from shotseek.machine import cores
from shotseek.media.decode import Decoded, Sample
from shotseek.media.master import Boundaries
from shotseek.records import Request, Sound

WORKER = (sys.executable, "-P", "-m", "shotseek.indexing.worker")
_POLL_SECONDS = 0.1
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
    """Yield whatever has been decoded since the last time, each message with the number of its order.

    There is a process for each of `gpus`, which decodes on the GPU of that number, or for None on the CPU.
    """
    pool = _Pool(orders, backlog)
    decoders = [_Decoder(pool, gpu) for gpu in gpus[: len(orders)]]
    try:
        remaining = len(orders)
        while remaining:
            for decoder in decoders:
                decoder.give_up_after(stall_seconds)
            batch = []
            with suppress(queue.Empty):
                batch.append(pool.messages.get(timeout=_POLL_SECONDS))
                while len(batch) < backlog:
                    batch.append(pool.messages.get_nowait())
            remaining -= sum(_is_last(message) for _, message in batch)
            yield batch
    finally:
        pool.closed = True
        for decoder in decoders:
            decoder.close()


def _is_last(message: Message) -> bool:
    return isinstance(message, Decoded | ShotseekError)


class _Pool:
    def __init__(self, orders: Sequence[Order], backlog: int) -> None:
        self.waiting = deque(enumerate(orders))
        self.messages: queue.Queue[tuple[int, Message]] = queue.Queue(backlog)
        self.unfinished_bytes = sum(order.size for order in orders)
        self.closed = False

    def threads_for(self, order: Order) -> int:
        """One thread is the most economical, but a file that is much of the work left needs its share."""
        share = order.size / max(self.unfinished_bytes, order.size, 1)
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
        self._process: subprocess.Popen[bytes] | None = None
        self._silent_since = math.inf
        self._gave_up = False
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def give_up_after(self, seconds: float) -> None:
        if time.monotonic() - self._silent_since > seconds and (process := self._process):
            self._gave_up = True
            process.kill()

    def close(self) -> None:
        while self._thread.is_alive():
            if process := self._process:
                process.kill()
            self._thread.join(_POLL_SECONDS)

    def _serve(self) -> None:
        pool = self._pool
        with suppress(IndexError):
            while not pool.closed:
                number, order = pool.waiting.popleft()
                for message in self._decode(order):
                    pool.put(number, message)
                pool.unfinished_bytes -= order.size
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
            assert process.stdin and process.stdout
            pickle.dump(arguments, process.stdin)
            process.stdin.flush()
            message: Message = 0.0
            while not _is_last(message):
                self._silent_since = time.monotonic()
                message = pickle.load(process.stdout)
                self._silent_since = math.inf
                yield message
        except (EOFError, OSError, pickle.UnpicklingError):
            self._silent_since = math.inf
            fate = "stopped answering" if self._gave_up else "crashed"
            self._end_process()
            self._gpu = None  # a broken driver would hold up every file
            yield MediaError(f"The decoder {fate} on {order.path}. The file may be damaged.")

    def _end_process(self) -> None:
        process, self._process, self._gave_up = self._process, None, False
        if process:
            process.kill()
            with suppress(OSError), process:  # closes the pipes and waits
                pass


def _start() -> "subprocess.Popen[bytes]":
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(WORKER, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
