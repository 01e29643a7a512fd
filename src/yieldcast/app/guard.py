"""Keeps other web sites from using the app through the user's own browser."""

import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_OWN_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")
_REFUSED = "yieldcast answers only its own pages, at 127.0.0.1 or localhost."


class Guard:
    """Refuses foreign requests, and lets pages load nothing from elsewhere but map tiles."""

    def __init__(self, app: ASGIApp, images_from: str) -> None:
        self._app = app
        self._headers = {
            "Content-Security-Policy": (
                "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
                f"img-src data: {images_from}; connect-src 'self'; form-action 'self'; "
                "base-uri 'none'; frame-ancestors 'none'"
            ),
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "strict-origin",
            "Cache-Control": "no-cache",
        }

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(self._headers)
            await send(message)

        is_foreign = scope["type"] == "http" and not _is_own(scope)
        answer = PlainTextResponse(_REFUSED, 403) if is_foreign else self._app
        await answer(scope, receive, with_headers)


def _is_own(scope: Scope) -> bool:
    """Host stops a site that points its own name at this computer; Origin stops its forms."""
    headers = Headers(scope=scope)
    host = headers.get("host", "")
    if not _OWN_HOST.fullmatch(host) or headers.get("origin") not in (None, f"http://{host}"):
        return False
    from_elsewhere = headers.get("sec-fetch-site") in ("cross-site", "same-site")
    follows_a_link = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
    return follows_a_link or not from_elsewhere
