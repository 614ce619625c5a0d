"""Who may call: no other site's page, and with a token only those who have it."""

import hmac
import ipaddress
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from isogloss.server.static import PAGE_FILES

# The page holds nothing of the model's, and a load balancer has no token.
_OPEN = (*PAGE_FILES, "/health")
TOKEN_PROTOCOL = "token."  # then the token in hexadecimal: a browser's WebSocket has no headers


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "lifespan" and (refusal := self._refusal(scope)):
            status, message = refusal
            challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else None
            await JSONResponse({"detail": message}, status, challenge)(scope, receive, send)
        else:
            await self._app(scope, receive, send)

    def _refusal(self, scope: Scope) -> tuple[int, str] | None:
        headers = Headers(scope=scope)
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname
            foreign = origin is not None and urlsplit(origin.lower()).netloc != host
        except ValueError:
            return 400, "The Host or Origin header is malformed."
        # Another site can point its own name at this machine, and would then count as local.
        if not self._token and not is_loopback(name):
            return 403, "Without a token, this server answers only to localhost."
        followed_link = scope["path"] == "/" and headers.get("sec-fetch-dest") == "document"
        if foreign or (
            headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
            and not followed_link
        ):
            return 403, "Other sites' pages may not call this server."
        if self._token and scope["path"] not in _OPEN and not self._authorised(scope, headers):
            return 401, "Send the server's token as `Authorization: Bearer TOKEN`."
        return None

    def _authorised(self, scope: Scope, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        pairs = [(given.strip(), self._token)] if scheme.lower() == "bearer" else []
        spelt = (TOKEN_PROTOCOL + self._token.hex()).encode()
        pairs += [(protocol, spelt) for protocol in scope.get("subprotocols", ())]
        return any(
            hmac.compare_digest(text.encode("latin-1", "replace"), right) for text, right in pairs
        )
