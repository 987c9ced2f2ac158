"""Results go to standard output; progress and notes go to standard error."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any

from shotseek.files import to_json

SOME_FAILED = 3  # the exit status when the work is done but for the files named

_LOG_SECONDS = 30  # between progress lines where there is no terminal, as in a cluster's log


def print_json(record: Any) -> None:
    print(to_json(record))


def print_lines(lines: Iterable[str]) -> None:
    """Many at a time, since a terminal or an unbuffered stream costs a system call for each print."""
    lines = iter(lines)
    while some := list(islice(lines, 1000)):
        print("\n".join(some))


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    lines = [[plain(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())


def note(message: str) -> None:
    print(plain(message), file=sys.stderr)


def plain(text: str) -> str:
    """A file name may hold control characters, which a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def clock(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return f"{f'{hours}:{minutes:02}' if hours else minutes}:{tenths / 10:04.1f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def progress() -> Iterator[Callable[[str, float, float], None]]:
    """A bar with the time left for each stage, or now and then a line where there is no terminal."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
    )
    console = Console(stderr=True)
    bars = Progress(*columns, "left", console=console, transient=True, speed_estimate_period=300)
    tasks: dict[str, Any] = {}
    logged = time.monotonic()

    def advance(stage: str, total: float, done: float) -> None:
        nonlocal logged
        if stage not in tasks:
            tasks[stage] = bars.add_task(plain(stage), total=total)
            if console.is_terminal:
                bars.start()
        bars.advance(tasks[stage], done)
        task = bars.tasks[tasks[stage]]
        # An estimate from the first moments would be mostly the loading of models.
        if not console.is_terminal and task.percentage >= 1 and time.monotonic() - logged > _LOG_SECONDS:
            logged = time.monotonic()
            note(f"{stage}: {task.percentage:.0f}%, {clock(task.time_remaining).removesuffix('.0')} left")

    try:
        yield advance
    finally:
        if console.is_terminal:
            bars.stop()
