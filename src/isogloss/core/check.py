"""The verdict of one of the audit's checks."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    """What one check found in a corpus, and what to do about it."""

    verdict: Literal["clear", "confounded", "problem", "untestable"]
    finding: str
    remedy: str = ""
    # For a statistical check: balanced accuracy on held-out speakers, and with shuffled labels.
    accuracy: float | None = None
    baseline: float | None = None
    p_value: float | None = None
    items: tuple[str, ...] = ()  # the recordings, speakers or dialects at fault
