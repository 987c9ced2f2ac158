"""A decoder process: takes orders from its parent, and streams back what it decodes.

It is a process of its own so that a file that hangs or crashes FFmpeg can be given up.
"""

import time
from collections.abc import Iterator
from typing import Any

from shotseek.children import join_parent
from shotseek.errors import MediaError, ShotseekError
from shotseek.media.decode import decode
from shotseek.media.sound import decode_sound
from shotseek.media.source import Heartbeat
from shotseek.records import SoundRequest

_HEARTBEAT_SECONDS = 0.2


def main() -> None:
    receive, reply = join_parent()
    last_beat = 0.0

    def heartbeat(share: float) -> None:
        nonlocal last_beat
        if time.monotonic() - last_beat > _HEARTBEAT_SECONDS:
            reply(float(share))
            last_beat = time.monotonic()

    while True:
        order = receive()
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


if __name__ == "__main__":
    main()
