"""The one place where held-out scores are made. Every choice and calibration rests on them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import CorpusError
from isogloss.core.options import TrainOptions
from isogloss.corpus.corpus import deal_folds
from isogloss.frontends.base import PER_FRAME, FrontEnd
from isogloss.frontends.extraction import Extracted
from isogloss.runtime.cache import Cache
from isogloss.runtime.workers import Workers
from isogloss.stats import metrics
from isogloss.stats.calibration import (
    Calibration,
    balanced_weights,
    fit_calibration,
    held_out_calibration,
)
from isogloss.stats.novelty import fit_gate, trust
from isogloss.systems.base import System, choose
from isogloss.systems.data import TrainingData
from isogloss.systems.distance import distance_for
from isogloss.systems.spec import Spec
from isogloss.workflows.figures import Trials
from isogloss.workflows.material import Material
from isogloss.workflows.model import Model
from isogloss.workflows.parts import Evidence, Part
from isogloss.workflows.provenance import Provenance
from isogloss.workflows.record import DialectCount, SweepPoint, TrainingRecord


class Fitted(NamedTuple):
    part: Part  # trained on every speaker
    scores: Array  # (scored rows, swept values, labels), each from a fit without its speaker
    sweep: list[SweepPoint]


class HeldOut:
    """Fits some systems on one training set, and makes models from any selection of them."""

    def __init__(
        self,
        material: Material,
        specs: Sequence[Spec],
        options: TrainOptions,
        cache: Cache,
        workers: Workers,
        estimate: bool = True,
    ) -> None:
        """Without `estimate`, folds are fitted only if something is learned from them."""
        self._material, self._options, self._estimate = material, options, estimate
        self._cache, self._workers = cache, workers
        self._all_folds = speaker_folds(material, options.folds, options.seed)
        # Recordings and their excerpts are scored. Degraded copies are only trained on.
        scored = material.column("copy") == 0
        self._scored, self._folds = material.subset(scored), self._all_folds[scored]
        self._tested: dict[int, tuple[Arrays, Array]] = {}
        self._distances: dict[tuple[object, ...], Fitted] = {}

        # Specs that differ only in the swept option share one fit.
        families = defaultdict(list)
        for spec in dict.fromkeys(specs):
            families[spec.with_swept(None)].append(spec)
        self._fitted: dict[Spec, Fitted] = {}
        for family, members in families.items():
            values = list(dict.fromkeys(value for spec in members for value in spec.candidates))
            folded = estimate or options.calibrate or any(len(s.candidates) > 1 for s in members)
            fitted = self._fit(family.system(), material.front_ends[family], values, folded)
            self._fitted |= {spec: self._choose(spec, fitted, values) for spec in members}

    def model(self, specs: Sequence[Spec]) -> tuple[Model, Trials]:
        """The fusion of `specs`, and with `estimate` how it does on held-out recordings."""
        rows, specs = self._scored, list(dict.fromkeys(specs))
        chosen = [self._fitted[spec] for spec in specs]
        distance = self._distance(chosen)
        scores = np.concatenate([fitted.scores for fitted in chosen], axis=1)
        evidence = Evidence.of_clips(
            scores, distance.scores[:, 0, 0], [r.extracted for r in rows.rows]
        )
        gate = fit_gate(evidence.distances, evidence.window_seconds, rows.whole)
        novelty = evidence.novelty(gate)
        trusted = trust(novelty)

        if self._options.calibrate:
            columns = (scores, rows.seconds, rows.truth, rows.speakers, trusted)
            calibration = fit_calibration(*columns)
            # For the estimate, the calibration too must not have seen the speakers that it judges.
            likelihoods = held_out_calibration(*columns, self._folds) if self._estimate else None
        else:
            calibration, likelihoods = Calibration.identity(len(chosen), len(rows.labels)), None
        if likelihoods is None:
            likelihoods = calibration(scores, rows.seconds, trusted)
        refused, equal = novelty > gate.threshold, np.ones(len(scores))
        trials = Trials(likelihoods, rows.truth, rows.speakers, rows.seconds, refused, equal)

        whole = rows.subset(rows.whole)
        model = Model(
            rows.labels,
            rows.analysis,
            self._options,
            tuple(fitted.part for fitted in chosen),
            distance.part,
            calibration,
            gate,
            *_class_moments(calibration.fuse(scores[rows.whole]), whole),
            Provenance(),
            _record(whole, [fitted.sweep for fitted in chosen]),
        )
        return model, trials.select(rows.whole)

    def weigh(self, model: Model, tests: Sequence[Extracted]) -> Evidence:
        """For one of its models. `tests` must always be the same: each part scores them once."""
        parts = (*model.parts, model.distance)
        for part in parts:
            if id(part.parameters) not in self._tested:
                scored = part.score_windows(tests, self._cache, self._workers)
                self._tested[id(part.parameters)] = part.parameters, scored
        own = [self._tested[id(part.parameters)][1] for part in parts]
        return Evidence.of_windows(own, tests, model.gate)

    def selection_overlap(self, spec: Spec) -> float | None:
        """The share of its n-grams that its twin, which selects by salience, kept too."""
        if spec.values().get("select") != "frequency":
            return None
        twin = self._fitted.get(Spec.parse(spec.name, spec.values() | {"select": "salience"}))
        own = self._fitted[spec].part.parameters["keys"]
        return twin and float(np.isin(own, twin.part.parameters["keys"]).mean())

    def _fit(
        self, system: System, front_end: FrontEnd, values: Sequence[float], folded: bool
    ) -> Fitted:
        material = self._material
        used = ~material.column("excerpt") & (material.column("copy") <= system.options.augment)
        rows, folds = material.subset(used), np.unique(self._all_folds if folded else [])
        data = TrainingData(
            [row.extracted.entries[front_end.identity] for row in rows.rows],
            rows.labels,
            rows.truth,
            rows.speakers,
            np.array([row.utterance.gender or "" for row in rows.rows]),
            self._all_folds[used] != np.append(folds, -1)[:, None],
            self._options.seed,
            self._cache,
            self._workers,
        )
        window = sorted(data.first_window().items())
        shapes = {k: [1, *v.shape[1:]] if k in PER_FRAME else list(v.shape) for k, v in window}
        pieces = []
        # Each fold's parameters go once it is scored: with many dialects, they are large.
        for fold, parameters in zip([*folds, None], system.fit(data, values), strict=True):
            final = Part(system, front_end, parameters, shapes)
            if fold is not None:
                clips = [row.extracted for row in self._scored.subset(self._folds == fold).rows]
                with self._workers.progress(f"Held-out {system.name}", None):
                    pieces.append(final.score_clips(clips, self._cache, self._workers))
                del final, parameters
        if not folded:
            return Fitted(final, np.zeros((len(self._folds), len(values), len(rows.labels))), [])
        scores = np.concatenate(pieces)[np.argsort(np.argsort(self._folds, kind="stable"))]
        return Fitted(final, scores, [])

    def _choose(self, spec: Spec, fitted: Fitted, values: list[float]) -> Fitted:
        """The candidate with the lowest held-out Cllr, which is far less noisy than accuracy."""
        rows, sweep = self._scored, []
        for value in spec.candidates:
            scores = fitted.scores[:, [values.index(value)]]
            calibration = fit_calibration(scores, rows.seconds, rows.truth, rows.speakers)
            whole = calibration(scores, rows.seconds)[rows.whole], rows.truth[rows.whole]
            figures = (metrics.plain(m, *whole) for m in (metrics.balanced_accuracy, metrics.cllr))
            sweep.append(SweepPoint(value, *figures))
        best = min(sweep, key=lambda point: point.cllr).value
        index = values.index(best)
        parameters = choose(fitted.part.parameters, index)
        part = replace(fitted.part, system=spec.with_swept(best).system(), parameters=parameters)
        return Fitted(part, fitted.scores[:, [index]], sweep)

    def _distance(self, chosen: Sequence[Fitted]) -> Fitted:
        """Measured on the richest front end, with the same copies as its system."""
        host = max(
            (fitted.part for fitted in chosen), key=lambda part: part.shapes.get("profile", [])
        )
        key = (*host.front_end.identity, host.system.options.augment)
        if key not in self._distances:
            system = distance_for(host.front_end, host.system.options.augment)
            self._distances[key] = self._fit(system, host.front_end, (), folded=True)
        fitted = self._distances[key]
        return fitted._replace(part=replace(fitted.part, front_end=host.front_end))


def speaker_folds(material: Material, count: int, seed: int) -> Array:
    """A fold for each row. They depend on the audio, and not on what speakers are called."""
    whole = material.subset(material.whole)
    dialects = [row.utterance.dialect for row in whole.rows]
    names = [f"{speaker:09}" for speaker in material.speakers[material.whole]]
    fold_of = np.zeros(material.speakers.max() + 1, int)
    fold_of[material.speakers[material.whole]] = deal_folds(names, dialects, count, seed)
    require_spread(whole, fold_of[material.speakers[material.whole]])
    return np.asarray(fold_of[material.speakers])


def require_spread(material: Material, folds: Array) -> None:
    for k, label in enumerate(material.labels):
        if len(np.unique(folds[material.truth == k])) < 2:
            raise CorpusError(
                f"All the speakers of {label!r} fall in one fold, so none can be held out. "
                "It needs more speakers, in more folds."
            )


def _class_moments(fused: Array, rows: Material) -> tuple[Array, Array]:
    weights = balanced_weights(rows.truth, rows.speakers)
    members = (rows.truth == np.arange(len(rows.labels))[:, None]) * weights
    means = members @ fused / members.sum(axis=1, keepdims=True)
    residuals = fused - means[rows.truth]
    return means, (residuals.T * weights) @ residuals


def _record(rows: Material, sweeps: list[list[SweepPoint]]) -> TrainingRecord:
    dialects = {}
    for k, label in enumerate(rows.labels):
        own = rows.truth == k
        speakers, seconds = len(np.unique(rows.speakers[own])), float(rows.seconds[own].sum())
        dialects[label] = DialectCount(int(own.sum()), speakers, round(seconds, 2))
    unreadable = sum(row.unreadable for row in rows.skipped)
    nameless = sum(not row.utterance.speaker for row in rows.rows)
    return TrainingRecord(dialects, len(rows.skipped), unreadable, nameless, sweeps)
