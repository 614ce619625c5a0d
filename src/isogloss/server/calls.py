"""The latest answers for calls, kept for whoever routes them. Only the event loop uses it."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from isogloss.core.result import Result

Track = Literal["inbound", "outbound"]
TRACKS: tuple[Track, Track] = ("inbound", "outbound")  # the caller's, and what the caller hears
_MOST_ENDED = 10_000


class CallQuestion(BaseModel):
    """The query of GET /calls."""

    model_config = ConfigDict(extra="forbid")

    track: Track = Field("inbound", description="The caller's, or what the caller hears.")
    wait: float = Field(
        0, ge=0, le=120, description="Wait up to this many seconds for a commitment or the end."
    )


class Answers:
    """One stream's latest result for each track that it answers for."""

    def __init__(self, wake: Callable[[], None]) -> None:
        self.results: dict[Track, Result] = {}
        self._wake = wake

    def update(self, results: Mapping[Track, Result]) -> None:
        self.results |= results
        if any(map(_is_settled, results.values())):
            self._wake()


class Calls:
    """Holds each open stream's answers, and an ended one's for `keep_seconds`."""

    def __init__(self, keep_seconds: float, most_ended: int = _MOST_ENDED) -> None:
        self._keep_seconds, self._most_ended = keep_seconds, most_ended
        self._answers: dict[tuple[str, Track], Answers] = {}
        # The oldest first: each ended stream's call, and the timer that will forget it.
        self._ended: dict[Answers, tuple[str, asyncio.TimerHandle]] = {}
        self._settled = asyncio.Event()

    @contextmanager
    def answering(self, call: str, tracks: Iterable[Track]) -> Iterator[Answers]:
        """A place for a stream's answers. It takes over from any earlier stream of those tracks."""
        answers = Answers(self._wake)
        self._answers |= {(call, track): answers for track in tracks}
        try:
            yield answers
        finally:
            timer = asyncio.get_running_loop().call_later(self._keep_seconds, self._forget, answers)
            self._ended[answers] = call, timer
            if len(self._ended) > self._most_ended:
                self._forget(next(iter(self._ended)))

    def latest(self, call: str, track: Track) -> Result | None:
        """A track's latest result, if there is one."""
        answers = self._answers.get((call, track))
        return answers.results.get(track) if answers else None

    async def wait(self, call: str, track: Track, seconds: float) -> None:
        """Wait until a track has committed or ended, though its stream may be yet to start."""
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while not _is_settled(self.latest(call, track)):
                    await self._settled.wait()

    def _wake(self) -> None:
        self._settled.set()
        self._settled.clear()

    def _forget(self, answers: Answers) -> None:
        call, timer = self._ended.pop(answers)
        timer.cancel()
        for track in TRACKS:
            if self._answers.get((call, track)) is answers:
                del self._answers[call, track]


def _is_settled(result: Result | None) -> bool:
    return bool(result and (result.committed or result.final))
