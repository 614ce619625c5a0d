"""A fitted system with its front end, and the scores that parts give to cached clips."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.extraction import Entry, Extracted
from isogloss.runtime.cache import Cache
from isogloss.runtime.workers import Workers
from isogloss.stats.novelty import Gate, enough_familiar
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
        scored = zip(self._scored(clips, cache, workers), self._entries(clips), strict=True)
        return np.array([np.average(own, axis=0, weights=entry.speech) for own, entry in scored])

    def score_windows(self, clips: Sequence[Extracted], cache: Cache, workers: Workers) -> Array:
        """(windows of all the clips, labels). Given tokens count alike in each of a clip's."""
        scored = zip(self._scored(clips, cache, workers), clips, strict=True)
        return np.concatenate(
            [np.broadcast_to(own[:, 0], (len(clip.speech), own.shape[2])) for own, clip in scored]
        )

    def _entries(self, clips: Sequence[Extracted]) -> list[Entry]:
        identity = self.front_end.identity
        return [clip.entries[identity] for clip in clips]

    def _scored(
        self, clips: Sequence[Extracted], cache: Cache, workers: Workers
    ) -> Iterator[Array]:
        """For each clip, (windows, swept values, labels)."""
        entries = self._entries(clips)
        items = [(e, clip.clip.utterance.gender) for e, clip in zip(entries, clips, strict=True)]
        shards = [items[span] for span in window_shards(entries)]
        return chain.from_iterable(workers.map(partial(_score_shard, self, cache), shards))


def _score_shard(part: Part, cache: Cache, items: list[tuple[Entry, str | None]]) -> list[Array]:
    score = part.system.scorer(part.parameters)
    return [np.array([score(w, gender) for w in entry.read(cache)]) for entry, gender in items]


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

    @classmethod
    def of_windows(
        cls, scored: Sequence[Array], clips: Sequence[Extracted], gate: Gate
    ) -> "Evidence":
        """A row for each clip, from `score_windows` of each part and, last, of the distance."""
        speech = np.concatenate([clip.speech for clip in clips])
        windows = cls(np.stack(scored[:-1], axis=1), scored[-1][:, 0], speech, speech)
        counts = np.array([len(clip.speech) for clip in clips])
        totals = partial(np.add.reduceat, indices=np.cumsum(counts) - counts)
        familiar = speech * windows.familiar(gate)
        enough = enough_familiar(totals(familiar), totals(speech))
        weights = np.where(np.repeat(enough, counts), familiar, speech)
        seconds = totals(weights)
        shares = weights / np.repeat(seconds, counts)
        scores, distances, lengths = (totals((x.T * shares).T) for x in windows[:3])
        return cls(scores, distances, lengths, seconds.round(2))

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

    def familiar(self, gate: Gate) -> Array:
        """For rows that are single windows, or stretches of them."""
        return gate.admits(self.distances, self.window_seconds)
