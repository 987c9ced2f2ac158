"""What this process may use of the machine."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES_VARIABLE = "_SHOTSEEK_CORES"
"""Tells a Ray worker, and its decoders, their share of the node."""


def cores() -> int:
    """The cores that this process may use, which under Slurm or Ray are fewer than the machine has."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return int(os.environ.get(CORES_VARIABLE, allowed))


def in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Map on a thread for each core, for work that releases the GIL."""
    items = list(items)
    if len(items) < 2:
        return list(map(work, items))
    with ThreadPoolExecutor(min(cores(), len(items))) as threads:
        context = copy_context()  # which tells a server whose request a warning belongs to
        return list(threads.map(lambda item: context.copy().run(work, item), items))
