"""The answer for one utterance."""

from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import isogloss

Status = Literal["ok", "no_speech", "too_short", "unknown", "uncertain", "error"]
MIN_SPEECH_SECONDS = 0.5


@dataclass(frozen=True)
class Segment:
    start: float  # seconds into the file
    end: float
    dialect: str | None  # None where a whole recording would be unknown or uncertain
    probabilities: dict[str, float]
    speaker: str | None = None  # where several people speak


@dataclass(frozen=True)
class Voice:
    """The answer for one of several people in a recording."""

    speaker: str  # as the turns name them, or else voice1 for whoever speaks most, and so on
    speech_seconds: float
    status: Status
    dialect: str | None
    probabilities: dict[str, float] | None
    other: float | None = None


@dataclass(frozen=True)
class Commitment:
    """The answer that a stream gave to act on. Only `overturned` ever changes."""

    dialect: str | None  # at a deadline it may be the fallback, or None if there was no answer
    seconds: float  # into the stream
    speech_seconds: float
    reason: Literal["sure", "deadline"] = "sure"
    overturned: bool = False  # while later speech contradicts it


@dataclass(frozen=True, repr=False)
class Result:
    """`dialect` is set only when `status` is "ok", `probabilities` whenever speech was scored."""

    id: str
    path: str | None
    status: Status
    dialect: str | None = None
    probabilities: dict[str, float] | None = None  # most probable first
    seconds: float | None = None
    speech_seconds: float | None = None
    start: float | None = None  # seconds, if the utterance is a span of its file
    end: float | None = None
    channel: int | None = None
    speaker: str | None = None  # if each person has a result
    message: str | None = None  # why the status is "error"
    notes: tuple[str, ...] = ()  # what was wrong or left out, in a file that could still be read
    timeline: tuple[Segment, ...] | None = None
    shares: dict[str, float] | None = None  # of the speech, by the timeline
    # For live audio: the answer to act on, and whether the audio has ended.
    committed: Commitment | None = None
    final: bool | None = None
    # If several people speak: all of them, the longest first. The answer above is the first one's.
    voices: tuple[Voice, ...] | None = None
    # The probability of none of the model's dialects. `probabilities` hold given that it is one.
    other: float | None = None
    # By how many deviations the speech lies further from the training data than usual.
    novelty: float | None = field(default=None, compare=False)
    # If it is of all one speaker's speech: from how many rows, and the centred natural logs.
    recordings: int | None = None
    log_likelihoods: dict[str, float] | None = None
    # What the corpus says of its row: the speaker, the dialect, and any other columns.
    columns: dict[str, str] | None = field(default=None, compare=False)
    accumulator: Any = field(default=None, compare=False)  # only on the way to such a result

    @property
    def confidence(self) -> float | None:
        """The best dialect's probability, counting `other`: what `min_confidence` must meet."""
        if not self.probabilities:
            return None
        return max(self.probabilities.values()) * (1 - (self.other or 0))

    def __repr__(self) -> str:
        best = list((self.probabilities or {}).items())[:3]
        chances = self.message or ", ".join(f"{label} {chance:.2f}" for label, chance in best)
        answer = f"{self.dialect or self.status} ({chances})" if chances else self.status
        return f"<Result for {self.id}: {answer}>"

    def _repr_html_(self) -> str:
        return isogloss.to_html(self)

    def to_pandas(self) -> Any:
        """A frame of one row."""
        return isogloss.to_pandas(self)

    def to_dict(self) -> dict[str, Any]:
        """The JSON fields. Those after `dialect` appear only when they hold something."""
        always = ("id", "path", "status", "dialect")
        values: dict[str, Any] = asdict(self) | {"notes": self.notes or None, "novelty": None}
        for segment in values["timeline"] or ():
            if segment["speaker"] is None:
                del segment["speaker"]
        return {k: v for k, v in values.items() if k in always or v is not None}
