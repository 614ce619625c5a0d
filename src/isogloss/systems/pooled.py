"""The mean and deviation of the frames into the linear back end."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.core.options import option
from isogloss.stats.nuisance import gains_against
from isogloss.systems.data import RowsOf, TrainingData
from isogloss.systems.linear import LinearOptions, LinearSystem

_SAMPLE_WINDOWS = 1000
_DAMPING = 0.3
_STYLE_INVARIANCE = 5.0


@dataclass(frozen=True)
class PooledOptions(LinearOptions):
    use: Literal["all", "layers", "last-mean"] = option(
        "all",
        "From an encoder: layers is the mean and deviation of each pooled layer, all adds the "
        "mean activation of each feed-forward unit, last-mean is only the highest layer's mean.",
    )


class Pooled(LinearSystem):
    """The mean and deviation of each window's frames, as one vector for a linear classifier."""

    name = "pooled"
    options_type = PooledOptions
    options: PooledOptions

    def fit_embedding(self, data: TrainingData) -> Arrays:
        pool = partial(_pool, self.options)
        sample = data.sample(pool, data.window_counts, _SAMPLE_WINDOWS)
        sizes = [block.size for block in _blocks(self.options, data.first_window())]
        spreads = np.split(sample.std(axis=0), np.cumsum(sizes)[:-1])
        # Units that hardly fire, and the zero mean of normalised cepstra, must not be magnified.
        damped = np.concatenate([spread + _DAMPING * spread.mean() + 1e-9 for spread in spreads])
        # A mean over all the frames shifts with how slowly and evenly someone speaks.
        moved = data.moved_by_style(pool, _SAMPLE_WINDOWS) / damped**2
        scale = gains_against(moved, _STYLE_INVARIANCE) / damped
        return {"centre": sample.mean(axis=0), "scale": scale}

    def embedder(self, parameters: Arrays) -> RowsOf:
        return partial(_standardised, self.options, parameters["centre"], parameters["scale"])


def _blocks(options: PooledOptions, features: Arrays) -> list[Array]:
    layers = features.get("pooled")  # (layers, 2, width)
    if layers is None:  # plain frames count as a single layer
        layers = np.array([[features["frames"].mean(axis=0), features["frames"].std(axis=0)]])
    if options.use == "last-mean":
        return [layers[-1, 0]]
    if options.use == "all" and "activations" in features:
        return [layers, features["activations"]]
    return [layers]


def _pool(options: PooledOptions, features: Arrays) -> Array:
    return np.concatenate(_blocks(options, features), axis=None, dtype=np.float32)[None]


def _standardised(options: PooledOptions, centre: Array, scale: Array, features: Arrays) -> Array:
    return np.asarray((_pool(options, features) - centre) * scale)
