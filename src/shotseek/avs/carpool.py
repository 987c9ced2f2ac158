"""Let the queries of several threads share one scan, which costs little more than a scan for one."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager

import numpy as np

from shotseek.records import Floats

_MOST_WAIT_SECONDS = 0.25


class Carpool:
    def __init__(self, scan: Callable[[Floats], Floats]) -> None:
        self._scan = scan
        self._road = threading.Lock()  # held through a scan, which uses every core
        self._changed = threading.Condition()
        self._boarding = 0
        self._waiting: list[tuple[Floats, Future[Floats]]] = []

    @contextmanager
    def boarding(self) -> Iterator[None]:
        """Around the work that comes just before a ride, so that a scan which is about to start waits."""
        with self._changed:
            self._boarding += 1
        try:
            yield
        finally:
            with self._changed:
                self._boarding -= 1

    def ride(self, vectors: Floats) -> Floats:
        """The scan's rows for these vectors."""
        seat: Future[Floats] = Future()
        with self._changed:
            self._waiting.append((vectors, seat))
            self._changed.notify()
        with self._road:
            if not seat.done():
                self._drive()
        return seat.result()

    def _drive(self) -> None:
        with self._changed:
            self._changed.wait_for(lambda: not self._boarding, _MOST_WAIT_SECONDS)
            riders, self._waiting = self._waiting, []
        try:
            scanned = self._scan(np.concatenate([vectors for vectors, _ in riders]))
        except BaseException as error:
            for _, seat in riders:
                seat.set_exception(error)
        else:
            for vectors, seat in riders:
                seat.set_result(scanned[: len(vectors)])
                scanned = scanned[len(vectors) :]
