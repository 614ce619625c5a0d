"""Audio from a pipe: taken whole like a file, or followed as it arrives."""

import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from isogloss.audio.decode import AudioFile
from isogloss.audio.samples import BOTH, Converter, RawSamples
from isogloss.audio.sides import RATE as SIDES_RATE
from isogloss.audio.sides import SideMeter
from isogloss.core.arrays import Array
from isogloss.core.errors import AudioError, OptionError
from isogloss.core.result import Result
from isogloss.core.utterance import Channel, Encoding, Utterance, Voices, check_channel
from isogloss.corpus.turns import match_turns
from isogloss.inference.decision import Decision
from isogloss.inference.job import Job
from isogloss.model.model import Model
from isogloss.runtime.workers import Workers
from isogloss.voices.reader import Reader

NAME = "-"
UTTERANCE = Utterance("stdin", NAME)
_CHUNK_BYTES = 1 << 16
_LONGEST_WAIT = 30  # seconds without speech, after which two channels are taken for a call


class Bare(NamedTuple):
    """What a header would say of samples that have none."""

    encoding: Encoding
    rate: int  # Hz
    channels: int = 1  # one, or two interleaved


def identify_whole(
    model: Model,
    pipe: BinaryIO,
    only: Iterable[str] | None,
    prior: Mapping[str, float],
    min_confidence: float,
    channel: Channel,
    timeline: bool,
    turns: str | os.PathLike[str] | None,
    voices: Voices | None,
    **run: Any,
) -> Iterator[Result]:
    """Identify all that a pipe holds, as if it were a file.

    Some formats, and the test for a two-sided call, go back in the audio. So it is first copied
    to a temporary file, which has no name and does not outlive the process.
    """
    decision, workers = Decision.make(model.labels, only, prior, min_confidence), Workers.of(**run)
    model.sources.check([UTTERANCE])
    speakers = {} if turns is None else match_turns(Path(turns), [UTTERANCE])
    job = Job(model.identifier(workers.device), decision, channel, timeline, speakers, voices)
    with tempfile.TemporaryFile() as file, workers.started() as workers:
        shutil.copyfileobj(pipe, file)
        yield from job.results([UTTERANCE], workers, Reader(AudioFile(NAME, file)))


def follow(
    model: Model,
    pipe: BinaryIO,
    bare: Bare | None,
    running: bool,
    channel: Channel,
    **options: Any,
) -> Iterator[Result]:
    """Stream a pipe: each new result if `running`, then the last. `bare` samples lack a header."""
    check_channel(channel)
    if bare and isinstance(channel, int) and channel >= bare.channels:
        raise OptionError(
            f"The bare samples have no channel {channel}: --channels is {bare.channels}, and they "
            "count from 0."
        )
    encoding, rate, _ = bare or Bare("pcm16", model.analysis.rate)
    streams, arriving = [model.stream(rate, encoding=encoding, **options)], _Arriving(pipe)

    def named(result: Result) -> Result:
        result = result if running else replace(result, committed=None)
        return replace(result, id=UTTERANCE.id, path=NAME, final=result.final if running else None)

    with AudioFile(NAME, arriving) as file:  # type: ignore[arg-type]
        received = iter(lambda: arriving.read(_CHUNK_BYTES), b"")
        chunks: Iterable[bytes | Array]
        try:
            if not bare:
                sides, chunks = _from_file(file, rate, channel)
            elif bare.channels == 2:
                sides, chunks = _from_both(_decode_both(received, bare), rate, channel)
            else:
                sides, chunks = [], received
            streams = [model.stream(rate, side=side, **options) for side in sides] or streams
            for chunk in chunks:
                arriving.raise_interrupt()
                for stream in streams:
                    last = stream.result
                    if stream.push(chunk) is not last and running:
                        yield named(stream.result)
        except AudioError as error:
            arriving.raise_interrupt()
            yield Result(UTTERANCE.id, NAME, "error", message=str(error))
            return
    arriving.raise_interrupt()
    yield from (named(stream.finish()) for stream in streams)


def _decode_both(chunks: Iterable[bytes], bare: Bare) -> Iterator[Array]:
    """Blocks of (samples, 2), at the rate that they came in."""
    samples = RawSamples(bare.rate, bare.encoding, bare.rate, both=True)
    for chunk in chunks:
        yield from samples.push(chunk)
    yield from samples.finish()


def _from_file(file: AudioFile, rate: int, channel: Channel) -> tuple[list[Any], Iterable[Array]]:
    """The sides of a call to answer for, with blocks of both; or no sides, and mono blocks."""
    if file.header().channels != 2 or channel not in (None, 0, 1, "each"):
        if channel == "each" and file.header().channels > 2:
            raise OptionError("A live pipe gets an answer for two channels at most. Choose one.")
        return [], file.read(rate, channel=channel if isinstance(channel, int) else None)
    return _from_both(file.read(rate, channel=BOTH), rate, channel)


def _from_both(
    blocks: Iterator[Array], rate: int, channel: Channel
) -> tuple[list[Any], Iterable[Array]]:
    """The sides to answer for, with the (samples, 2) blocks; or no sides, and mono blocks.

    Two channels are a call unless their first speech is alike on both.
    """
    if channel == "each":
        return [0, 1], blocks
    meter, first = SideMeter(SIDES_RATE), []
    metered = Converter(rate, 2, SIDES_RATE, BOTH)
    is_call = False if channel == "mix" else None
    while is_call is None and (block := next(blocks, None)) is not None:
        first.append(block)
        for part in metered.push(block.T):
            meter.push(part)
        is_call = meter.seconds > _LONGEST_WAIT or meter.differ(lone_speaker=True)
    both = chain(first, blocks)
    if is_call:
        return [channel] if channel in (0, 1) else [0, 1], both
    converter = Converter(rate, 2, rate, channel if isinstance(channel, int) else None)
    return [], (mono for block in both for mono in converter.push(block.T))


class _Arriving(io.RawIOBase):
    """Gives whatever has arrived, where a buffered read would wait for all that was asked."""

    def __init__(self, pipe: Any) -> None:
        self._pipe, self._interrupted = pipe, False

    def raise_interrupt(self) -> None:
        """Raise any Ctrl-C. PyAV would swallow it, so it was told that the pipe had ended."""
        if self._interrupted:
            raise KeyboardInterrupt

    def readable(self) -> bool:
        return True

    def peek(self, size: int) -> bytes:
        return bytes(self._pipe.peek(size))

    def readinto(self, buffer: Any) -> int:
        try:
            return 0 if self._interrupted else int(self._pipe.readinto1(buffer))
        except KeyboardInterrupt:
            self._interrupted = True
            return 0
