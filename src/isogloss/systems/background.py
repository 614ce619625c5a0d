"""The parts of a GMM system that use no labels: the projection and the background model."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import CorpusError
from isogloss.core.options import option
from isogloss.runtime.devices import CPU, place
from isogloss.runtime.spool import Spool, spool
from isogloss.stats.gmm import Gmm, Statistics
from isogloss.stats.pca import principal_axes
from isogloss.systems.base import SystemOptions
from isogloss.systems.data import TrainingData

MIN_FRAMES_PER_MIXTURE = 10
_SAMPLE_VALUES = 64_000_000
_SAMPLE_FRAMES = 300_000
SHARD_FRAMES = 16_384


@dataclass(frozen=True)
class MixtureOptions(SystemOptions):
    mixtures: int = option(256, "Gaussians in each model.", ge=1, le=4096)
    iterations: int = option(8, "Rounds of EM.", ge=1, le=200)
    dims: int = option(128, "Wider frames are projected by PCA to this many values.", ge=1)


def project(parameters: Arrays, features: Arrays, name: str = "frames") -> Array:
    return projected(parameters, features[name].astype(np.float32, copy=False), name)


def projected(parameters: Arrays, frames: Array, name: str) -> Array:
    """Float32 `frames` (..., width) on their principal axes, if they have any. Tensors work too."""
    if f"{name}_axes" in parameters:
        frames = frames @ parameters[f"{name}_axes"] - parameters[f"{name}_origin"]
    return frames


def fit_projection(
    data: TrainingData, dims: int, name: str = "frames", pauses: bool = True
) -> tuple[Arrays, Array]:
    """The parameters for `project`, and a bounded sample of projected frames.

    The sample holds the same moments whichever array is named, if the arrays are equally wide.
    """
    width = data.first_window()[name].shape[1]
    size = min(_SAMPLE_FRAMES, _SAMPLE_VALUES // width)
    sample = data.sample(partial(_frames, name, pauses), data.frame_counts, size)
    parameters = {}
    if width > dims:
        mean, axes, _ = principal_axes(sample)
        axes = np.ascontiguousarray(axes[:, :dims])
        parameters = {f"{name}_axes": axes, f"{name}_origin": mean @ axes}
    blocks = np.array_split(sample, len(sample) // SHARD_FRAMES + 1)
    return parameters, np.concatenate([project(parameters, {name: x}, name) for x in blocks])


def _frames(name: str, pauses: bool, features: Arrays) -> Array:
    return features[name] if pauses else features[name][features["speech"]]


def fit_background(data: TrainingData, sample: Array, mixtures: int, iterations: int) -> Gmm:
    require_frames("The corpus", len(sample), mixtures)
    gmm = Gmm.seeded(sample, mixtures, np.random.default_rng(data.seed))
    workers, device = data.workers, data.workers.device
    shards = np.array_split(sample, len(sample) // SHARD_FRAMES + 1 if device == CPU else 1)
    with ExitStack() as stack:
        if workers.remote:  # they read the frames from shared storage, and each round sends a GMM
            blocks = (_Shard(np.ascontiguousarray(shard)) for shard in shards)
            stored = stack.enter_context(spool(data.cache.scratch, _Shard, blocks))
            read: Callable[[int], Any] = partial(_read_shard, stored, device)
        else:
            read = [place(shard, device) for shard in shards].__getitem__
        advance = stack.enter_context(workers.progress("Background model", iterations))
        for _ in range(iterations):
            sums = workers.map(partial(_statistics, gmm, read), range(len(shards)))
            gmm = gmm.maximised(reduce(add, sums))
            advance(1)
    return gmm


class _Shard(NamedTuple):
    frames: Array


def _read_shard(stored: Spool[_Shard], device: str, number: int) -> Any:
    return place(stored[number].frames, device)


def _statistics(gmm: Gmm, read: Callable[[int], Any], number: int) -> Statistics:
    return gmm.statistics(read(number))


def require_frames(subject: str, frames: int, mixtures: int) -> None:
    if frames < MIN_FRAMES_PER_MIXTURE * mixtures:
        raise CorpusError(
            f"{subject} has {frames} frames of speech to train on, too few for {mixtures} mixtures."
            f" Add recordings, or set mixtures={max(1, frames // MIN_FRAMES_PER_MIXTURE)} or fewer."
        )


def gmm_arrays(gmm: Gmm) -> Arrays:
    return {
        name: getattr(gmm, name).astype(np.float32) for name in ("weights", "means", "variances")
    }
