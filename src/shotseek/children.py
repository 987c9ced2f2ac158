"""Child processes that can be killed at any time. Messages cross their standard input and output."""

import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

GONE = (EOFError, OSError, pickle.UnpicklingError)
"""What talking to a child raises once it has died."""


def module_command(name: str) -> tuple[str, ...]:
    return sys.executable, "-P", "-m", name


class Child:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, **environment},
            start_new_session=True,  # or Ctrl-C would draw a traceback from one that is still starting
        )

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def kill(self) -> None:
        if self._process.returncode is None:
            _kill_group(self._process.pid)

    def send(self, message: object) -> None:
        assert self._process.stdin
        pickle.dump(message, self._process.stdin)
        self._process.stdin.flush()

    def receive(self) -> Any:
        assert self._process.stdout
        return pickle.load(self._process.stdout)

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self._process:  # closes the pipes and waits
            pass


def _kill_group(leader: int) -> None:
    """End a child with all that it has started: Ray's agents would outlive it."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(leader, signal.SIGTERM)
        else:
            os.killpg(leader, signal.SIGKILL)


def join_parent() -> tuple[Callable[[], Any], Callable[[object], None]]:
    """In a child: the calls that receive and send. It ends with its parent, even if it hangs."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # on Windows it still reaches us
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the replies
    received: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                received.put(pickle.load(sys.stdin.buffer))
        finally:
            _kill_group(os.getpid())

    def send(message: object) -> None:
        try:
            pickle.dump(message, replies, protocol=pickle.HIGHEST_PROTOCOL)
            replies.flush()
        except OSError:
            _kill_group(os.getpid())

    threading.Thread(target=listen, daemon=True).start()
    return received.get, send
