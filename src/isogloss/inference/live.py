"""A running answer for audio that is still arriving."""

import copy
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from isogloss.audio.echo import EchoCanceller
from isogloss.audio.samples import RawSamples
from isogloss.audio.windows import End, Window
from isogloss.core.arrays import Array
from isogloss.core.errors import IsoglossError, OptionError
from isogloss.core.result import Commitment, Result
from isogloss.core.utterance import Encoding, Utterance, Voices
from isogloss.inference.commitment import CommitmentRule
from isogloss.inference.decision import Decision
from isogloss.inference.identifier import Identifier
from isogloss.inference.track import ScoredWindow, Tracks
from isogloss.runtime.workers import Workers, one_blas_thread
from isogloss.voices.windower import windower_for

# Each look scores the open window again, so looks grow further apart: by this share of the speech
# so far, and by half a second at the least. The number of looks then grows only as a logarithm.
_PACE, _SLOWEST = 0.25, 30.0
_BUSY_FASTEST = 2.0  # seconds of speech


class LiveStream:
    """A running answer, made by `Model.stream`.

    Every result is what `identify` gives for the audio up to then, whatever the chunks were.
    """

    def __init__(
        self,
        identifier: Identifier,
        decision: Decision,
        rule: CommitmentRule,
        sample_rate: int,
        encoding: Encoding = "pcm16",
        timeline: bool = False,
        workers: Workers | None = None,
        voices: Voices | None = None,
        side: int | None = None,
    ) -> None:
        if side not in (None, 0, 1):
            raise OptionError(f"The side of a call is 0 or 1, not {side!r}.")
        self._utterance = Utterance("stream", "", channel=side)
        identifier.sources.check([self._utterance._replace(path="stream")])
        identifier.parameters.check_voices(voices)
        decision.check(identifier.parameters)
        if voices == "each":
            raise OptionError(
                "A live answer is the main voice's, and lists the others in `voices`."
            )
        analysis = identifier.parameters.analysis
        self._identifier, self._decision, self._workers = identifier, decision, workers or Workers()
        self._rule, self._timeline = rule, timeline
        self._samples = RawSamples(sample_rate, encoding, analysis.rate, both=side is not None)
        self._canceller = None if side is None else EchoCanceller(analysis.rate)
        self._order = [1, 0] if side else [0, 1]  # the near side first
        self._windower = windower_for(analysis, separate=voices != "mix")
        self._tracks = identifier.new_tracks()
        # The windows that the last look scored, by their hops. The next will have many of the same.
        self._recent: dict[bytes, ScoredWindow] = {}
        self._due = self._due_if_busy = 0.0  # seconds of sound
        self._finished = False
        self.result = self._result(self._tracks, End(0.0))

    @property
    def committed(self) -> Commitment | None:
        """The first answer that was sure enough, or else the deadline's. None ever replaces it."""
        return self.result.committed

    @property
    def seconds(self) -> float:
        """The seconds of audio received so far."""
        return self._samples.seconds

    @property
    def bytes_wanted(self) -> int:
        """The fewest further bytes that could change the result."""
        return self._samples.bytes_wanted

    def push(self, chunk: ArrayLike | bytes, *, busy: bool = False) -> Result:
        """Take samples, or bytes in the stream's encoding. Returns the latest result.

        While the machine is `busy`, results are renewed less often. A deadline is still kept.
        """
        if self._finished:
            raise IsoglossError("This stream has finished. Start another with model.stream().")
        for second in self._own_side(self._samples.push(chunk)):
            with one_blas_thread():
                self._score(self._windower.push(second), self._tracks)
                self._look(busy)
        return self.result

    def finish(self) -> Result:
        """End the stream, and return the result for all its audio."""
        if not self._finished:
            self._finished = True
            with one_blas_thread():
                rest = self._own_side(self._samples.finish())
                self._score(self._windower.run(rest), self._tracks)
            end = self._windower.end()._replace(seconds=self.seconds)
            self.result = self._rule.apply(self._result(self._tracks, end), self.result)
        return self.result

    def peek(self) -> Result:
        """What a look would find now, without `committed`. It changes none of the results."""
        if self._finished or self.result.seconds == round(self._windower.seconds):
            return replace(self.result, committed=None)
        with one_blas_thread():
            return self._result(*self._so_far())

    def _own_side(self, blocks: Iterable[Array]) -> Iterator[Array]:
        for block in blocks:
            yield from self._canceller.push(block[:, self._order]) if self._canceller else [block]
        if self._canceller and self._finished:
            yield from self._canceller.finish()

    def _look(self, busy: bool) -> None:
        sound = self._windower.sound_seconds()
        at_deadline = not self.committed and self._rule.is_due(round(self._windower.seconds))
        # Until there is a probability, a look runs no encoder.
        is_due = sound >= self._due or not self.result.probabilities
        if at_deadline or (sound >= self._due_if_busy if busy else is_due):
            so_far, end = self._so_far()
            self.result = self._rule.apply(self._result(so_far, end), self.result)
            pace = _PACE * (4 if self.committed else 1)
            self._due = sound + float(np.clip(pace * so_far.seconds, 0.5, _SLOWEST))
            wait = _SLOWEST if self.committed else np.clip(so_far.seconds, _BUSY_FASTEST, _SLOWEST)
            self._due_if_busy = sound + float(wait)

    def _so_far(self) -> tuple[Tracks, End]:
        """The tracks and the end that there would be if the audio stopped here."""
        windower, tracks = copy.deepcopy(self._windower), self._tracks.copy()
        self._recent = self._score(windower.finish(), tracks)
        return tracks, windower.end()._replace(seconds=float(round(windower.seconds)))

    def _score(self, windows: Iterable[Window], tracks: Tracks) -> dict[bytes, ScoredWindow]:
        """Add the windows to the tracks, and return their scores by their hops."""
        by_hops = {
            window.positions.tobytes() + window.speech.tobytes(): window for window in windows
        }
        scored = {key: self._recent[key] for key in by_hops if key in self._recent}
        new = [key for key in by_hops if key not in scored]
        steps = ((self._utterance, by_hops[key]) for key in new)
        items = self._identifier.score_steps(steps, self._workers, self._timeline)
        for key, (_, item) in zip(new, items, strict=True):
            assert not isinstance(item, End)
            scored[key] = item
        for key, window in by_hops.items():
            tracks.add(scored[key]._replace(voice=window.voice))
        return scored

    def _result(self, tracks: Tracks, end: End) -> Result:
        (result,) = self._identifier.results(
            self._utterance, tracks, end, self._decision, self._timeline
        )
        return replace(result, final=self._finished)
