"""An utterance at work: known by its content, and with its features once they are extracted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import NamedTuple, Self

import numpy as np

from isogloss.audio.samples import Header
from isogloss.audio.transplant import Transplant
from isogloss.core.arrays import Array, Arrays
from isogloss.core.utterance import Spans, Utterance
from isogloss.frontends.base import Identity, row_count
from isogloss.frontends.sources import WindowFeatures
from isogloss.runtime.cache import Cache
from isogloss.runtime.files import make_key
from isogloss.voices.left_out import LeftOut

TRANSPLANTED = 1000  # the number of the copy that is moved to a dialect's site


class Features(NamedTuple):
    """Where one source's features of a clip are: in the cache under `key`, or else `held` here."""

    key: str
    speech: Array  # (windows,) seconds of speech
    frames: Array  # (windows,) counts of frames or tokens
    held: Arrays | None = None
    # For each window in the cache: its voice's rank from 0, or -1. The arrays are of those of 0.
    voices: tuple[int, ...] = ()

    @classmethod
    def holding(cls, features: Arrays, seconds: float) -> Self:
        return cls("", np.array([seconds]), np.array([row_count(features)]), features)

    def read(self, cache: Cache) -> Iterator[Arrays]:
        """The arrays of each of the main voice's windows in turn."""
        if self.held is not None:
            return iter([self.held])
        return (record for voice, record in self.read_all(cache) if voice == 0)

    def read_all(self, cache: Cache) -> Iterator[tuple[int, Arrays]]:
        """Each cached window's voice, and its arrays."""
        return zip(self.voices, cache.read(self.key), strict=False)  # a summary follows them


@dataclass(frozen=True)
class Clip:
    """An utterance as recorded, or a degraded copy or a short excerpt of it."""

    utterance: Utterance
    digest: str  # SHA-256 of the file; without audio, of the id and the tokens
    signature: tuple[int, ...] = ()  # of the file, to notice a change after hashing
    header: Header | None = None
    degradation: tuple[int, ...] = ()  # a copy's seed, its number from 1, and any other key
    site: str | None = None  # the dialect into whose channel it is transplanted
    transplant: Transplant | None = None  # until it is extracted, in place of a random channel
    excerpt: bool = False  # used only to learn how duration matters
    # Extraction fills in the rest.
    features: Mapping[Identity, Features] = field(default_factory=dict)  # by source
    seconds: float = 0.0  # decoded, pauses included
    spans: tuple[tuple[float, float], ...] = ()  # each window's, from the utterance's start
    notes: tuple[str, ...] = ()
    left_out: LeftOut = field(default_factory=LeftOut)
    turns: Spans | None = None  # the main voice's, if others were found

    @property
    def main_voice(self) -> Utterance:
        """The utterance, kept to its main voice. Any part of it is then that person's speech."""
        return self.utterance._replace(turns=self.turns) if self.turns else self.utterance

    @property
    def content(self) -> tuple[str, float, float, int, Spans]:
        """What identifies the sound, whatever its name: digest, start, end, channel and turns."""
        start, end, channel = self.utterance.start, self.utterance.end, self.utterance.channel
        channel, turns = -1 if channel is None else channel, self.utterance.turns or ()
        return self.digest, float(start), float(end or -1), channel, turns

    @property
    def copy(self) -> int:
        """Which degraded copy it is, or 0."""
        return self.degradation[1] if self.degradation else 0

    def is_restyled(self, window: int) -> bool:
        """Whether that window of a copy has another tempo and pitch, in place of another channel.

        Every other one of the first copy has, and in the second copy the rest have.
        """
        if self.copy not in (1, 2):
            return False
        return (int(make_key(self.content[:4]), 16) + self.copy + window) % 2 == 0

    @property
    def speech(self) -> Array:
        """(windows,) seconds of speech. Front ends' features come before streams'."""
        return next(iter(self.features.values())).speech

    @cached_property
    def speech_seconds(self) -> float:
        return round(float(self.speech.sum()), 2)

    def windows(self, identities: set[Identity], cache: Cache) -> Iterator[WindowFeatures]:
        """Each window's features from these sources. Those held count alike in every window."""
        readers = {
            identity: own.read(cache) if own.held is None else repeat(own.held)
            for identity, own in self.features.items()
            if identity in identities
        }
        for seconds in self.speech.tolist():
            features = {identity: next(reader) for identity, reader in readers.items()}
            yield WindowFeatures(features, seconds, self.utterance.gender)
