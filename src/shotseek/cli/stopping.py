"""Make Ctrl-C prompt for commands that are safe to kill."""

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_GRACE_SECONDS = 1.0
_INTERRUPTED = 128 + signal.SIGINT
_SHOW_CURSOR = "\x1b[?25h"


@contextmanager
def stopping_promptly() -> Iterator[None]:
    """Python sees Ctrl-C only between calls, and one call to a model can take many seconds."""
    reading, writing = socket.socketpair()

    def watch() -> None:
        with reading:
            if signal.SIGINT in iter(lambda: ord(reading.recv(1) or b"\0"), 0):
                time.sleep(_GRACE_SECONDS)
                print(_SHOW_CURSOR * sys.stderr.isatty(), end="", file=sys.stderr, flush=True)
                os._exit(_INTERRUPTED)

    threading.Thread(target=watch, daemon=True).start()
    with writing:
        writing.setblocking(False)
        previous = signal.set_wakeup_fd(writing.fileno())
        try:
            yield
        finally:
            signal.set_wakeup_fd(previous)
