"""One maximum-likelihood GMM for each dialect, and for each gender where there is the data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import product
from operator import add
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.core.options import option
from isogloss.runtime.devices import CPU, place
from isogloss.runtime.table import Table
from isogloss.stats import kld
from isogloss.stats.gmm import Gmm, Statistics
from isogloss.systems import background
from isogloss.systems.base import Attribution, Attributor, ScoreFunction, System
from isogloss.systems.data import TrainingData

_GENDERS = ("female", "male")
# What each dialect needs of each gender, in every fold, before genders are modelled apart.
_SPEAKERS_PER_GENDER, _FRAMES_PER_MIXTURE = 3, 40
_DEVICE_BLOCK, _DEVICE_RESIDENT = 1 << 23, 1 << 26  # values: 32 MB and 256 MB for each job
EVALUATED = "evaluated"  # how many of each model's mixtures are scored, from the first


@dataclass(frozen=True)
class DialectModelOptions(background.MixtureOptions):
    gender: Literal["mix", "known", "ignore"] = option(
        "mix",
        "Genders are modelled apart where there is the data. mix scores a recording as a mixture "
        "of the two, known uses the corpus's gender where it has one, ignore trains one model.",
    )


@dataclass(frozen=True)
class GmmOptions(DialectModelOptions):
    init: Literal["ubm", "independent"] = option(
        "ubm", "Start every model from one background GMM, or each from its own frames."
    )


class Frames(NamedTuple):
    """Some clips' frames, streamed from disk."""

    table: Table
    spans: Array  # (clips, 2) rows
    device: str

    @property
    def size(self) -> int:
        return int(np.diff(self.spans).sum())

    def blocks(self, rows: int = background.SHARD_FRAMES) -> Iterator[Array]:
        batch, size = [], 0
        for start, stop in self.spans.tolist():
            for first in range(start, stop, rows):
                batch.append((first, min(stop, first + rows)))
                size += batch[-1][1] - first
                if size >= rows:
                    yield self.table.gather(batch)
                    batch, size = [], 0
        if batch:
            yield self.table.gather(batch)

    def accumulator(self) -> Callable[[Gmm], Statistics]:
        """A function that makes one pass. A GPU keeps frames that fit for the next pass."""
        rows = background.SHARD_FRAMES if self.device == CPU else _DEVICE_BLOCK // self.table.width

        def placed() -> Iterator[Any]:
            return (place(block, self.device) for block in self.blocks(rows))

        fits = self.device != CPU and self.size * self.table.width <= _DEVICE_RESIDENT
        kept = list(placed()) if fits else None
        return lambda gmm: reduce(add, map(gmm.statistics, kept or placed()))


class Task(NamedTuple):
    """One dialect's model, for one gender and one training subset."""

    own: Frames
    others: Frames  # the other dialects'
    start: Gmm | None  # the background model
    seed: tuple[int, ...]


class GmmSystem(System):
    """One maximum-likelihood GMM per dialect (and gender)."""

    name = "gmm"
    options_type: ClassVar[type[DialectModelOptions]] = GmmOptions
    options: DialectModelOptions
    explains = "mixtures"
    own_mixtures = True
    swept_arrays = (EVALUATED,)

    def fit(self, data: TrainingData, values: Sequence[float]) -> list[Arrays]:
        parameters = self.fit_models(data, self.train_one)
        return [each | {EVALUATED: np.array([self.options.mixtures])} for each in parameters]

    def fit_models(self, data: TrainingData, train: Callable[[Task], Gmm]) -> list[Arrays]:
        """For each subset, GMM arrays whose first two axes are (genders, labels)."""
        options, counts = self.options, data.frame_counts
        for (k, label), subset in product(enumerate(data.labels), data.subsets):
            frames = counts[subset & (data.truth == k)].sum()
            background.require_frames(f"The dialect {label!r}", frames, options.mixtures)
        projection, sample = background.fit_projection(data, options.dims)
        start = None
        if getattr(options, "init", "ubm") == "ubm":
            start = background.fit_background(data, sample, options.mixtures, options.iterations)
        groups = self._gender_groups(data)
        spans = np.column_stack([np.cumsum(counts) - counts, np.cumsum(counts)])
        rows_of = partial(background.project, projection)
        with data.tabulate("Collecting frames", rows_of, counts) as table:
            tasks = [
                Task(
                    Frames(table, spans[subset & group & (data.truth == k)], data.workers.device),
                    Frames(table, spans[subset & group & (data.truth != k)], data.workers.device),
                    start,
                    (data.seed, k),
                )
                for subset, group, k in product(data.subsets, groups, range(len(data.labels)))
            ]
            trained = data.workers.stage(f"Training {self.name}", train, tasks)
            models = [background.gmm_arrays(gmm) for gmm in trained]
        shape = (len(data.subsets), len(groups), len(data.labels))
        stacked = {
            name: np.stack([model[name] for model in models]).reshape(*shape, *array.shape)
            for name, array in models[0].items()
        }
        return [projection | {k: v[i] for k, v in stacked.items()} for i in range(shape[0])]

    def train_one(self, task: Task) -> Gmm:
        gmm = task.start
        if gmm is None:
            random = np.random.default_rng(task.seed)
            share = 50_000 / task.own.size
            sample = np.concatenate([x[random.random(len(x)) < share] for x in task.own.blocks()])
            gmm = Gmm.seeded(sample, self.options.mixtures, random)
        statistics = task.own.accumulator()
        for _ in range(self.options.iterations):
            gmm = gmm.maximised(statistics(gmm))
        return gmm

    def _gender_groups(self, data: TrainingData) -> list[Array]:
        """A mask of clips for each gender, or one of all. Unknown genders join both."""
        counts = data.frame_counts
        cells = product(data.subsets, range(len(data.labels)), _GENDERS)
        if self.options.gender == "ignore" or any(
            len(np.unique(data.speakers[own])) < _SPEAKERS_PER_GENDER
            or counts[own].sum() < _FRAMES_PER_MIXTURE * self.options.mixtures
            for own in (s & (data.truth == k) & (data.genders == g) for s, k, g in cells)
        ):
            return [np.ones(len(counts), bool)]
        return [np.isin(data.genders, [gender, ""]) for gender in _GENDERS]

    def scorer(self, parameters: Arrays) -> ScoreFunction:
        counts, models = parameters[EVALUATED].tolist(), _models(parameters)

        def score(features: Arrays, gender: str | None) -> Array:
            frames = background.project(parameters, features)
            totals = [
                [
                    gmm.log_likelihoods(frames, counts).sum(axis=1, dtype=np.float64)
                    for gmm in models[g]
                ]
                for g in self._groups(len(models), gender)
            ]
            mixed = np.logaddexp.reduce(totals, axis=0) - np.log(len(totals))
            return np.asarray(mixed.T / len(frames))

        return score

    def _groups(self, count: int, gender: str | None) -> Sequence[int]:
        known = self.options.gender == "known" and count == len(_GENDERS) and gender in _GENDERS
        return [_GENDERS.index(gender)] if known else range(count)

    def attributor(self, parameters: Arrays) -> Attributor:
        """Attributes by each label's likelier gender. The second's mixtures follow the first's."""
        models = _models(parameters)
        size = len(models[0][0].weights)

        def attribute(features: Arrays, gender: str | None) -> Attribution:
            frames = background.project(parameters, features)
            parts, best = [], []
            for own in zip(*models, strict=True):
                logs = {
                    g: own[g].log_likelihoods(frames)[0] for g in self._groups(len(own), gender)
                }
                g = max(logs, key=lambda g: logs[g].sum())
                parts.append(logs[g] / len(frames))
                best.append(g * size + own[g].posteriors(frames).argmax(axis=0))
            return Attribution(np.column_stack(parts), np.column_stack(best), size * len(models))

        return attribute

    def divergences(self, parameters: Arrays) -> Array:
        """The mean over the other dialects of the divergence from their nearest mixture."""

        def apart(own: Gmm, group: list[Gmm]) -> Array:
            others = (kld.divergences(own, gmm, weighted=False) for gmm in group if gmm is not own)
            return np.asarray(np.mean([matrix.min(axis=1) for matrix in others], axis=0))

        return np.hstack([[apart(gmm, group) for gmm in group] for group in _models(parameters)])


def _models(parameters: Arrays) -> list[list[Gmm]]:
    """The GMMs by gender and then label, each with only the mixtures that are evaluated."""
    count = max(parameters[EVALUATED].tolist())
    arrays = [parameters[name][:, :, :count] for name in ("weights", "means", "variances")]
    return [list(map(Gmm, *group, strict=True)) for group in zip(*arrays, strict=True)]
