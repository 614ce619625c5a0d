"""When a stream commits to an answer. Live audio and the replay in `evaluate` share this rule."""

import math
from dataclasses import dataclass, replace
from typing import Self

from isogloss.core.errors import OptionError
from isogloss.core.labels import label_key
from isogloss.core.result import Commitment, Result
from isogloss.inference.parameters import Parameters

# A calibrated probability is right about its own risk at any one look. But an answer taken at the
# first look that seems sure enough is wrong more often, so it must be surer than that.
_CAUTION = 3.0


@dataclass(frozen=True)
class CommitmentRule:
    """Commit as soon as the answer is sure, or else at the deadline."""

    error_rate: float
    deadline: float | None  # seconds into the stream
    fallback: str | None  # what to commit to at the deadline, in place of the best answer
    calibrated: bool  # if not, probabilities say nothing of the risk, and no answer is sure

    @classmethod
    def make(
        cls,
        parameters: Parameters,
        error_rate: float,
        deadline: float | None = None,
        fallback: str | None = None,
    ) -> Self:
        """Check a request. A fallback that names a dialect gets the model's spelling."""
        if not 0 < error_rate < 1:
            raise OptionError(f"The error rate must be between 0 and 1, not {error_rate}.")
        if deadline is not None and not 0 < deadline < math.inf:
            raise OptionError(f"The deadline must be a number of seconds above 0, not {deadline}.")
        if fallback is not None:
            if deadline is None:
                raise OptionError("A fallback is the answer at a deadline, so it needs a deadline.")
            if not fallback.strip():
                raise OptionError("The fallback is empty. Name it, or leave it out.")
            spellings = {label_key(label): label for label in parameters.labels}
            fallback = spellings.get(label_key(fallback), fallback)
        return cls(error_rate, deadline, fallback, parameters.options.calibrate)

    def is_due(self, seconds: float) -> bool:
        """Whether the deadline has come, this many seconds into the stream."""
        return self.deadline is not None and seconds >= self.deadline

    def apply(self, look: Result, before: Result) -> Result:
        """The result of a look with its `committed`, given the stream's result before it."""
        committed = before.committed
        if committed is None:
            committed = self._commit(look, before)
        elif committed.reason == "sure" or self.fallback is None:  # a fallback claims nothing
            committed = replace(committed, overturned=_contradicts(look, committed.dialect))
        return replace(look, committed=committed)

    def _commit(self, look: Result, before: Result) -> Commitment | None:
        seconds, speech_seconds = look.seconds or 0, look.speech_seconds or 0
        if self.calibrated and is_sure(look, before, self.error_rate):
            return Commitment(look.dialect, seconds, speech_seconds, "sure")
        # Once the audio has ended, waiting for the deadline would bring nothing more.
        if self.is_due(math.inf if look.final else seconds):
            return Commitment(self.fallback or look.dialect, seconds, speech_seconds, "deadline")
        return None


def is_sure(result: Result, before: Result, error_rate: float) -> bool:
    """Whether to commit to a running result, given the one before it."""
    if result.dialect is None or result.dialect != before.dialect or not result.probabilities:
        return False
    given_known = result.probabilities[result.dialect]
    return (
        given_known > 1 - error_rate / _CAUTION
        and given_known * (1 - (result.other or 0)) > 1 - error_rate
    )


def _contradicts(result: Result, dialect: str | None) -> bool:
    """Whether another of the model's dialects, or none of them, is now likelier than `dialect`."""
    if dialect is None or not result.probabilities:
        return False
    return result.status == "unknown" or next(iter(result.probabilities)) != dialect
