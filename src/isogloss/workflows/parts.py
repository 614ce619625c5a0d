"""A fitted system with its front end, and the scores that parts give to cached clips."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.extraction import Entry, Extracted
from isogloss.runtime.cache import Cache
from isogloss.runtime.workers import Workers
from isogloss.stats.novelty import Gate
from isogloss.systems.base import System
from isogloss.systems.data import window_shards


@dataclass(frozen=True)
class Part:
    system: System
    front_end: FrontEnd
    parameters: Arrays
    shapes: dict[str, list[int]]  # of the features that it reads, for a window of one frame

    def score_clips(self, clips: Sequence[Extracted], cache: Cache, workers: Workers) -> Array:
        """(clips, swept values, labels): each the mean of its windows, weighted by their speech."""
        entries = [clip.entries[self.front_end.identity] for clip in clips]
        items = [(e, clip.clip.utterance.gender) for e, clip in zip(entries, clips, strict=True)]
        shards = [items[span] for span in window_shards(entries)]
        return np.concatenate(list(workers.map(partial(_score_shard, self, cache), shards)))


def _score_shard(part: Part, cache: Cache, items: list[tuple[Entry, str | None]]) -> Array:
    score = part.system.scorer(part.parameters)
    return np.array(
        [
            np.average([score(w, gender) for w in entry.read(cache)], axis=0, weights=entry.speech)
            for entry, gender in items
        ]
    )


class Evidence(NamedTuple):
    """What the parts of a model made of some recordings, before calibration."""

    scores: Array  # (recordings, systems, labels)
    distances: Array  # (recordings,) from the training data
    window_seconds: Array  # (recordings,) of speech in a typical window
    seconds: Array  # (recordings,) of speech in all

    @classmethod
    def of_clips(cls, scores: Array, distances: Array, clips: Sequence[Extracted]) -> "Evidence":
        seconds = np.array([clip.speech_seconds for clip in clips])
        squares = np.array([clip.speech @ clip.speech for clip in clips])
        return cls(scores, distances, squares / seconds, seconds)

    def __add__(self, other: "Evidence") -> "Evidence":  # type: ignore[override]
        return Evidence(*map(np.concatenate, zip(self, other, strict=True))).pooled()

    def pooled(self) -> "Evidence":
        """All its rows as one: means weighted by speech, and the total of that."""
        total = self.seconds.sum(keepdims=True)
        scores, distances, lengths = (
            np.tensordot(self.seconds / total, x, 1)[None] for x in self[:3]
        )
        return Evidence(scores, distances, lengths, total)

    def novelty(self, gate: Gate) -> Array:
        return gate.novelty(self.distances, self.window_seconds)
