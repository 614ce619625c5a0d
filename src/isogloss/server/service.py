"""What the routes share: the model, its threads, the limits and the counts."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import Annotated, BinaryIO

import numpy as np
from fastapi import HTTPException
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from isogloss.audio.decode import AudioFile
from isogloss.audio.samples import ChannelChoice
from isogloss.audio.windows import Windower
from isogloss.core.arrays import Array
from isogloss.core.labels import parse_priors, split_labels
from isogloss.core.options import ServerOptions
from isogloss.core.result import Result
from isogloss.core.utterance import Utterance, Voices
from isogloss.inference.decision import Decision
from isogloss.inference.job import Job
from isogloss.model.model import Model
from isogloss.runtime.workers import Workers
from isogloss.server.calls import Calls
from isogloss.server.load import LoadAverage
from isogloss.server.metrics import Metrics
from isogloss.voices.reader import Reader

GONE = 499  # for the counts only: nobody is there to be told
REPEATABLE = ("only", "prior")  # the fields of a question that are lists
_STREAMS_PER_JOB, _MOST_CHANNELS = 8, 8


def refusal(error: Exception) -> tuple[int, str]:
    """The status code and the message for something that a caller got wrong."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, ValidationError | RequestValidationError):
        problems = ([*map(str, x["loc"][-1:]), x["msg"]] for x in error.errors()[:5])
        return 422, " ".join(f"{': '.join(parts)}." for parts in problems)[:2000]
    return 422, str(error)[:2000]


class Question(BaseModel):
    """What a request may ask. Nothing in it names a file or an address."""

    model_config = ConfigDict(extra="forbid")

    only: list[str] = Field([], description="Choose among these dialects only: A,B or repeated.")
    prior: list[str] = Field(
        [],
        description="DIALECT=0.7; may be repeated. By default, equal. other=0.1 is for speech in "
        "none of them.",
    )
    min_confidence: float = Field(0, description="Answer `uncertain` below this probability.")
    timeline: bool = Field(False, description="Also tell which dialect is spoken when.")
    voices: Voices | None = Field(
        None,
        description="The voice that speaks most (the default), or all blended. With each, an "
        "upload's reply is a list.",
    )
    id: Annotated[str | None, Field(max_length=500, description="Returned as the result's id.")] = (
        None
    )

    def decision(self, labels: tuple[str, ...]) -> Decision:
        only, prior = split_labels(self.only, labels), parse_priors(self.prior, labels)
        return Decision.make(labels, only, prior, self.min_confidence)


class Service:
    def __init__(self, model: Model, options: ServerOptions, workers: Workers) -> None:
        streams = options.max_streams or _STREAMS_PER_JOB * workers.count
        self.model, self.workers = model, workers
        self.options = replace(options, max_streams=streams)
        self.identifier = model.identifier(workers.device)
        # These threads decode, and wait for `workers` to score their windows in turn. So a long
        # upload has every core when alone, and never holds up a live stream.
        self._pools = {
            "upload": ThreadPoolExecutor(2 * workers.count),
            "stream": ThreadPoolExecutor(streams),
        }
        self._limits = {
            "upload": options.max_queue,
            "stream": streams,
            "wait": options.max_queue + 2 * streams,
        }
        self.held = dict.fromkeys(self._limits, 0)
        self.metrics, self.calls = Metrics(self.held), Calls(options.keep_seconds)
        self._load = LoadAverage()
        self._warm_up()

    def _warm_up(self) -> None:
        """So that no caller waits while loops are loaded or compiled."""
        rate = self.model.analysis.rate
        noise = np.random.default_rng(0).normal(0, 0.05, 2 * rate).astype(np.float32)
        noise *= np.arange(len(noise)) % rate < 0.7 * rate
        stream = self.model.stream(rate, timeline=True, device=self.workers.device)
        stream.push(noise)
        stream.finish()
        # The neural detector takes that noise for what it is, so the systems get it another way.
        windows = Windower(self.model.analysis).run([noise])
        steps = ((Utterance("", ""), window) for window in windows)
        list(self.identifier.score_steps(steps, Workers(), in_stretches=True))

    @contextmanager
    def place(self, kind: str) -> Iterator[None]:
        """Hold a place for some kind of work, or refuse it. Only the event loop calls it."""
        if self.held[kind] >= self._limits[kind]:
            message = (
                f"The server has its limit of {self._limits[kind]} {kind}s in hand. Try again."
            )
            raise HTTPException(503, message, {"Retry-After": "1"})
        self.held[kind] += 1
        try:
            yield
        finally:
            self.held[kind] -= 1

    def run[T](self, kind: str, work: Callable[[], T]) -> asyncio.Future[T]:
        future = asyncio.wrap_future(self._pools[kind].submit(work))
        self._load.add(1)
        future.add_done_callback(lambda _: self._load.add(-1))
        return future

    @property
    def busy(self) -> bool:
        """Whether work has lately been waiting for a core, and its callers are still here."""
        return min(self._load.mean, self.held["stream"] + self.held["upload"]) > self.workers.count

    def identify(self, file: BinaryIO, name: str, job: Job, gone: threading.Event) -> list[Result]:
        reader = Reader(_Watched(file, self, gone))
        results = job.results([Utterance(name, _Watched.NAME)], self.workers, reader)
        return [replace(result, path=None) for result in results]

    def check_length(self, seconds: float) -> None:
        if seconds > 60 * self.options.max_minutes:
            raise HTTPException(
                413, f"The audio is longer than {self.options.max_minutes:g} minutes."
            )


class _Watched(AudioFile):
    """Stops decoding when the audio proves too long, or its sender has gone."""

    NAME = "upload"

    def __init__(self, file: BinaryIO, service: Service, gone: threading.Event) -> None:
        super().__init__(self.NAME, file)
        self._service, self._gone = service, gone

    def read(
        self, rate: int, start: float = 0.0, end: float | None = None, channel: ChannelChoice = None
    ) -> Iterator[Array]:
        header, samples = self.header(), 0
        # Headers may lie, and an MP3's length is only a guess, so the samples are counted too.
        self._service.check_length(0.9 * header.seconds)
        if header.channels > _MOST_CHANNELS:
            raise HTTPException(413, f"The audio has more than {_MOST_CHANNELS} channels.")
        for block in super().read(rate, start, end, channel):
            samples += len(block)
            self._service.check_length(samples / rate)
            if self._gone.is_set():
                raise HTTPException(GONE, "The client has gone.")
            yield block
