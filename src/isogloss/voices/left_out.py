"""How much of some recordings was not their main voice's speech."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Self


@dataclass(frozen=True)
class LeftOut:
    """Seconds of sound that no system saw."""

    other_voices: float = 0.0
    overlap: float = 0.0
    non_speech: float = 0.0
    shared_recordings: int = 0  # those with several voices

    @classmethod
    def total(cls, several: Iterable[Self]) -> Self:
        rows = map(astuple, [cls(), *several])
        return cls(*(round(sum(column), 2) for column in zip(*rows, strict=True)))

    @property
    def seconds(self) -> float:
        return self.other_voices + self.overlap + self.non_speech

    def describe(self) -> str:
        """A sentence for the user, which is empty if next to nothing was left out."""
        others = "of other voices"
        if self.shared_recordings:
            others += f" ({self.shared_recordings:,} of the recordings have several)"
        kinds = {
            others: self.other_voices,
            "where people speak at once": self.overlap,
            "of music or noise": self.non_speech,
        }
        parts = [
            f"{seconds / 60:.1f} min {what}" if seconds >= 120 else f"{seconds:.0f} s {what}"
            for what, seconds in kinds.items()
            if seconds >= 1
        ]
        return f"Left out: {'; '.join(parts)}." if parts else ""
