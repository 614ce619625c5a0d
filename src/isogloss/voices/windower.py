"""Cuts a stream of samples into windows that each hold one voice."""

from collections.abc import Iterable, Iterator

import numpy as np

from isogloss.audio.speech import Hops
from isogloss.audio.windows import Analysis, End, Windower
from isogloss.core.arrays import Array
from isogloss.voices.cepstra import loud, voice_cepstra
from isogloss.voices.diarisation import Diariser, Frames
from isogloss.voices.segmentation import Segmented, Segmenter

# In the network's chunks of 10 s. A block waits until the one after it cannot be a scrap.
_BLOCK, _LEAST_REST = 6, 2
_REACH = 5  # frames: half of the step at which voices are decoded


class VoiceWindower(Windower):
    """A `Windower` that leaves out music and overlap and, if `separate`, keeps voices apart."""

    def __init__(self, analysis: Analysis, separate: bool) -> None:
        super().__init__(analysis)
        self._segmenter = Segmenter(analysis.rate)
        self._diariser = Diariser() if separate else None
        self._waiting: list[Segmented] = []

    def end(self) -> End:
        return End(
            self.seconds,
            same_as=tuple(self._diariser.same_as) if self._diariser else (),
            non_speech_seconds=self._segmenter.non_speech_seconds,
            overlap_seconds=self._segmenter.overlap_seconds,
        )

    def _goes_on(self, voice: int) -> bool:
        return self._diariser is None or self._diariser.same_as[voice] == voice

    def _by_voice(self, sound: Iterable[Hops], last: bool) -> Iterator[tuple[int, Hops]]:
        for hops in sound:
            yield from self._gather(self._segmenter.push(hops))
        if last:
            yield from self._gather(self._segmenter.finish())
            yield from self._diarise(len(self._waiting))

    def _gather(self, chunks: Iterable[Segmented]) -> Iterator[tuple[int, Hops]]:
        for chunk in chunks:
            if self._diariser is None:
                yield 0, chunk.hops
            elif chunk.hops.speech.any():
                self._waiting.append(chunk)
            if len(self._waiting) >= _BLOCK + _LEAST_REST:
                yield from self._diarise(_BLOCK)

    def _diarise(self, count: int) -> Iterator[tuple[int, Hops]]:
        """The first `count` waiting chunks, turn by turn."""
        if not count or self._diariser is None:
            return
        block, self._waiting = self._waiting[:count], self._waiting[count:]
        hops = Hops.joined([chunk.hops for chunk in block])
        # Chunk by chunk, so that someone further from the microphone is not all left out.
        used = np.concatenate([loud(chunk.hops.energy, chunk.hops.speech) for chunk in block])
        frames = Frames(
            voice_cepstra(hops.samples.ravel(), self._analysis.rate)[used].astype(float),
            np.concatenate([chunk.speakers for chunk in block])[used],
            np.concatenate([chunk.chunks for chunk in block])[used],
        )
        labels, places = self._diariser.label(frames), np.flatnonzero(used)
        changes = np.flatnonzero(np.diff(labels)) + 1
        borders = [_border(hops, places, change) for change in changes.tolist()]
        for voice, start, end in zip(
            labels[np.r_[0, changes]].tolist(), [0, *borders], [*borders, None], strict=True
        ):
            yield voice, hops.take(slice(start, end))


def _border(hops: Hops, places: Array, change: int) -> int:
    """The hop at which a turn starts: the middle of the longest lull near the frame `change`."""
    first = max(1, change - _REACH)
    near = places[first - 1 : change + _REACH]
    at = int(np.diff(hops.positions[near]).argmax())
    return int(near[at] + near[at + 1] + 1) // 2


def windower_for(analysis: Analysis, separate: bool = True) -> Windower:
    """The windower with the analysis's detector. Only the neural one can `separate` voices."""
    return (
        VoiceWindower(analysis, separate) if analysis.detector == "neural" else Windower(analysis)
    )
