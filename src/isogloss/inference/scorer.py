"""The one scorer: from a batch of windows' features to rows of scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain
from typing import NamedTuple, Self

import numpy as np

from isogloss.clips.clip import Clip
from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import ModelError
from isogloss.frontends.base import Source, feature_shapes
from isogloss.frontends.sources import WindowFeatures
from isogloss.runtime.cache import Cache
from isogloss.runtime.devices import CPU
from isogloss.runtime.run import Run
from isogloss.systems.base import System
from isogloss.systems.data import window_shards

_BATCH = 16  # windows read from the cache at a time


@dataclass(frozen=True)
class Part:
    """A fitted system, with the source that it reads."""

    system: System
    source: Source
    parameters: Arrays
    shapes: dict[str, list[int]]  # of the source's features, for a window of one frame


class Rows(NamedTuple):
    """Scores before calibration. A row is a window, a stretch of one, or a whole recording."""

    scores: Array  # (rows, systems, labels)
    distances: Array  # (rows,) from the training data
    window_seconds: Array  # (rows,) of speech in the window, or in a recording's typical one
    seconds: Array  # (rows,) of speech in the row

    @classmethod
    def of_windows(cls, scored: Sequence[Array], speech_seconds: Array) -> Self:
        """A row for each window, from the scores of a model's parts and, last, its distance."""
        *scores, distances = (own[:, 0].astype(float) for own in scored)
        return cls(np.stack(scores, axis=1), distances[:, 0], speech_seconds, speech_seconds)

    def select(self, which: Array | slice) -> Rows:
        return Rows(*(column[which] for column in self))

    @classmethod
    def joined(cls, several: Sequence[Rows]) -> Self:
        return cls(*map(np.concatenate, zip(*several, strict=True)))


class Scorer:
    """Scores windows with some parts, whose sources must be prepared. Threads may share it."""

    def __init__(self, parts: Sequence[Part], device: str = CPU) -> None:
        self.identities = [part.source.identity for part in parts]
        self._unchecked = list(parts)
        self._functions = [part.system.scorer(part.parameters) for part in parts]
        self._on_device = [
            None if device == CPU else part.system.device_scorer(part.parameters, device)
            for part in parts
        ]

    def score(self, windows: Sequence[WindowFeatures]) -> list[Array]:
        """Each part's scores, (windows, swept values, labels)."""
        for part in self._unchecked:
            found = feature_shapes(windows[0].features[part.source.identity])
            if not part.shapes.items() <= found.items():
                raise ModelError("The model is damaged: its options do not fit its arrays.")
        self._unchecked = []
        scored = []
        for identity, function, on_device in zip(
            self.identities, self._functions, self._on_device, strict=True
        ):
            if on_device:
                scored.append(on_device([window.features[identity] for window in windows]))
                continue
            own: list[Array] = []
            for i, window in enumerate(windows):
                features = window.features[identity]
                # The windows of an utterance share its token streams.
                repeated = i > 0 and features is windows[i - 1].features[identity]
                own.append(own[-1] if repeated else function(features, window.gender))
            scored.append(np.array(own))
        return scored


def score_clips(parts: Sequence[Part], clips: Sequence[Clip], run: Run) -> list[Array]:
    """Each part's scores (all clips' windows, swept values, labels), from cached features."""
    shards = [clips[span] for span in window_shards([len(clip.speech) for clip in clips])]
    scored = run.workers.map(partial(_score_shard, parts, run.cache), shards)
    return list(map(np.concatenate, zip(*chain.from_iterable(scored), strict=True)))


def _score_shard(parts: Sequence[Part], cache: Cache, clips: Sequence[Clip]) -> list[list[Array]]:
    scorer = Scorer(parts)
    windows = (window for clip in clips for window in clip.windows(set(scorer.identities), cache))
    return [scorer.score(batch) for batch in batched(windows, _BATCH)]
