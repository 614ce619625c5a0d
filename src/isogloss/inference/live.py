"""A running answer for audio that is still arriving."""

import copy
from collections.abc import Iterable
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from isogloss.audio.samples import RawSamples
from isogloss.audio.steps import End
from isogloss.audio.windows import Window, Windower
from isogloss.core.errors import IsoglossError, OptionError
from isogloss.core.result import Commitment, Result
from isogloss.core.utterance import Utterance
from isogloss.inference.decision import Decision
from isogloss.inference.identifier import Identifier, Track
from isogloss.runtime.workers import Workers

# Each look scores the open window again, so looks grow further apart: by this share of the speech
# so far, and by half a second at the least. The number of looks then grows only as a logarithm.
_PACE, _SLOWEST = 0.25, 30.0
# A calibrated probability is right about its own risk at any one look. But an answer taken at the
# first look that seems sure enough is wrong more often, so it must be surer than that.
_CAUTION = 3.0


class LiveStream:
    """A running answer, made by `Model.stream`.

    Every result is what `identify` gives for the audio up to then, whatever the chunks were.
    """

    def __init__(
        self,
        identifier: Identifier,
        decision: Decision,
        sample_rate: int,
        encoding: Literal["pcm16", "mulaw"] = "pcm16",
        error_rate: float = 0.05,
        timeline: bool = False,
        workers: Workers | None = None,
    ) -> None:
        if not 0 < error_rate < 1:
            raise OptionError(f"The error rate must be between 0 and 1, not {error_rate}.")
        self._utterance = Utterance("stream", "")
        identifier.sources.check([self._utterance._replace(path="stream")])
        analysis = identifier.parameters.analysis
        self._identifier, self._decision, self._workers = identifier, decision, workers or Workers()
        self._error_rate, self._timeline = error_rate, timeline
        self._samples = RawSamples(sample_rate, encoding, analysis.rate)
        self._windower, self._track = Windower(analysis), identifier.new_track()
        self._due, self._finished = 1.0, False
        self.result = replace(self._result(self._track, 0.0), final=False)

    @property
    def committed(self) -> Commitment | None:
        """The first answer that was sure enough. It is never taken back."""
        return self.result.committed

    @property
    def seconds(self) -> float:
        """The seconds of audio received so far."""
        return self._samples.seconds

    @property
    def bytes_wanted(self) -> int:
        """The fewest further bytes that could change the result."""
        return self._samples.bytes_wanted

    def push(self, chunk: ArrayLike | bytes) -> Result:
        """Take mono samples, or bytes in the stream's encoding. Returns the latest result."""
        if self._finished:
            raise IsoglossError("This stream has finished. Start another with model.stream().")
        for second in self._samples.push(chunk):
            self._score(self._windower.push(second), self._track)
            self._look()
        return self.result

    def finish(self) -> Result:
        """End the stream, and return the result for all its audio."""
        if not self._finished:
            self._finished = True
            self._score(self._windower.run(self._samples.finish()), self._track)
            self._update(self._track, self.seconds)
        return self.result

    def _look(self) -> None:
        rest = list(copy.deepcopy(self._windower).finish())
        speech = self._track.accumulator.seconds + sum(window.speech_seconds for window in rest)
        # Until there is a probability, a look is nearly free.
        if speech >= self._due or not self.result.probabilities:
            so_far = self._track.copy()
            self._score(rest, so_far)
            self._update(so_far, round(self._windower.seconds))
            pace = _PACE * (4 if self.committed else 1)
            self._due = speech + float(np.clip(pace * speech, 0.5, _SLOWEST))

    def _score(self, windows: Iterable[Window], track: Track) -> None:
        steps = ((self._utterance, window) for window in windows)
        for _, scored in self._identifier.score_steps(steps, self._workers, self._timeline):
            assert not isinstance(scored, End)
            track.add(*scored)

    def _result(self, track: Track, seconds: float) -> Result:
        end = End(float(seconds))
        return self._identifier.result(self._utterance, track, end, self._decision, self._timeline)

    def _update(self, track: Track, seconds: float) -> None:
        result, committed = self._result(track, seconds), self.committed
        calibrated = self._identifier.parameters.options.calibrate
        if calibrated and not committed and is_sure(result, self.result, self._error_rate):
            committed = Commitment(
                str(result.dialect), round(seconds, 3), result.speech_seconds or 0
            )
        self.result = replace(result, committed=committed, final=self._finished)


def is_sure(result: Result, before: Result, error_rate: float) -> bool:
    """Whether to commit to a running result, given the one before it."""
    if result.dialect is None or result.dialect != before.dialect or not result.probabilities:
        return False
    return result.probabilities[result.dialect] > 1 - error_rate / _CAUTION
