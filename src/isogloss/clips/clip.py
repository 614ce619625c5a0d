"""An utterance at work: known by its content, and with its features once they are extracted."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from typing import NamedTuple, Self

import numpy as np

from isogloss.audio.samples import Header
from isogloss.core.arrays import Array, Arrays
from isogloss.core.utterance import Utterance
from isogloss.frontends.base import Identity, row_count
from isogloss.frontends.sources import WindowFeatures
from isogloss.runtime.cache import Cache


class Features(NamedTuple):
    """Where one source's features of a clip are: in the cache under `key`, or else `held` here."""

    key: str
    speech: Array  # (windows,) seconds of speech
    frames: Array  # (windows,) counts of frames or tokens
    held: Arrays | None = None

    @classmethod
    def holding(cls, features: Arrays, seconds: float) -> Self:
        return cls("", np.array([seconds]), np.array([row_count(features)]), features)

    def read(self, cache: Cache) -> Iterator[Arrays]:
        """Each window's arrays in turn."""
        if self.held is not None:
            return iter([self.held])
        return (record for record in cache.read(self.key) if "summary" not in record)


@dataclass(frozen=True)
class Clip:
    """An utterance as recorded, or a degraded copy or a short excerpt of it."""

    utterance: Utterance
    digest: str  # SHA-256 of the file; without audio, of the id and the tokens
    signature: tuple[int, ...] = ()  # of the file, to notice a change after hashing
    header: Header | None = None
    degradation: tuple[int, ...] = ()  # (seed, number from 1) of a simulated channel
    excerpt: bool = False  # used only to learn how duration matters
    # Extraction fills in the rest.
    features: Mapping[Identity, Features] = field(default_factory=dict)  # by source
    seconds: float = 0.0  # decoded, pauses included
    spans: tuple[tuple[float, float], ...] = ()  # each window's, from the utterance's start
    notes: tuple[str, ...] = ()

    @property
    def content(self) -> tuple[str, float, float, int]:
        """What identifies the sound, whatever the file is called: digest, start, end, channel."""
        start, end, channel = self.utterance.start, self.utterance.end, self.utterance.channel
        return self.digest, float(start), float(end or -1), -1 if channel is None else channel

    @property
    def copy(self) -> int:
        """Which degraded copy it is, or 0."""
        return self.degradation[1] if self.degradation else 0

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
