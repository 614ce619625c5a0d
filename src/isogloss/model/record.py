"""What a model says about its own training."""

from dataclasses import dataclass, field

from isogloss.core.check import Check
from isogloss.inference.drift import Distribution
from isogloss.stats.trials import Performance
from isogloss.voices.left_out import LeftOut


@dataclass(frozen=True)
class DialectCount:
    recordings: int
    speakers: int
    speech_seconds: float


@dataclass(frozen=True)
class SweepPoint:
    """How one value of a system's swept option did on held-out speakers."""

    value: float
    balanced_accuracy: float
    cllr: float


@dataclass(frozen=True)
class AdaptationRecord:
    recordings: int
    labelled: int
    unreadable: int
    scale: float  # by which the log-likelihoods were multiplied
    shares: dict[str, float]  # the estimated share of each dialect among the new speakers
    left_out: LeftOut = field(default_factory=LeftOut)


@dataclass(frozen=True)
class OtherRecord:
    """How often training's examples of other dialects were called unknown, if it had them."""

    left_out: float | None = None  # each dialect's recordings, by a fit without that dialect
    set_aside: float | None = None  # by a fit without their speaker
    set_aside_recordings: int = 0


@dataclass(frozen=True)
class TrainingRecord:
    dialects: dict[str, DialectCount]
    skipped: int  # rows that were left out
    unreadable: int  # those of them that could not be decoded
    without_speaker: int  # recordings that had no speaker id
    sweeps: list[list[SweepPoint]]  # for each system
    held_out: Performance | None = None
    adaptations: list[AdaptationRecord] = field(default_factory=list)
    channel: Check | None = None
    left_out: LeftOut = field(default_factory=LeftOut)
    other: OtherRecord | None = None
    # Confidence, novelty and `other` on held-out speakers, or on the last adaptation's recordings
    usual: dict[str, Distribution] | None = None
    transplanted: bool = False  # whether the dialects traded channels, which gave them away

    @property
    def accuracy(self) -> float | None:
        """The balanced accuracy on held-out speakers, if that was estimated."""
        return self.held_out.metrics["balanced_accuracy"].value if self.held_out else None
