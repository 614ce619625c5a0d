"""How far a window lies from the training data. Every model has this beside its systems."""

from collections.abc import Container, Sequence
from itertools import compress

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.stats.ngrams import find
from isogloss.stats.pca import principal_axes
from isogloss.systems.base import ScoreFunction, System, SystemOptions
from isogloss.systems.data import TrainingData

_SAMPLE_WINDOWS = 5000
_BENEFIT = 3  # known tokens are imagined, so that one rare word does not make a string unknown
_SHRINKAGE = 0.1  # of the mean variance: a small corpus leaves most directions unseen


class Distance(System):
    """The squared Mahalanobis distance of a window's profile, as a single score."""

    name = "distance"

    @staticmethod
    def profile(features: Arrays) -> Array:
        return features["profile"][None]

    def fit(self, data: TrainingData, values: Sequence[float]) -> list[Arrays]:
        fitted = []
        samples = data.sample_subsets(self.profile, data.window_counts, _SAMPLE_WINDOWS)
        for mean, axes, variances in data.workers.map(principal_axes, samples):
            scale = np.sqrt(variances + _SHRINKAGE * variances.mean() + 1e-12)
            fitted.append({"centre": mean, "whitening": (axes / scale).astype(np.float32)})
        return fitted

    def scorer(self, parameters: Arrays) -> ScoreFunction:
        def score(features: Arrays, gender: str | None) -> Array:
            whitened = (self.profile(features) - parameters["centre"]) @ parameters["whitening"]
            return np.asarray((whitened**2).mean(axis=1, keepdims=True))

        return score


class SpeechDistance(Distance):
    """The same for an encoder's mean frame of speech, which does not vary with the pauses."""

    # Otherwise anything short would lie far out, and short noises would be forgiven for it.
    learns_from_excerpts = True

    @staticmethod
    def profile(features: Arrays) -> Array:
        # The top layer notices another language, and the lower one another way of recording.
        speech = features["speech"] > 0
        top, lower = (features[name][speech].mean(0, np.float32) for name in ("frames", "lower"))
        return np.asarray((top + lower)[None])


class Unseen(System):
    """The distance of a token stream: how many tokens it has for each one that training knew."""

    name = "distance"

    def fit(self, data: TrainingData, values: Sequence[float]) -> list[Arrays]:
        strings = [window["tokens"] for entry in data.entries for window in entry.read(data.cache)]
        chosen = (list(compress(strings, subset)) for subset in data.subsets)
        return [{"known": np.unique(np.concatenate(own))} for own in chosen]

    def scorer(self, parameters: Arrays) -> ScoreFunction:
        def score(features: Arrays, gender: str | None) -> Array:
            known, tokens = (
                x.astype(np.uint64, copy=False) for x in (parameters["known"], features["tokens"])
            )
            found = np.count_nonzero(find(known, tokens) >= 0)
            return np.array([[(len(tokens) + _BENEFIT) / (found + _BENEFIT)]])

        return score


class Unmeasured(System):
    """For a network whose training data was never seen: every window lies at the usual distance."""

    name = "distance"

    def fit(self, data: TrainingData, values: Sequence[float]) -> list[Arrays]:
        return [{} for _ in data.subsets]

    def scorer(self, parameters: Arrays) -> ScoreFunction:
        return lambda features, gender: np.ones((1, 1))


def distance_for(features: Container[str], augment: int = 0) -> System:
    """The distance that suits a source whose windows have the arrays named in `features`."""
    kinds: dict[str, type[System]] = {
        "speech": SpeechDistance,
        "profile": Distance,
        "tokens": Unseen,
    }
    kind = next((kind for name, kind in kinds.items() if name in features), Unmeasured)
    return kind(SystemOptions(augment))
