"""The HTTP server: parse, call the library, reply."""

import asyncio
import logging
import socket
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol

from isogloss.core.errors import IsoglossError, OptionError
from isogloss.core.options import ServerOptions
from isogloss.model.model import Model
from isogloss.runtime.workers import Workers
from isogloss.server.app import make_app
from isogloss.server.guard import is_loopback, twilio_signatures
from isogloss.server.service import Service
from isogloss.server.streams import MAX_MESSAGE_BYTES

log = logging.getLogger("isogloss")


def serve(
    model: Model, token: str | None = None, twilio_token: str | None = None, **options: Any
) -> None:
    """Runs until interrupted. `options` are the fields of `ServerOptions` and `LocalOptions`."""
    workers = Workers.of(**{key: options.pop(key) for key in ("jobs", "device") if key in options})
    settings, token = ServerOptions.parse(options), (token or "").strip()
    if not token and not is_loopback(settings.host):
        raise OptionError(
            f"Other machines could reach {settings.host or 'every address'}, so it needs a token. "
            "Set ISOGLOSS_TOKEN to a long random string."
        )
    signatures = twilio_signatures(settings.twilio_url, (twilio_token or "").strip())
    if signatures and not token:
        raise OptionError(
            "Twilio's signature only lets its streams in. Reading their answers takes the server's "
            "own token: set ISOGLOSS_TOKEN to a long random string."
        )
    if model.sources.streams:
        raise OptionError("This model needs tokens that a corpus brings; the server takes audio.")
    with _listen(settings) as listener, workers.started(threads=True) as workers:
        service = Service(model, settings, workers)

        class Protocol(_Impatient):
            idle_seconds = settings.idle_seconds

        config = uvicorn.Config(
            make_app(service, token, signatures),
            http=Protocol,
            log_level="warning",
            access_log=False,  # a query can name a caller's candidates
            server_header=False,
            proxy_headers=False,
            ws_max_size=MAX_MESSAGE_BYTES,
            ws_per_message_deflate=False,
            # A pong waits behind any backlog of audio. `idle_seconds` finds the dead clients.
            ws_ping_timeout=None,
            timeout_graceful_shutdown=10,
        )
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        log.info(f"Listening on http://{host}:{listener.getsockname()[1]}")
        uvicorn.Server(config).run([listener])


def _listen(settings: ServerOptions) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        raise IsoglossError(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


class _Impatient(H11Protocol):
    """Uvicorn would wait for ever on a client that never finishes its request's headers."""

    idle_seconds: float
    _deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._wait()

    def on_response_complete(self) -> None:
        self._wait()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._deadline:
            self._deadline.cancel()
        super().connection_lost(exc)

    def _wait(self) -> None:
        def give_up() -> None:
            idle = self.cycle is None or self.cycle.response_complete
            if idle and self.transport.get_protocol() is self:  # a WebSocket has its own
                self.transport.close()

        if self._deadline:
            self._deadline.cancel()
        self._deadline = self.loop.call_later(self.idle_seconds, give_up)
