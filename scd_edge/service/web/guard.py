"""Who may read the page and press its buttons."""

import hmac
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_BODY_BYTES = 1_000_000
# These hold nothing of the site, and a browser must load them before it can send a token.
OPEN_PATHS = re.compile(r"/|/camera/[^/]+(/event/[^/]+)?|/healthz|/static/\w+/\w+\.\w+")
RESPONSE_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; img-src 'self' blob: data:; media-src blob:; "
        "frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, host: str) -> None:
        self._app, self._token = app, token
        self._own_names = {"localhost", "127.0.0.1", "[::1]", host}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(RESPONSE_HEADERS)
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        refusal = self._refusal(scope["method"], scope["path"], Headers(scope=scope))
        app = JSONResponse({"error": refusal[1]}, refusal[0]) if refusal else self._app
        await app(scope, receive, send_guarded)

    def _refusal(self, method: str, path: str, headers: Headers) -> tuple[int, str] | None:
        host = headers.get("host", "").lower()
        # Another site can point its own name at this machine, and then counts as the same origin.
        if not self._token and not {host, host.rpartition(":")[0]} & self._own_names:
            return 403, "that host name is not this page's; use localhost, or set SCD_TOKEN"
        if OPEN_PATHS.fullmatch(path) and method in ("GET", "HEAD"):
            return None
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin"):
            return 403, "another site may not use this page; open it by its own address"
        given = headers.get("authorization", "").encode("latin-1")
        if self._token and not hmac.compare_digest(given, f"Bearer {self._token}".encode()):
            return 401, "the token is missing or wrong; send it as Authorization: Bearer TOKEN"
        if method in ("GET", "HEAD"):
            return None
        # A browser sends this type to another site only after asking, and we never say yes.
        if headers.get("content-type", "").split(";")[0].strip() != "application/json":
            return 415, "a command must be JSON; send Content-Type: application/json"
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY_BYTES:
            return 413, "the request is over 1 MB, or of unstated length; send less, and whole"
        return None
