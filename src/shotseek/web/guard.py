"""Who may ask: this machine's own page, or else whoever has the token."""

import secrets
from contextlib import suppress
from ipaddress import ip_address
from urllib.parse import quote, unquote, urlencode, urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shotseek.web.limits import UPLOAD_BYTES
from shotseek.web.replies import refusal

_POLICY = (
    "default-src 'self'; img-src 'self' data:; media-src 'self' blob:; object-src 'none'; base-uri 'none'; "
    "form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"same-origin"),
    (b"cache-control", b"no-store"),  # an id means other footage in another library
]


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ip_address(host).is_loopback
    return host == "localhost"


class Guard:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_HEADERS]
            await send(message)

        reply = self._intercept(Request(scope)) if scope["type"] == "http" else None
        await (reply or self._app)(scope, receive, send_with_headers)

    def _intercept(self, request: Request) -> Response | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        name, port = "", None
        with suppress(ValueError):
            name, port = (parts := urlsplit(f"//{host}")).hostname or "", parts.port
        # A site can point its own name at 127.0.0.1. It cannot get the cookie that way.
        if self._token is None and not is_loopback(name):
            return refusal(403, "Use localhost or 127.0.0.1. Another name needs a token: set SHOTSEEK_TOKEN.")
        is_foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        is_page = request.scope["path"] in ("/", "/docs")  # to which other sites may link
        origins = None, f"http://{host}", f"https://{host}"
        if headers.get("origin") not in origins or (is_foreign and not is_page):
            return refusal(403, "Pages of other sites may not call this server.")
        if self._token is not None and (reply := self._ask_for_token(request, f"shotseek-{port}")):
            return reply
        if "transfer-encoding" in headers:
            return refusal(411, "Send the body whole, with a Content-Length.")
        if (size := int(headers.get("content-length", 0))) > UPLOAD_BYTES:
            return refusal(
                413, f"The upload has {size:,} bytes, over the limit of {UPLOAD_BYTES >> 20} MiB. Send less."
            )
        return None

    def _ask_for_token(self, request: Request, cookie: str) -> Response | None:
        """A token in the page's address moves to a cookie, so that links to a search do not carry it."""
        if request.scope["path"] == "/" and self._is_token(token := request.query_params.get("token", "")):
            rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
            redirect = RedirectResponse(f"./?{rest}".removesuffix("?"), 303)
            redirect.set_cookie(
                cookie, quote(token), httponly=True, secure=request.scope["scheme"] == "https"
            )
            return redirect
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        if self._is_token(bearer) or self._is_token(unquote(request.cookies.get(cookie, ""))):
            return None
        message = "This server needs its token. Open the address that `shotseek serve` printed."
        return refusal(401, message, {"WWW-Authenticate": "Bearer"})

    def _is_token(self, given: str) -> bool:
        return self._token is not None and secrets.compare_digest(given.encode(), self._token.encode())
