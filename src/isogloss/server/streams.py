"""WebSocket /stream: binary messages of samples in, running results out."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal

from fastapi import HTTPException, WebSocket, WebSocketDisconnect
from fastapi.responses import JSONResponse
from pydantic import ValidationError

from isogloss.core.errors import IsoglossError
from isogloss.core.result import Result
from isogloss.inference.live import LiveStream
from isogloss.server.guard import TOKEN_PROTOCOL
from isogloss.server.service import GONE, Question, Service, refusal

MAX_MESSAGE_BYTES = 1 << 20


class StreamQuestion(Question):
    sample_rate: int
    encoding: Literal["pcm16", "mulaw"] = "pcm16"
    error_rate: float = 0.05
    side: int | None = None


async def follow(service: Service, socket: WebSocket) -> None:
    code, accepted = 200, False
    try:
        query = socket.query_params
        values = {k: query.getlist(k) if k in ("only", "prior") else query[k] for k in query}
        asked = StreamQuestion.model_validate(values)
        decision = asked.decision(service.model.labels)
        stream = LiveStream(
            service.identifier,
            decision,
            asked.sample_rate,
            asked.encoding,
            asked.error_rate,
            asked.timeline,
            service.workers,
            asked.voices,
            asked.side,
        )
        with service.place("stream"):
            offered = socket.scope.get("subprotocols", ())
            await socket.accept(next((x for x in offered if x.startswith(TOKEN_PROTOCOL)), None))
            accepted = True
            await _relay(service, socket, stream, asked.id or "stream")
    except (HTTPException, IsoglossError, ValidationError) as error:
        code, message = refusal(error)
        with suppress(WebSocketDisconnect, TimeoutError, RuntimeError):
            if accepted:
                async with asyncio.timeout(1):
                    await socket.send_json({"detail": message})
                    await socket.close(4000 + code)
            else:
                await socket.send_denial_response(JSONResponse({"detail": message}, code))
    # The second comes if the client went during a send, and the third if the server is stopping.
    except WebSocketDisconnect, RuntimeError, asyncio.CancelledError:
        code = GONE
    service.requests.labels("stream", code).inc()


async def _relay(service: Service, socket: WebSocket, stream: LiveStream, name: str) -> None:
    idle, clock = service.options.idle_seconds, asyncio.get_running_loop().time
    began, sent, waiting = clock(), stream.result, bytearray()

    async def send(result: Result) -> None:
        async with asyncio.timeout(idle):
            await socket.send_json(replace(result, id=name).to_dict())

    try:
        while True:
            service.check_length(clock() - began)
            async with asyncio.timeout(idle):
                message = await socket.receive()
            if message["type"] == "websocket.disconnect":
                raise WebSocketDisconnect
            if message.get("bytes") is None:
                break
            waiting += message["bytes"]
            # Telephony sends 20 ms at a time, and a thread is needed only for each whole second.
            if len(waiting) >= stream.bytes_wanted:
                result = await service.run("stream", partial(stream.push, bytes(waiting)))
                waiting.clear()
                service.check_length(stream.seconds)
                if result is not sent:
                    await send(sent := result)
        if message["text"].strip().strip('"') != "end":
            raise HTTPException(400, "Send samples as binary messages, and then the text `end`.")
        stream.push(bytes(waiting))
        await send(service.counted(await service.run("stream", stream.finish)))
        await socket.close()
    except TimeoutError:
        raise HTTPException(408, f"The stream stalled for {idle:g} s.") from None
