"""The ASGI application: the routes, the page, and errors as sentences."""

import mimetypes
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles

from shotseek.api.arguments import WeightsLike, as_weights
from shotseek.api.library import Library
from shotseek.errors import LibraryError, MediaError, ShotseekError, UsageError
from shotseek.web import exporting, judging, searching, watching
from shotseek.web.guard import Guard
from shotseek.web.limits import Lanes, routing_warnings
from shotseek.web.replies import refusal

_STATIC = Path(__file__).parent / "static"
_STATUSES = {UsageError: 400, LibraryError: 404, MediaError: 409, ShotseekError: 500, OSError: 500}
_DESCRIPTION = (
    'Bodies are JSON. An error is `{"detail": SENTENCE}`, and warnings are a JSON list in the '
    "`Shotseek-Warnings` header. If the server has a token, send `Authorization: Bearer TOKEN`."
)


def create_app(library: Library, *, token: str | None = None, weights: WeightsLike | None = None) -> FastAPI:
    """Without a `token`, only requests addressed to loopback are answered."""
    if token is not None and not (len(token) >= 16 and token.isascii()):
        raise UsageError("A token needs 16 ASCII characters or more. Make one with `openssl rand -hex 16`.")
    app = FastAPI(
        title="shotseek",
        version=version("shotseek"),
        description=_DESCRIPTION,
        lifespan=_lifespan,
        docs_url=None,  # these two load scripts from other hosts
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        responses={"4XX": {"description": "A sentence in `detail` gives the cause and the next step."}},
        # Queries would otherwise go to any OpenTelemetry collector that the environment names.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    lanes, fusion = Lanes(), as_weights(weights)
    for router in (
        searching.routes(library, lanes, fusion),
        watching.routes(library, lanes),
        judging.routes(library, lanes, fusion),
        exporting.routes(library, lanes),
    ):
        app.include_router(router, prefix="/api")
    app.add_route("/", lambda _: FileResponse(_STATIC / "index.html"), include_in_schema=False)
    app.add_route("/docs", lambda _: FileResponse(_STATIC / "docs.html"), include_in_schema=False)
    mimetypes.add_type("text/javascript", ".js")  # Windows may have it as text, which no browser runs
    app.mount("/static", StaticFiles(directory=_STATIC))
    for kind in *_STATUSES, RequestValidationError:
        app.add_exception_handler(kind, _explain)
    app.add_middleware(Guard, token=token)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    with routing_warnings():
        yield


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        if isinstance(error.body, bytes):
            return refusal(400, "Send the body as JSON, with the header `Content-Type: application/json`.")
        place = ".".join(map(str, first["loc"]))
        return refusal(400, f"{place}: {first['msg']}. /docs describes each request.")
    return refusal(next(status for kind, status in _STATUSES.items() if isinstance(error, kind)), str(error))
