"""What the benchmarks share: timing a call, and a whole command with its peak memory."""

import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

SHARED = Path(__file__).resolve().parents[2] / "shared"
SHOTSEEK = (sys.executable, "-m", "shotseek")


@dataclass(frozen=True)
class Timed:
    seconds: float
    peak_gb: float  # resident, with all child processes
    stdout: str


def command(*words: object) -> Timed:
    started, peak = time.perf_counter(), 0
    with psutil.Popen(list(map(str, words)), stdout=subprocess.PIPE, text=True) as process:
        while True:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(True))))
            with suppress(subprocess.TimeoutExpired):
                stdout, _ = process.communicate(timeout=0.25)
                break
    if process.returncode:
        raise SystemExit(f"{words} failed with status {process.returncode}")
    return Timed(time.perf_counter() - started, peak / 1e9, stdout)


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started
