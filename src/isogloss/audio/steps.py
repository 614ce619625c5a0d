"""Utterances as one stream of steps: each one's windows, then its end."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, Self

import numpy as np

from isogloss.audio import sides
from isogloss.audio.decode import AudioFile
from isogloss.audio.samples import MAX_CHANNELS, Samples
from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.windows import Analysis, Window, Windower
from isogloss.core.arrays import Array
from isogloss.core.errors import AudioError
from isogloss.core.utterance import Channel, Utterance


class End(NamedTuple):
    """What follows an utterance's last window."""

    seconds: float | None = None  # decoded, pauses included; None if no audio was read
    notes: tuple[str, ...] = ()
    error: str | None = None  # if set, the windows before it are void
    speaker: str | None = None  # whose turns these were


Step = Window | End


def _block_steps(blocks: Iterable[Array], analysis: Analysis) -> Iterator[Step]:
    windower = Windower(analysis)
    try:
        yield from windower.run(blocks)
    except AudioError as error:
        yield End(error=str(error))
    else:
        yield End(windower.seconds)


class Reader:
    """Keeps the last few files open, so that the readings of a recording share its decoder."""

    def __init__(self, file: AudioFile | Samples | None = None, open_files: int = 1) -> None:
        """`file` stands in for the path that it names."""
        self._files, self._most = {file.path: file} if file else {}, open_files

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for file in self._files.values():
            file.close()

    def sides(self, utterance: Utterance, wanted: Channel) -> list[Utterance]:
        """The utterance once for each channel that gets an answer of its own."""
        if utterance.channel is not None or wanted == "mix":
            return [utterance]
        if isinstance(wanted, int):
            return [utterance._replace(channel=wanted)]
        file = self.open(utterance.path)

        def read(channel: int, seconds: float) -> Iterator[Array]:
            end = min(utterance.start + seconds, utterance.end or math.inf)
            return file.read(sides.RATE, utterance.start, end, channel)

        with suppress(AudioError):  # which reading it will meet again, and report
            count = file.header().channels
            if 0 < count <= MAX_CHANNELS and (
                wanted == "each" or (count == 2 and sides.sides_differ(read))
            ):
                return [utterance._replace(channel=channel) for channel in range(count)]
        return [utterance]

    def open(self, path: str) -> AudioFile | Samples:
        if path not in self._files:
            if len(self._files) == self._most:
                self._files.pop(next(iter(self._files))).close()
            self._files[path] = AudioFile(path)
        return self._files[path]

    def steps(
        self,
        utterance: Utterance,
        analysis: Analysis,
        turns: Sequence[tuple[float, float]] | None = None,
    ) -> Iterator[Step]:
        """The utterance's windows and its end. Any `turns`, in seconds, are joined end to end."""
        file = self.open(utterance.path)
        if turns is not None:
            yield from _turn_steps(file, utterance, analysis, turns)
            return
        blocks = file.read(analysis.rate, utterance.start, utterance.end, utterance.channel)
        for step in _block_steps(blocks, analysis):
            yield step._replace(notes=tuple(file.notes)) if isinstance(step, End) else step


def _turn_steps(
    file: AudioFile | Samples,
    utterance: Utterance,
    analysis: Analysis,
    turns: Sequence[tuple[float, float]],
) -> Iterator[Step]:
    joints, shifts = [], []  # where each turn begins once joined, and how far it moved
    notes: list[str] = []

    def blocks() -> Iterator[Array]:
        samples = 0
        for start, end in turns:
            start, end = max(start, utterance.start), min(end, utterance.end or math.inf)
            if start < end:
                joints.append(round(samples / analysis.rate * HOPS_PER_SECOND))
                shifts.append(round((start - utterance.start) * HOPS_PER_SECOND) - joints[-1])
                for block in file.read(analysis.rate, start, end, utterance.channel):
                    samples += len(block)
                    yield block
                notes.extend(file.notes)

    for step in _block_steps(blocks(), analysis):
        if isinstance(step, End):
            yield step._replace(notes=tuple(dict.fromkeys(notes)))
        else:
            turn = np.searchsorted(joints, step.positions, "right") - 1
            yield step._replace(positions=step.positions + np.take(shifts, turn))
