"""One socket's audio on its way to running results, whatever protocol brought it."""

from dataclasses import replace
from functools import partial

from pydantic import Field

from isogloss.core.errors import OptionError
from isogloss.core.result import Result
from isogloss.core.utterance import Encoding
from isogloss.inference.commitment import CommitmentRule
from isogloss.inference.live import LiveStream
from isogloss.server.service import Question, Service


class StreamQuestion(Question):
    """What any stream may ask."""

    error_rate: float = 0.05
    deadline: float | None = None
    fallback: str | None = Field(None, max_length=500)
    side: int | None = None


class SamplesQuestion(StreamQuestion):
    """What a stream asks, with the format of its samples."""

    sample_rate: int | None = None
    encoding: Encoding = "pcm16"
    channels: int | None = Field(None, ge=1, le=2)  # by default two with a `side`, and else one


class Listener:
    """A live stream for each side that gets an answer. Their work runs on the service's threads."""

    def __init__(self, service: Service, asked: SamplesQuestion) -> None:
        if asked.sample_rate is None:
            raise OptionError("Give the samples' rate in the query, as in ?sample_rate=8000.")
        if asked.side is not None and asked.channels == 1:
            raise OptionError("A side is one of two channels, and this stream has only one.")
        sides = [0, 1] if asked.channels == 2 and asked.side is None else [asked.side]
        model = service.model
        decision = asked.decision(model.labels)
        rule = CommitmentRule.make(model, asked.error_rate, asked.deadline, asked.fallback)
        self._streams = [
            LiveStream(
                service.identifier,
                decision,
                rule,
                asked.sample_rate,
                asked.encoding,
                asked.timeline,
                service.workers,
                asked.voices,
                side,
            )
            for side in sides
        ]
        self._service, self._name, self._waiting = service, asked.id or "stream", bytearray()

    @property
    def results(self) -> list[Result]:
        """The latest for each side."""
        return [self._named(stream.result) for stream in self._streams]

    async def push(self, samples: bytes) -> list[Result]:
        """Take bytes in the stream's format. Returns the results that they changed."""
        self._waiting += samples
        # Telephony sends 20 ms at a time, and a thread is needed only for each whole second.
        if len(self._waiting) < self._streams[0].bytes_wanted:
            return []
        changed = await self._service.run("stream", partial(self._drain, self._service.busy))
        self._service.check_length(self._streams[0].seconds)
        return changed

    async def finish(self, samples: bytes = b"") -> list[Result]:
        """Take any last bytes. Returns each side's final result."""
        self._waiting += samples
        return await self._service.run("stream", partial(self._finish, self._service.busy))

    def _drain(self, busy: bool) -> list[Result]:
        samples, changed = bytes(self._waiting), []
        self._waiting.clear()
        for stream in self._streams:
            last = stream.result
            if stream.push(samples, busy=busy) is not last:
                changed.append(self._named(stream.result))
        return changed

    def _finish(self, busy: bool) -> list[Result]:
        self._drain(busy)
        return [self._named(stream.finish()) for stream in self._streams]

    def _named(self, result: Result) -> Result:
        return replace(result, id=self._name)
