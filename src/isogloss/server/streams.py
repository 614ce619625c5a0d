"""WebSocket /stream: bare samples or Twilio's messages in, running results out."""

import asyncio
from contextlib import suppress

from fastapi import HTTPException, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse
from pydantic import ValidationError

from isogloss.core.errors import IsoglossError
from isogloss.server import twilio
from isogloss.server.connection import Connection
from isogloss.server.guard import SIGNATURE_HEADER, TOKEN_PROTOCOL
from isogloss.server.listener import Listener, SamplesQuestion
from isogloss.server.service import GONE, REPEATABLE, Service, refusal

MAX_MESSAGE_BYTES = 1 << 20


async def follow(service: Service, socket: WebSocket) -> None:
    code, connection = 200, None
    try:
        query = socket.query_params
        values = {k: query.getlist(k) if k in REPEATABLE else query[k] for k in query}
        asked = SamplesQuestion.model_validate(values)
        # Only the first message shows the protocol. What can be refused before it, is.
        listener = None if asked.sample_rate is None else Listener(service, asked)
        with service.place("stream"):
            offered = socket.scope.get("subprotocols", ())
            await socket.accept(next((x for x in offered if x.startswith(TOKEN_PROTOCOL)), None))
            # To Twilio itself, any message but its own kinds is a breach of the protocol.
            signed = SIGNATURE_HEADER in socket.headers
            connection = Connection(service, socket, replies=not signed)
            first = await connection.receive()
            if signed or (isinstance(first, str) and first.lstrip().startswith("{")):
                await twilio.relay(service, connection, asked, first)
            else:
                await _relay(service, connection, listener or Listener(service, asked), first)
            with suppress(WebSocketDisconnect, RuntimeError):  # it may not have waited for this
                await socket.close()
    except (HTTPException, IsoglossError, ValidationError) as error:
        code, message = refusal(error)
        with suppress(WebSocketDisconnect, TimeoutError, RuntimeError):
            if connection:
                await connection.refuse(code, message)
            else:
                await socket.send_denial_response(JSONResponse({"detail": message}, code))
    # The second comes if the client went during a send, and the third if the server is stopping.
    except WebSocketDisconnect, RuntimeError, asyncio.CancelledError:
        code = GONE
    service.metrics.requests.labels("stream", code).inc()


async def _relay(
    service: Service, connection: Connection, listener: Listener, message: str | bytes
) -> None:
    """Binary messages of samples from this `message` on, and then the text `end`."""
    while isinstance(message, bytes):
        await connection.send(await listener.push(message))
        message = await connection.receive()
    if message.strip().strip('"') != "end":
        raise HTTPException(400, "Send samples as binary messages, and then the text `end`.")
    results = await listener.finish()
    service.metrics.count(results)
    await connection.send(results)
