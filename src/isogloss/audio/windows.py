"""Cuts a stream of samples, left to right, into levelled windows of some seconds."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from isogloss.audio.samples import Samples
from isogloss.audio.speech import HOPS_PER_SECOND, Hops, SpeechDetector
from isogloss.core.arrays import Array

# As shares of the usual length. A cut falls on the quietest hop in its range, and waits until
# enough follows it that the next window is never a scrap.
_CUT_FROM, _CUT_TO, _CUT_WHEN = 0.85, 1.15, 1.45
_SPEECH_RMS = 0.05


class Analysis(NamedTuple):
    """The sample rate and window length of a model, as chosen for its training audio."""

    rate: int  # Hz
    window: int = 10  # seconds


class Window(NamedTuple):
    """Speech with its long pauses shortened, at a fixed level."""

    samples: Array  # (hops * rate / 100,) float32
    rate: int
    speech: Array  # (hops,) bool
    positions: Array  # (hops,) where each 10 ms hop stood in the utterance

    @property
    def speech_seconds(self) -> float:
        return int(self.speech.sum()) / HOPS_PER_SECOND

    def at(self, rate: int) -> Iterator[Array]:
        """Its samples in blocks, at another rate."""
        return Samples(self.samples, self.rate).read(rate)


class Windower:
    """Takes mono float32 in chunks of any size. The windows do not depend on the chunking."""

    def __init__(self, analysis: Analysis) -> None:
        self._rate = analysis.rate
        self._from, self._to, self._when = (
            round(share * analysis.window * HOPS_PER_SECOND)
            for share in (_CUT_FROM, _CUT_TO, _CUT_WHEN)
        )
        self._detector = SpeechDetector(analysis.rate)
        self._open: list[Hops] = []
        self._samples = 0

    @property
    def seconds(self) -> float:
        """The length of the audio so far, pauses included."""
        return self._samples / self._rate

    def push(self, samples: Array) -> Iterator[Window]:
        self._samples += len(samples)
        yield from self._cut(self._detector.push(samples))

    def finish(self) -> Iterator[Window]:
        yield from self._cut(self._detector.finish())
        if self._open:
            yield from self._window(self._joined())

    def run(self, blocks: Iterable[Array]) -> Iterator[Window]:
        """All the windows of a stream that has an end."""
        for block in blocks:
            yield from self.push(block)
        yield from self.finish()

    def _cut(self, kept: Iterable[Hops]) -> Iterator[Window]:
        for hops in kept:
            if len(hops.positions):
                self._open.append(hops)
            if sum(len(part.positions) for part in self._open) >= self._when:
                joined = self._joined()
                cut = self._from + int(joined.energy[self._from : self._to].argmin())
                self._open = [Hops(*(field[cut:] for field in joined))]
                yield from self._window(Hops(*(field[:cut] for field in joined)))

    def _joined(self) -> Hops:
        return Hops(*(np.concatenate(field) for field in zip(*self._open, strict=True)))

    def _window(self, hops: Hops) -> Iterator[Window]:
        if hops.speech.any():
            gain = _SPEECH_RMS / np.sqrt(hops.energy[hops.speech].mean())
            yield Window(
                hops.samples.ravel() * np.float32(gain), self._rate, hops.speech, hops.positions
            )
