"""Start `shotseek serve` and Chromium, for the page's tests, its screenshot and its benchmark."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")

_OFFLINE = """--disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync"""


@contextmanager
def served(library: Path, *flags: object) -> Iterator[tuple[str, int]]:
    """The address of a server on a free port, and its process id."""
    command = [sys.executable, "-m", "shotseek", "serve", "--port", "0", "-l", library, *flags]
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, text=True) as process:
        try:
            if not (address := process.stdout.readline().strip()):
                raise RuntimeError(f"The server ended with status {process.wait()}.")
            yield address, process.pid
        finally:
            process.terminate()


@contextmanager
def chromium() -> Iterator[Browser]:
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE.split())
