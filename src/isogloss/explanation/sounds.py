"""How one speaker says each word or sound, and what evidence a model takes from it."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from isogloss.core.arrays import Array
from isogloss.explanation.tiers import NOT_SPEECH, PAUSE, Tier, TierKey


class Track(NamedTuple):
    """A value for each frame or token of a recording."""

    moments: Array  # (rows,) the middle of each, in seconds into the file
    speech: Array  # (rows,) which are not in a pause
    values: Array  # (rows, dims)

    def owners(self, tier: Tier) -> Array:
        """(rows,): the token that each falls in, or -1. No token has the pauses within it."""
        return np.where(self.speech, tier.holding(self.moments), -1)


class Sound(NamedTuple):
    frame: Array  # (dims,) the mean, less the speaker's own, which is mostly voice and microphone
    evidence: Array  # (labels,) what one occurrence adds to the fused scores, times speech seconds


class SoundSums:
    """Adds up one speaker's recordings."""

    def __init__(self, labels: int) -> None:
        self._labels, self._seconds = labels, 0.0
        self._shares = np.zeros((2, labels))
        self._usual: Array = np.zeros(1)
        # By tier and token. The last value of each sum counts its frames, or its occurrences.
        self._frames: dict[TierKey, dict[str, Array]] = defaultdict(dict)
        self._evidence: dict[TierKey, dict[str, Array]] = defaultdict(dict)

    def add(
        self,
        tiers: Mapping[TierKey, Tier],
        evidence: Sequence[Track],
        frames: Track | None,
        seconds: float,
    ) -> None:
        """Take one recording: each system's `evidence`, and one system's `frames` if any has."""
        self._seconds += seconds
        for track in evidence:
            self._shares += np.array([track.speech, ~track.speech]) @ track.values
        if frames is None:
            return
        counted = np.c_[frames.values.astype(np.float32), np.ones(len(frames.speech), np.float32)]
        self._usual = self._usual + counted[frames.speech].sum(axis=0)
        for key, tier in tiers.items():
            names, owners = np.array([*tier.tokens, PAUSE]), frames.owners(tier)
            heard = np.isin(np.arange(len(names) - 1), owners)
            added = np.c_[self.by_token(tier, evidence), heard]
            for name in set(names[owners].tolist()) - NOT_SPEECH:
                for sums, rows in (
                    (self._frames[key], counted[(names == name)[owners]]),
                    (self._evidence[key], added[names[:-1] == name]),
                ):
                    sums[name] = sums.get(name, 0) + rows.sum(axis=0)

    def by_token(self, tier: Tier, evidence: Sequence[Track]) -> Array:
        """(tokens, labels): the evidence that falls in each."""
        sums = np.zeros((len(tier.tokens) + 1, self._labels))
        for track in evidence:
            np.add.at(sums, track.owners(tier), track.values)
        return sums[:-1]

    def sounds(self) -> dict[TierKey, dict[str, Sound]]:
        def mean(sums: Array) -> Array:
            return np.asarray(sums[:-1] / sums[-1])

        return {
            key: {
                name: Sound(
                    (mean(sums) - mean(self._usual)).astype(np.float16),
                    mean(self._evidence[key][name]),
                )
                for name, sums in own.items()
            }
            for key, own in self._frames.items()
        }

    def shares(self) -> Array:
        """(2, labels): what speech gave to the fused scores, and what pauses gave."""
        return self._shares / max(self._seconds, 1e-9)
