"""Twilio Media Streams: JSON messages of a call's tracks in, answers to `/calls` out.

The messages are described at https://www.twilio.com/docs/voice/media-streams/websocket-messages.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Literal

from fastapi import HTTPException, WebSocketDisconnect
from pydantic import Base64Bytes, BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from isogloss.audio.packets import PacketAligner
from isogloss.core.errors import IsoglossError, OptionError
from isogloss.core.result import Result
from isogloss.server.calls import TRACKS, Answers, Track
from isogloss.server.connection import Connection
from isogloss.server.listener import Listener, SamplesQuestion, StreamQuestion
from isogloss.server.service import REPEATABLE, Service, refusal

_GAP_MARGIN = 30  # seconds by which a gap in the timestamps may exceed the longest stall
_WORTH_A_NOTE = 0.1  # seconds of audio that came too late


class _Part(BaseModel):
    """Fields that are of no use here are ignored, since Twilio may add some."""

    model_config = ConfigDict(alias_generator=to_camel)


class _Format(_Part):
    encoding: Literal["audio/x-mulaw", "audio/x-alaw"] = "audio/x-mulaw"
    sample_rate: Literal[8000] = 8000
    channels: Literal[1] = 1  # of each track


class _Start(_Part):
    call_sid: str = Field(pattern=r"^[\w.:-]{1,200}$")
    tracks: frozenset[Track] = Field(frozenset(TRACKS[:1]), min_length=1)
    media_format: _Format = _Format()
    custom_parameters: dict[str, object] = {}


class _Media(_Part):
    track: Track = "inbound"
    timestamp: float = Field(ge=0, lt=1e12)  # ms since the stream's start
    payload: Base64Bytes


class _Message(_Part):
    event: str
    start: _Start | None = None
    media: _Media | None = None


class _CallQuestion(SamplesQuestion):
    until: Literal["committed", "end"] = "end"


_PARAMETERS = {*StreamQuestion.model_fields, "until"}


async def relay(
    service: Service, connection: Connection, query: SamplesQuestion, first: str | bytes
) -> None:
    """Follow one call from its `first` message. Its parameters overrule those of the `query`."""
    message = _parse(first)
    if message.event == "connected":
        message = _parse(await connection.receive())
    if (start := message.start) is None:
        raise HTTPException(400, "A Twilio stream begins with `connected` and then `start`.")
    with service.calls.answering(start.call_sid, start.tracks) as answers:
        try:
            call = _Call(service, start, query, answers)
        except (IsoglossError, ValidationError) as error:
            why = refusal(error)[1]
            failed = Result(start.call_sid, None, "error", message=why, final=True)
            answers.update(dict.fromkeys(start.tracks, failed))
            raise
        try:
            # A stream that breaks off has ended too, and its call still needs an answer.
            with suppress(WebSocketDisconnect):
                await call.follow(connection)
        except (HTTPException, IsoglossError) as error:
            await call.finish(f"the stream was cut off: {refusal(error)[1]}")
            raise
        results = await call.finish()
    service.metrics.count(results)
    with suppress(WebSocketDisconnect):  # nobody need wait for these
        await connection.send(results)


def _parse(message: str | bytes) -> _Message:
    try:
        return _Message.model_validate_json(message)
    except ValidationError as error:
        reason = refusal(error)[1]
        raise HTTPException(400, f"This is not a Twilio message. {reason}") from None


class _Call:
    """One stream of a call, between its `start` and its `stop`."""

    def __init__(
        self, service: Service, start: _Start, query: SamplesQuestion, answers: Answers
    ) -> None:
        self._tracks = [track for track in TRACKS if track in start.tracks]
        asked = _question(start, query)
        self._until, self._answers = asked.until, answers
        self._listener = Listener(service, asked)
        self._aligner = PacketAligner(
            len(self._tracks),
            start.media_format.sample_rate,
            asked.encoding,
            service.options.idle_seconds + _GAP_MARGIN,
        )
        # Other programs' parameters must not end a call, nor a misspelt one go unnoticed.
        unknown = [name[:50] for name in start.custom_parameters if name not in _PARAMETERS]
        self._notes = [f"ignored the parameters {', '.join(unknown[:10])}"] if unknown else []
        self._publish(self._listener.results)

    async def follow(self, connection: Connection) -> None:
        """Take messages until `stop`, or until the commitment if the call asked for that."""
        while (message := _parse(await connection.receive())).event != "stop":
            if (media := message.media) is None:  # a key press, or a mark
                continue
            if media.track not in self._tracks:
                raise HTTPException(400, f"`start` did not announce the {media.track} track.")
            track = self._tracks.index(media.track)
            samples = self._aligner.push(track, media.timestamp / 1000, media.payload)
            if changed := await self._listener.push(samples):
                await connection.send(self._publish(changed))
                if self._until == "committed" and self._listener.results[0].committed:
                    return

    async def finish(self, *notes: str) -> list[Result]:
        """Publish and return the final results, with these further notes."""
        self._notes += notes
        if (late := self._aligner.late_seconds) >= _WORTH_A_NOTE:
            self._notes.append(f"left out {late:.1f} s that came too long after the other track")
        return self._publish(await self._listener.finish(self._aligner.finish()))

    def _publish(self, results: Iterable[Result]) -> list[Result]:
        noted = [replace(result, notes=(*result.notes, *self._notes)) for result in results]
        self._answers.update({self._tracks[result.channel or 0]: result for result in noted})
        return noted


def _question(start: _Start, query: SamplesQuestion) -> _CallQuestion:
    """What a call asks, and the format of its tracks once they are interleaved."""
    parameters = {
        name: [value] if name in REPEATABLE else value
        for name, value in start.custom_parameters.items()
        if name in _PARAMETERS
    }
    layout = {
        "sample_rate": start.media_format.sample_rate,
        "encoding": start.media_format.encoding.removeprefix("audio/x-"),
        "channels": len(start.tracks),
    }
    given = {"id": start.call_sid} | query.model_dump(exclude_unset=True) | parameters
    asked = _CallQuestion.model_validate(given | layout)
    if asked.side is not None and len(start.tracks) == 1:
        raise OptionError('`side` chooses between two tracks, so it needs track="both_tracks".')
    return asked
