"""A decoder process: reads orders on standard input, and streams what it decodes to standard output.

It is a process of its own so that a file that hangs or crashes FFmpeg can be given up.
"""

import os
import pickle
import queue
import signal
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from shotseek.errors import MediaError, ShotseekError
from shotseek.media.decode import decode
from shotseek.media.sound import decode_sound
from shotseek.media.source import Heartbeat
from shotseek.records import SoundRequest

_HEARTBEAT_SECONDS = 0.2


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops us
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever a library prints stays out of the replies
    orders: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=[orders], daemon=True).start()
    last_beat = 0.0

    def reply(message: object) -> None:
        try:
            pickle.dump(message, replies, protocol=pickle.HIGHEST_PROTOCOL)
            replies.flush()
        except OSError:
            os._exit(0)

    def heartbeat(share: float) -> None:
        nonlocal last_beat
        if time.monotonic() - last_beat > _HEARTBEAT_SECONDS:
            reply(float(share))
            last_beat = time.monotonic()

    while True:
        order = orders.get()
        try:
            for message in _decode(order, heartbeat):
                reply(message)
        except ShotseekError as error:
            reply(error)
        except Exception as error:
            reply(MediaError(f"Cannot decode {order['path']}: {error!r}"))


def _decode(order: dict[str, Any], heartbeat: Heartbeat) -> Iterator[object]:
    """An order asks for sound or for frames, never both."""
    if any(isinstance(request, SoundRequest) for request in order["requests"]):
        return decode_sound(order["path"], order["shots"], order["requests"], heartbeat=heartbeat)
    return decode(**order, heartbeat=heartbeat)


def _listen(orders: "queue.SimpleQueue[dict[str, Any]]") -> None:
    """Take orders until the parent is gone, and then end the process even if the decoder hangs."""
    try:
        while True:
            orders.put(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main()
