"""Who may call: no other site's page, and with a token only those who have it, or Twilio."""

import base64
import hmac
import ipaddress
import logging
import re
from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from isogloss.core.errors import OptionError
from isogloss.server.static import PAGE_FILES

log = logging.getLogger("isogloss")

# The page holds nothing of the model's, and a load balancer has no token.
_OPEN = (*PAGE_FILES, "/health")
TOKEN_PROTOCOL = "token."  # then the token in hexadecimal: a browser's WebSocket has no headers
SIGNATURE_HEADER = "x-twilio-signature"
_STREAM_URL = re.compile(r"wss://(?P<host>[\w.-]+)(?P<port>:\d+)?(?P<path>/[^?#\s]*)?")
_NOT_TWILIOS = (
    "A stream's Twilio signature was refused. --twilio-url must be the url of <Stream> exactly, "
    "and ISOGLOSS_TWILIO_TOKEN the auth token of the account that has the call."
)


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    return False


def twilio_signatures(url: str | None, auth_token: str) -> frozenset[bytes]:
    """What Twilio may send as its signature on opening `url`; nothing if neither is given.

    The address comes from the operator. Were it taken from a request's headers, a signature that
    Twilio made for anyone else's server would be good here too.
    """
    if not url and not auth_token:
        return frozenset()
    if not url or not auth_token:
        raise OptionError("--twilio-url and ISOGLOSS_TWILIO_TOKEN go together.")
    if not (parts := _STREAM_URL.fullmatch(url)):
        raise OptionError(
            f"--twilio-url must be like wss://example.com/stream, without a query, not {url!r}."
        )
    # Twilio signs with or without the port, and may add a slash to the path.
    host, port, path = parts["host"], parts["port"] or ":443", (parts["path"] or "").rstrip("/")
    spellings = (f"wss://{host}{x}{path}{end}" for x in ("", port) for end in ("", "/"))
    return frozenset(
        base64.b64encode(hmac.digest(auth_token.encode(), spelling.encode(), "sha1"))
        for spelling in spellings
    )


class Guard:
    def __init__(self, app: ASGIApp, token: str, signatures: Collection[bytes] = ()) -> None:
        """Any of Twilio's `signatures` stands in for the `token`, on a stream alone."""
        self._app, self._token, self._signatures = app, token.encode(), signatures
        self._warned = False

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
            if _claims_twilio(scope, headers):
                if not self._warned:  # Twilio would tell its user only that the handshake failed
                    self._warned = True
                    log.warning(_NOT_TWILIOS)
                return 401, _NOT_TWILIOS
            return 401, "Send the server's token as `Authorization: Bearer TOKEN`."
        return None

    def _authorised(self, scope: Scope, headers: Headers) -> bool:
        scheme, _, given = headers.get("authorization", "").partition(" ")
        pairs = [(given.strip(), self._token)] if scheme.lower() == "bearer" else []
        spelt = (TOKEN_PROTOCOL + self._token.hex()).encode()
        pairs += [(protocol, spelt) for protocol in scope.get("subprotocols", ())]
        if _claims_twilio(scope, headers):
            pairs += [(headers[SIGNATURE_HEADER], right) for right in self._signatures]
        return any(
            hmac.compare_digest(text.encode("latin-1", "replace"), right) for text, right in pairs
        )


def _claims_twilio(scope: Scope, headers: Headers) -> bool:
    """Whether it is a signed stream. Twilio sends no query, and so would not have signed one."""
    is_stream = scope["type"] == "websocket" and scope["path"] == "/stream"
    return is_stream and SIGNATURE_HEADER in headers and not scope["query_string"]
