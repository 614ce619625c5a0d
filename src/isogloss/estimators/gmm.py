"""Dialect GMMs. A sample is one recording's frames: an array of (frames, dims)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted

from isogloss.clips.clip import Features
from isogloss.core.arrays import Array, Arrays
from isogloss.runtime.run import start_run
from isogloss.runtime.workers import Workers, one_blas_thread
from isogloss.systems.data import TrainingData
from isogloss.systems.spec import Spec


class GmmClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """One diagonal GMM for each class. The highest mean frame log-likelihood wins."""

    _system: ClassVar[str] = "gmm"

    def __init__(
        self,
        mixtures: int = 256,
        iterations: int = 8,
        init: str = "ubm",
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.mixtures, self.iterations, self.init = mixtures, iterations, init
        self.random_state, self.n_jobs = random_state, n_jobs

    def fit(self, X: Sequence[ArrayLike], y: ArrayLike) -> Self:
        check_consistent_length(X, y)
        self.classes_, truth = np.unique(y, return_inverse=True)
        values = self.get_params()
        seed, jobs = values.pop("random_state"), values.pop("n_jobs")
        entries = [Features.holding(_features(frames), 1.0) for frames in X]
        self.n_features_in_ = np.shape(X[0])[-1]
        spec = Spec.parse(self._system, values | {"dims": self.n_features_in_})
        with start_run(Workers.of(jobs=None if jobs == -1 else jobs or 1)) as (cache, workers):
            labels = tuple(map(str, self.classes_))
            data = replace(
                TrainingData.plain(entries, cache, workers), labels=labels, truth=truth, seed=seed
            )
            self.system_ = spec.system()
            (self.parameters_,) = self.system_.fit(data, spec.candidates)
        return self

    def log_likelihoods(self, X: Sequence[ArrayLike]) -> Array:
        """Mean log-likelihoods (samples, classes) of each sample's frames."""
        check_is_fitted(self)
        score = self.system_.scorer(self.parameters_)
        with one_blas_thread():
            return np.array([score(_features(frames), None)[0] for frames in X])

    def decision_function(self, X: Sequence[ArrayLike]) -> Array:
        scores = self.log_likelihoods(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Sequence[ArrayLike]) -> Array:
        best = self.log_likelihoods(X).argmax(axis=1)
        return np.asarray(self.classes_[best])


class KldGmmClassifier(GmmClassifier):
    """A GMM for each class, less the share `nr` of its mixtures that lie nearest the others'."""

    _system = "kld-gmm"

    def __init__(
        self,
        nr: float = 0.2,
        divergence: str = "weighted",
        mixtures: int = 256,
        iterations: int = 8,
        init: str = "ubm",
        random_state: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(mixtures, iterations, init, random_state, n_jobs)
        self.nr, self.divergence = nr, divergence


def _features(frames: ArrayLike) -> Arrays:
    return {"frames": check_array(np.atleast_2d(frames), dtype=np.float32)}
