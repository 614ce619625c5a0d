"""An open WebSocket under the server's limits on time."""

import asyncio
from collections.abc import Awaitable, Iterable

from fastapi import HTTPException, WebSocket, WebSocketDisconnect

from isogloss.core.result import Result
from isogloss.server.service import Service


class Connection:
    """Raises HTTPException once its client stalls, or has stayed too long."""

    def __init__(self, service: Service, socket: WebSocket, replies: bool) -> None:
        """Without `replies`, nothing is ever sent but the closing frame."""
        self._service, self._socket, self._replies = service, socket, replies
        self._clock = asyncio.get_running_loop().time
        self._began = self._clock()

    async def receive(self) -> str | bytes:
        """The next message. Raises WebSocketDisconnect if the client has gone."""
        self._service.check_length(self._clock() - self._began)
        message = await self._in_time(self._socket.receive())
        if message["type"] == "websocket.disconnect":
            raise WebSocketDisconnect
        content: str | bytes = message["text"] if message.get("bytes") is None else message["bytes"]
        return content

    async def send(self, results: Iterable[Result]) -> None:
        """Raises WebSocketDisconnect if the client has gone."""
        for result in results if self._replies else ():
            try:
                await self._in_time(self._socket.send_json(result.to_dict()))
            except RuntimeError as error:  # it was closed already
                raise WebSocketDisconnect from error

    async def refuse(self, code: int, message: str) -> None:
        """Say why, and close with 4000 plus the status code."""
        async with asyncio.timeout(1):
            if self._replies:
                await self._socket.send_json({"detail": message})
            await self._socket.close(4000 + code)

    async def _in_time[T](self, step: Awaitable[T]) -> T:
        idle = self._service.options.idle_seconds
        try:
            return await asyncio.wait_for(step, idle)
        except TimeoutError:
            raise HTTPException(408, f"The stream stalled for {idle:g} s.") from None
