"""What an explanation of a corpus holds."""

from dataclasses import dataclass
from typing import Literal

from isogloss.clips.clip_set import Skipped
from isogloss.core.check import Check
from isogloss.core.utterance import SpeakerBasis
from isogloss.explanation.examples import Example

Kind = Literal["words", "sounds", "mixtures", "n-grams"]
_NOUNS = {
    "words": "Words",
    "sounds": "Sounds",
    "mixtures": "Classes of sound",
    "n-grams": "Sequences",
}
_VERBS = {"said": "said differently", "used": "used more", "divergence": "of its own"}


@dataclass(frozen=True)
class Finding:
    """Something that marks one dialect. Its dictionaries are by dialect."""

    name: str  # a word, a phone, an n-gram's tokens, or a mixture's number
    title: str  # the same for people: in IPA, or by the phones or letters that a mixture covers
    merit: float  # what the section is ranked by
    false_rate: float  # the share of false findings expected among those at least as firm
    rates: dict[str, float]  # its share of the tokens, or of the n-grams of its order
    salience: float  # the differences between every two dialects' rates, added up
    showing: dict[str, tuple[int, int]]  # the speakers who show it, and those who could have
    users: int  # the first of those, for its own dialect
    rival: str  # the other dialect that comes nearest
    words: list[str]  # in which a sound is heard most
    examples: list[Example]  # from the dialect
    contrasts: list[Example]  # from others


@dataclass(frozen=True)
class Section:
    kind: Kind
    source: str
    merit: Literal["said", "used", "divergence"]  # said differently, used more, or a GMM's own
    findings: dict[str, list[Finding]]  # by dialect, best first

    @property
    def heading(self) -> str:
        return f"{_NOUNS[self.kind]} {_VERBS[self.merit]}"


@dataclass(frozen=True, repr=False)
class Explanation:
    """What separates the dialects of a corpus, for `write_explanation`."""

    speakers: dict[str, int]  # of the dialects that the corpus has
    sections: list[Section]
    skipped: tuple[Skipped, ...]
    speakers_from: SpeakerBasis
    pause_share: float  # of the evidence for the right dialects that the model took from pauses
    channel: Check | None  # what training found in the pauses of its own corpus
    unheard: bool  # whether it is certain that the model was trained on none of these speakers
    notes: tuple[str, ...]  # what is missing, and how to get it
