"""A vector for each voice, and the space in which a corpus's voices are compared."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from isogloss.audio.windows import Window
from isogloss.core.arrays import Array, Arrays
from isogloss.core.options import Options
from isogloss.frontends.base import FrontEnd
from isogloss.voices.cepstra import loud, voice_cepstra

_CORRELATED = 14  # cepstra whose correlations are kept
_LEAST_SHRINKAGE = 0.1


class Voiceprinter(FrontEnd):
    """Gives "frames" (2, values), statistics of each half of a window, and its "weight"."""

    name = "voiceprint"
    options_type = Options
    files_per_process = 2000

    def __init__(self) -> None:
        super().__init__(Options())

    def extract(self, window: Window) -> Arrays:
        energy = window.samples.reshape(len(window.speech), -1).var(axis=1)
        cepstra = voice_cepstra(window.samples, window.rate)[loud(energy, window.speech)]
        halves = cepstra[: (len(cepstra) + 1) // 2], cepstra[len(cepstra) // 2 :]
        return {
            "frames": np.array([_statistics(half) for half in halves], np.float32),
            "weight": np.array([len(cepstra)]),
        }


def _statistics(cepstra: Array) -> Array:
    """The mean, the log deviation, the mean of the more sonorous frames, and correlations."""
    mean, deviation = cepstra.mean(axis=0), cepstra.std(axis=0) + 0.1
    sonorous = cepstra[cepstra[:, 0] >= np.median(cepstra[:, 0])].mean(axis=0) - mean
    standard = ((cepstra - mean) / deviation)[:, :_CORRELATED]
    correlations = (standard.T @ standard / len(cepstra))[np.triu_indices(_CORRELATED, 1)]
    return np.concatenate([mean, np.log(deviation), sonorous, correlations])


class Voiceprint(NamedTuple):
    """One voice, measured twice on different speech. The difference is that of the words alone."""

    halves: Array  # (2, values)
    weight: float  # frames

    @classmethod
    def of_windows(cls, windows: Iterable[Arrays]) -> Voiceprint:
        return cls.pooled(cls(window["frames"], float(window["weight"][0])) for window in windows)

    @classmethod
    def pooled(cls, prints: Iterable[Voiceprint]) -> Voiceprint:
        halves, weights = zip(*prints, strict=True)
        return cls(np.average(halves, axis=0, weights=weights).astype(np.float32), sum(weights))


class Space(NamedTuple):
    """Voiceprints on their principal axes, in units of how much the words alone move them."""

    halves: Array  # (voices, 2, axes)
    variances: Array  # (axes,) of whole voiceprints

    @classmethod
    def of(cls, prints: Iterable[Voiceprint]) -> Space:
        halves = np.array([own.halves for own in prints], float)
        halves -= halves.mean(axis=(0, 1))
        noise = (halves[:, 0] - halves[:, 1]) / 2
        within, size = noise.T @ noise / len(noise), noise.shape[1]
        shrinkage = max(_LEAST_SHRINKAGE, size / (size + len(noise)))
        within = (1 - shrinkage) * within + np.diag(shrinkage * within.diagonal() + 1e-8)
        halves = halves @ np.linalg.cholesky(np.linalg.inv(within))
        whole = halves.mean(axis=1)
        variances, axes = np.linalg.eigh(whole.T @ whole / len(whole))
        return cls(halves @ axes, np.maximum(variances, 1e-9))

    def directions(self, scale: Array | float = 1.0) -> Array:
        """(voices, axes) of unit length, so that their products are cosines."""
        return _unit(self.halves.mean(axis=1) * scale)

    def self_similarity(self) -> float:
        """The usual cosine between the two halves of one voice."""
        halves = _unit(self.halves)
        return float(np.median((halves[:, 0] * halves[:, 1]).sum(axis=1)))


def _unit(vectors: Array) -> Array:
    # The last value keeps a voice that lies at the very centre from having no direction.
    extended = np.concatenate([vectors, np.full((*vectors.shape[:-1], 1), 1e-6)], axis=-1)
    return np.asarray(extended / np.linalg.norm(extended, axis=-1, keepdims=True))
