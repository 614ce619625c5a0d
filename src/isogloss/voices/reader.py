"""Utterances as one stream of steps: each one's windows, then its end."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Self

import numpy as np

from isogloss.audio import sides
from isogloss.audio.decode import AudioFile
from isogloss.audio.echo import EchoCanceller
from isogloss.audio.samples import BOTH, MAX_CHANNELS, Samples
from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.windows import Analysis, End, Step
from isogloss.core.arrays import Array
from isogloss.core.errors import AudioError
from isogloss.core.utterance import Channel, Spans, Utterance
from isogloss.voices.windower import windower_for

_READ_THROUGH = 20.0  # seconds; a shorter gap between turns is decoded rather than sought past


class Reader:
    """Keeps the last few files open, so that the readings of a recording share its decoder."""

    def __init__(self, file: AudioFile | Samples | None = None, open_files: int = 1) -> None:
        """`file` stands in for the path that it names."""
        self._files, self._most = {file.path: file} if file else {}, open_files
        self._calls: dict[tuple[str, float, float | None], bool] = {}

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
        with suppress(AudioError):  # which reading it will meet again, and report
            count = self.open(utterance.path).header().channels
            if 0 < count <= MAX_CHANNELS and (
                wanted == "each" or self._is_call(utterance.path, utterance.start, utterance.end)
            ):
                return [utterance._replace(channel=channel) for channel in range(count)]
        return [utterance]

    def end_of(self, utterance: Utterance) -> float:
        """Where it ends, in seconds into its file, by the header. Raises AudioError if no audio."""
        return min(utterance.end or math.inf, self.open(utterance.path).header().seconds)

    def runs_past_header(self, utterance: Utterance) -> bool:
        """Whether it goes on for over a second after `end_of`, as an MP3 without an index may."""
        last = self.end_of(utterance)
        end = min(utterance.end or math.inf, last + 2)
        blocks = self.open(utterance.path).read(sides.RATE, last - 1, end)
        return sum(map(len, blocks)) > 2 * sides.RATE

    def open(self, path: str) -> AudioFile | Samples:
        if path not in self._files:
            if len(self._files) == self._most:
                self._files.pop(next(iter(self._files))).close()
                self._calls.clear()
            self._files[path] = AudioFile(path)
        return self._files[path]

    def steps(
        self, utterance: Utterance, analysis: Analysis, sample: Spans | None = None
    ) -> Iterator[Step]:
        """The utterance's windows and its end.

        Any turns that it has, or else the spans of a `sample` of it, are joined end to end.
        """
        windower = windower_for(analysis, separate=utterance.turns is None)
        turns = sample or utterance.spans()
        notes: list[str] = []
        # Where each turn begins once they are joined, and how far it moved.
        joints = np.cumsum([0, *(end - start for start, end in turns[:-1])]) * HOPS_PER_SECOND
        shifts = [(start - utterance.start) * HOPS_PER_SECOND for start, _ in turns] - joints
        joints, shifts = joints.round(), shifts.round().astype(int)
        try:
            for window in windower.run(self.blocks(utterance, turns, analysis.rate, notes)):
                turn = np.searchsorted(joints, window.positions, "right") - 1
                yield window._replace(positions=window.positions + shifts[turn])
        except AudioError as error:
            yield End(error=str(error))
        else:
            yield windower.end()._replace(notes=tuple(dict.fromkeys(notes)))

    def blocks(
        self, utterance: Utterance, turns: Spans, rate: int, notes: list[str]
    ) -> Iterator[Array]:
        """The samples of the turns. What was wrong with them is added to `notes`."""
        file, channel = self.open(utterance.path), utterance.channel
        for near in _near_each_other(turns):
            start, end = near[0][0], None if math.isinf(near[-1][1]) else near[-1][1]
            if channel in (0, 1) and self._is_call(utterance.path):
                order = [channel, 1 - channel]
                both = (block[:, order] for block in file.read(rate, start, end, BOTH))
                blocks = EchoCanceller(rate).run(both)
            else:
                blocks = file.read(rate, start, end, channel)
            yield from _within(blocks, (np.array(near) - start) * rate) if near[1:] else blocks
            notes += file.notes

    def _is_call(self, path: str, start: float = 0.0, end: float | None = None) -> bool:
        """Whether a span of a file has two channels with different speech."""
        file = self.open(path)

        def read(seconds: float) -> Iterator[Array]:
            return file.read(sides.RATE, start, min(start + seconds, end or math.inf), BOTH)

        if (path, start, end) not in self._calls:
            self._calls[path, start, end] = file.header().channels == 2 and sides.sides_differ(read)
        return self._calls[path, start, end]


def _near_each_other(turns: Spans) -> list[list[tuple[float, float]]]:
    groups: list[list[tuple[float, float]]] = []
    for start, end in turns:
        if not groups or start - groups[-1][-1][1] > _READ_THROUGH:
            groups.append([])
        groups[-1].append((start, end))
    return groups


def _within(blocks: Iterable[Array], spans: Array) -> Iterator[Array]:
    """The parts of consecutive blocks that lie in `spans` (spans, 2), counted in samples."""
    edges, position = spans.round().ravel(), 0
    for block in blocks:
        yield block[edges.searchsorted(position + np.arange(len(block)), "right") % 2 == 1]
        position += len(block)
