"""The routes."""

import asyncio
import time
from collections.abc import Collection
from dataclasses import asdict
from typing import Annotated, Any

import prometheus_client as prometheus
from fastapi import FastAPI, HTTPException, Path, Query, Request, WebSocket
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from pydantic import ValidationError

from isogloss import __version__
from isogloss.core.errors import IsoglossError
from isogloss.core.result import Result
from isogloss.server import streams, uploads
from isogloss.server.calls import CallQuestion
from isogloss.server.guard import Guard
from isogloss.server.service import Service, refusal
from isogloss.server.static import add_page

_ADDRESSES = ("host", "port", "twilio_url")  # the options that are not limits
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

For live audio, open the WebSocket `/stream?sample_rate=8000&encoding=mulaw` (or `alaw` or `pcm16`),
send binary messages of samples, and then the text `end`. With `channels=2` they are both sides of
a call, interleaved. Results arrive as JSON. `/stream` also speaks Twilio Media Streams, whose
answers are at `/calls/{call}`."""
_STOPPING = "The server is stopping. Try again."


def make_app(service: Service, token: str, signatures: Collection[bytes] = ()) -> Guard:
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
        if request.method == "POST":
            service.metrics.requests.labels("upload", 422).inc()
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
            service.metrics.latency.observe(time.monotonic() - began)
        except (HTTPException, IsoglossError, ValidationError) as error:
            code, message = refusal(error)
            reply = JSONResponse({"detail": message}, code, getattr(error, "headers", None))
        except asyncio.CancelledError:  # the server is stopping, and has waited long enough
            reply = JSONResponse({"detail": _STOPPING}, 503)
        service.metrics.requests.labels("upload", reply.status_code).inc()
        return reply

    @app.websocket("/stream")
    async def stream(socket: WebSocket) -> None:
        await streams.follow(service, socket)

    @app.get(
        "/calls/{call}",
        responses={
            200: {"model": Result},
            404: {"description": "No such stream, or it ended too long ago."},
            503: {"description": "Too many requests are waiting."},
        },
    )
    async def call(
        call: Annotated[str, Path(description="Twilio's CallSid.", max_length=200)],
        question: Annotated[CallQuestion, Query()],
    ) -> Response:
        """The latest result of a Twilio stream. Route the call by its `committed`."""
        if question.wait:
            try:
                with service.place("wait"):
                    await service.calls.wait(call, question.track, question.wait)
            except asyncio.CancelledError:
                raise HTTPException(503, _STOPPING) from None
        if (result := service.calls.latest(call, question.track)) is None:
            raise HTTPException(
                404,
                f"No stream has answered for this call's {question.track} track, or it ended over "
                f"{service.options.keep_seconds:g} s ago.",
            )
        return JSONResponse(result.to_dict(), headers={"Cache-Control": "no-store"})

    @app.get("/health")
    async def health() -> dict[str, str]:
        """Answers at once, however busy the server is."""
        return {"status": "ok"}

    @app.get("/model")
    async def model() -> dict[str, Any]:
        """The dialects, the systems, the held-out figures, and this server's limits.

        `usual` has the histograms of `/metrics` as they were in training, if the model kept them.
        """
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
            "usual": record.usual and {name: asdict(x) for name, x in record.usual.items()},
            "limits": {key: value for key, value in limits.items() if key not in _ADDRESSES},
        }

    @app.get("/metrics", response_class=Response)
    async def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(
            prometheus.generate_latest(service.metrics.registry),
            media_type=prometheus.CONTENT_TYPE_LATEST,
        )

    add_page(app)
    return Guard(app, token, signatures)
