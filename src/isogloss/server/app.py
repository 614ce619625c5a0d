"""The routes."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Annotated, Any

import prometheus_client as prometheus
from fastapi import FastAPI, HTTPException, Query, Request, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from pydantic import ValidationError

from isogloss import __version__
from isogloss.core.errors import IsoglossError
from isogloss.core.result import Result
from isogloss.server import streams, uploads
from isogloss.server.guard import Guard
from isogloss.server.service import Service, refusal

_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "connect-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_BINARY = {"type": "string", "format": "binary"}
_UPLOAD = {
    "required": True,
    "content": {
        "application/octet-stream": {"schema": _BINARY},
        "multipart/form-data": {"schema": {"type": "object", "properties": {"file": _BINARY}}},
    },
}
_REFUSALS = {
    401: "The token is missing or wrong.",
    408: "The upload stalled.",
    413: "Too large, or too long.",
    422: "The audio cannot be read, or the query is wrong.",
    503: "The queue is full.",
}
_DESCRIPTION = """Tells which dialect is spoken. A refusal is `{"detail": "why"}`.

For live audio, open the WebSocket `/stream?sample_rate=8000&encoding=mulaw` (or `pcm16`), send
binary messages of mono samples, and then the text `end`. With `side=0` or `side=1` the
samples are both sides of a call, interleaved. Results arrive as JSON."""


def make_app(service: Service, token: str) -> Guard:
    # The usual documentation pages would load their scripts from elsewhere.
    app = FastAPI(
        title="isogloss",
        version=__version__,
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
    )

    @app.exception_handler(RequestValidationError)
    async def wrong_query(request: Request, error: RequestValidationError) -> Response:
        service.requests.labels("upload", 422).inc()
        return JSONResponse({"detail": refusal(error)[1]}, 422)

    @app.post(
        "/identify",
        openapi_extra={"requestBody": _UPLOAD},
        responses={
            200: {"model": Result | list[Result]},
            **{k: {"description": v} for k, v in _REFUSALS.items()},
        },
    )
    async def identify(
        request: Request, question: Annotated[uploads.UploadQuestion, Query()]
    ) -> Response:
        """The body is an audio file, or a form that holds one."""
        began = time.monotonic()
        try:
            reply = JSONResponse(await uploads.identify(service, request, question))
            service.latency.observe(time.monotonic() - began)
        except (HTTPException, IsoglossError, ValidationError) as error:
            code, message = refusal(error)
            reply = JSONResponse({"detail": message}, code, getattr(error, "headers", None))
        except asyncio.CancelledError:  # the server is stopping, and has waited long enough
            reply = JSONResponse({"detail": "The server is stopping. Try again."}, 503)
        service.requests.labels("upload", reply.status_code).inc()
        return reply

    @app.websocket("/stream")
    async def stream(socket: WebSocket) -> None:
        await streams.follow(service, socket)

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers at once, however busy the server is."""
        return {"status": "ok"}

    @app.get("/model")
    async def model() -> dict[str, Any]:
        """The dialects, the systems, the held-out figures, and this server's limits."""
        record, limits = service.model.record, service.options.values()
        return {
            "labels": service.model.labels,
            "systems": [
                {"name": p.system.name, "front_end": p.source.name} for p in service.model.parts
            ],
            "calibrated": service.model.options.calibrate,
            "notes": service.model.notes,
            "sample_rate": service.model.analysis.rate,
            "held_out": record.held_out and record.held_out.to_dict(),
            "channel": record.channel,
            "limits": {key: value for key, value in limits.items() if key not in ("host", "port")},
        }

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(
            prometheus.generate_latest(service.registry), media_type=prometheus.CONTENT_TYPE_LATEST
        )

    for path, name, kind in (
        ("/", "page.html", "text/html"),
        ("/style.css", "style.css", "text/css"),
        ("/page.js", "page.js", "text/javascript"),
        ("/capture.js", "capture.js", "text/javascript"),
    ):
        app.get(path, include_in_schema=False)(_static(name, kind))
    return Guard(app, token)


def _static(name: str, kind: str) -> Callable[[], Awaitable[Response]]:
    content = (files("isogloss.server") / "page" / name).read_bytes()

    async def send() -> Response:
        return Response(content, headers=_PAGE_HEADERS, media_type=kind)

    return send
