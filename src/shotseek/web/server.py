"""Listen on an address and serve one library."""

import ctypes
import platform
import secrets
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import quote

import uvicorn

from shotseek.api.arguments import WeightsLike
from shotseek.api.library import Library
from shotseek.errors import ShotseekError
from shotseek.web.app import create_app
from shotseek.web.guard import is_loopback

_M_ARENA_MAX = -8


def serve(
    library: Library,
    *,
    host: str = "127.0.0.1",
    port: int = 8765,
    token: str | None = None,
    weights: WeightsLike | None = None,
    ready: Callable[[str], object] = print,
) -> None:
    """Serve until interrupted. `ready` is given the page's address. Off loopback there is always a token."""
    token = token or (None if is_loopback(host) else secrets.token_urlsafe(24))
    app = create_app(library, token=token, weights=weights)
    if platform.libc_ver()[0] == "glibc":
        # With an arena for each thread, each keeps the most that it ever held, and memory creeps up.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    with _listen(host, port) as listener:
        name = socket.gethostname() if host in ("0.0.0.0", "::", "") else f"[{host}]" if ":" in host else host
        ready(f"http://{name}:{listener.getsockname()[1]}/{f'?token={quote(token)}' if token else ''}")
        threading.Thread(target=_load_models, args=[library], daemon=True).start()
        # No access log, which would hold the token and the queries.
        config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = (error.strerror or "").partition(" (")[0]
        raise ShotseekError(
            f"Cannot listen on {host}:{port}: {cause}. Try another --port or --host."
        ) from error
    # asyncio sets this only on sockets that it made. Without it, each answer waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _load_models(library: Library) -> None:
    """While the first query is being typed. That query reports whatever fails here."""
    with suppress(ShotseekError, OSError):
        library.search("a person", k=1, expand=())
