"""Cuts a stream of samples, left to right, into levelled windows of some seconds."""

import copy
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from isogloss.audio.samples import Samples
from isogloss.audio.speech import HOPS_PER_SECOND, Hops, SpeechDetector
from isogloss.core.arrays import Array

# As shares of the usual length. A cut falls on the quietest hop in its range, and waits until
# enough follows it that the next window is never a scrap.
_CUT_FROM, _CUT_TO, _CUT_WHEN = 0.85, 1.15, 1.45
_SPEECH_RMS = 0.05


class Analysis(NamedTuple):
    """How a model cuts audio into windows, as chosen for its training audio."""

    rate: int  # Hz
    window: int = 10  # seconds
    detector: Literal["energy", "neural"] = "energy"


class Window(NamedTuple):
    """Speech with its long pauses shortened, at a fixed level."""

    samples: Array  # (hops * rate / 100,) float32
    rate: int
    speech: Array  # (hops,) bool
    positions: Array  # (hops,) where each 10 ms hop stood in the utterance
    voice: int = 0  # its number in the utterance, which `End.voice_of` settles

    @property
    def speech_seconds(self) -> float:
        return int(self.speech.sum()) / HOPS_PER_SECOND

    def at(self, rate: int) -> Iterator[Array]:
        """Its samples in blocks, at another rate."""
        return Samples(self.samples, self.rate).read(rate)


class End(NamedTuple):
    """What follows an utterance's last window."""

    seconds: float | None = None  # decoded, pauses included; None if no audio was read
    notes: tuple[str, ...] = ()
    error: str | None = None  # if set, the windows before it are void
    speakers: tuple[str, ...] = ()  # by number: the voices' names, if turns gave them
    same_as: tuple[int, ...] = ()  # by number: the voice that later speech showed it to be
    non_speech_seconds: float = 0.0  # of music and noise that were left out
    overlap_seconds: float = 0.0  # left out because people spoke at once

    def voice_of(self, number: int) -> int:
        """The voice that the windows with this number belong to."""
        return self.same_as[number] if self.same_as else number


Step = Window | End


class Windower:
    """Takes mono float32 in chunks of any size. The windows do not depend on the chunking."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._from, self._to, self._when = (
            round(share * analysis.window * HOPS_PER_SECOND)
            for share in (_CUT_FROM, _CUT_TO, _CUT_WHEN)
        )
        self._detector = SpeechDetector(analysis.rate)
        self._open: dict[int, list[Hops]] = {}  # by voice
        self._samples = self._sound = 0

    @property
    def seconds(self) -> float:
        """The length of the audio so far, pauses included."""
        return self._samples / self._analysis.rate

    def sound_seconds(self) -> float:
        """How much of the audio so far is loud enough to be speech. It takes no network to tell."""
        rest = sum(int(hops.speech.sum()) for hops in copy.deepcopy(self._detector).finish())
        return (self._sound + rest) / HOPS_PER_SECOND

    def push(self, samples: Array) -> Iterator[Window]:
        self._samples += len(samples)
        yield from self._cut(self._detector.push(samples), last=False)

    def finish(self) -> Iterator[Window]:
        yield from self._cut(self._detector.finish(), last=True)

    def run(self, blocks: Iterable[Array]) -> Iterator[Window]:
        """All the windows of a stream that has an end."""
        for block in blocks:
            yield from self.push(block)
        yield from self.finish()

    def end(self) -> End:
        """What there is to say of the stream, once it has finished."""
        return End(self.seconds)

    def _by_voice(self, sound: Iterable[Hops], last: bool) -> Iterator[tuple[int, Hops]]:
        """The hops to keep, with their voice. Some may be held back, unless these are the last."""
        return ((0, hops) for hops in sound)

    def _goes_on(self, voice: int) -> bool:
        """Whether more hops may come under this number."""
        return True

    def _cut(self, kept: Iterable[Hops], last: bool) -> Iterator[Window]:
        sound = [hops for hops in kept if len(hops.positions)]
        self._sound += sum(int(hops.speech.sum()) for hops in sound)
        for voice, hops in self._by_voice(sound, last):
            parts = self._open.setdefault(voice, [])
            parts.append(hops)
            while sum(len(part.positions) for part in parts) >= self._when:
                joined = Hops.joined(parts)
                cut = self._from + int(joined.energy[self._from : self._to].argmin())
                parts[:] = [joined.take(slice(cut, None))]
                yield from self._window(voice, joined.take(slice(cut)))
        for voice in [voice for voice in self._open if last or not self._goes_on(voice)]:
            yield from self._window(voice, Hops.joined(self._open.pop(voice)))

    def _window(self, voice: int, hops: Hops) -> Iterator[Window]:
        if hops.speech.any():
            gain = _SPEECH_RMS / np.sqrt(hops.energy[hops.speech].mean())
            samples = hops.samples.ravel() * np.float32(gain)
            yield Window(samples, self._analysis.rate, hops.speech, hops.positions, voice)
