"""The one place where held-out scores are made. Every choice and calibration rests on them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isogloss.clips.clip import Clip
from isogloss.core.arrays import Array
from isogloss.core.errors import CorpusError
from isogloss.core.options import TrainOptions
from isogloss.corpus.corpus import deal_folds
from isogloss.frontends.base import Source, feature_shapes
from isogloss.inference.accumulator import accumulate_clips
from isogloss.inference.decision import Decision
from isogloss.inference.scorer import Part, Rows, score_clips
from isogloss.model.model import Model
from isogloss.model.provenance import Provenance
from isogloss.model.record import DialectCount, SweepPoint, TrainingRecord
from isogloss.runtime.run import Run
from isogloss.stats import metrics
from isogloss.stats.calibration import (
    Calibration,
    balanced_weights,
    channel_shifts,
    fit_calibration,
    held_out_calibration,
    in_every_channel,
)
from isogloss.stats.novelty import Gate, fit_gate, trust
from isogloss.stats.trials import Trials
from isogloss.systems.base import System
from isogloss.systems.data import TrainingData
from isogloss.systems.distance import distance_for
from isogloss.systems.spec import Spec
from isogloss.training.dataset import Dataset
from isogloss.training.other import rounds_of, with_other
from isogloss.training.sites import SHORTFALL
from isogloss.training.usual import with_usual
from isogloss.voices.left_out import LeftOut


class _Fitted(NamedTuple):
    part: Part  # trained on every speaker
    # (windows of the scored clips, swept values, labels), each from a fit without its speaker
    scores: Array
    # The same, from a fit without its dialect wherever that could make a difference
    unheard: Array
    transplanted: Array  # as `scores`, for the windows of the transplants
    values: Sequence[float] = ()  # of the swept option
    sweep: Sequence[SweepPoint] = ()  # how they did, once one of them is chosen

    def at(self, value: float) -> _Fitted:
        """With the scores of only one swept value."""
        index = [self.values.index(value)]
        scores, unheard, moved = (
            x[:, index] for x in (self.scores, self.unheard, self.transplanted)
        )
        return _Fitted(self.part, scores, unheard, moved, [value])


class HeldOut:
    """Fits some systems on one training set, and makes models from any selection of them."""

    def __init__(
        self,
        data: Dataset,
        specs: Sequence[Spec],
        options: TrainOptions,
        run: Run,
        estimate: bool = True,
    ) -> None:
        """Without `estimate`, folds are fitted only if something is learned from them."""
        self._data, self._options, self._run, self._estimate = data, options, run, estimate
        self._learns_other = options.other and options.calibrate
        self._folds = speaker_folds(data, options.folds, options.seed)
        # Recordings and their excerpts are scored. Randomly degraded copies are only trained on.
        self._is_scored = (data.copies == 0) & ~data.heard
        self._scored = data.subset(self._is_scored)
        self._known = self._scored.subset(self._scored.known)
        self._transplants = data.subset(data.transplants & ~data.heard)
        self._distances: dict[object, tuple[_Fitted, Gate]] = {}
        self._chosen: dict[tuple[Spec, Gate], _Fitted] = {}
        self._tested: dict[int, Array] = {}  # by the id of a part's parameters, which are kept

        # Specs that differ only in the swept option share one fit.
        families = defaultdict(list)
        for spec in dict.fromkeys(specs):
            families[spec.with_swept(None)].append(spec)
        self._fitted: dict[Spec, _Fitted] = {}
        for family, members in families.items():
            values = list(dict.fromkeys(value for spec in members for value in spec.candidates))
            folded = estimate or options.calibrate or any(len(s.candidates) > 1 for s in members)
            fitted = self._fit(family.system(), data.sources[family], values, folded)
            self._fitted |= dict.fromkeys(members, fitted)

    def model(self, specs: Sequence[Spec]) -> tuple[Model, Trials]:
        """The fusion of `specs`, and with `estimate` how it does on held-out recordings."""
        data, specs = self._known, list(dict.fromkeys(specs))
        distance, gate = self._distance([self._fitted[spec].part for spec in specs])
        chosen = [self._choose(spec, distance, gate) for spec in specs]
        rows = self._known_rows([own.scores for own in (*chosen, distance)], gate)
        trusted = trust(gate.novelty(rows.distances, rows.window_seconds))
        columns = (rows.scores, rows.seconds, data.truth, data.speakers, trusted)
        shifts = self._shifts(chosen, distance)
        if self._options.calibrate:
            calibration = fit_calibration(*columns, shifts=shifts)
        else:
            calibration = Calibration.identity(len(chosen), len(data.labels))
        whole = data.subset(data.whole)
        model = Model(
            data.labels,
            data.analysis,
            self._options,
            tuple(own.part for own in chosen),
            distance.part,
            calibration,
            gate,
            None,
            *_class_moments(calibration.fuse(rows.scores[data.whole]), whole),
            Provenance(),
            _record(
                self._data.subset(self._data.whole & self._data.known),
                [list(own.sweep) for own in chosen],
                shifts is not None,
            ),
        )
        if self._learns_other:
            held_out, left_out = (
                accumulate_clips(scored, self._scored.clips, gate)
                for scored in zip(
                    *((x.scores, x.unheard) for x in (*chosen, distance)), strict=True
                )
            )
            model = with_other(model, self._scored, held_out, left_out)
        model = with_usual(model, rows.select(data.whole))
        # For the estimate, the calibration too must not have seen the speakers that it scores.
        if self._options.calibrate and self._estimate:
            folds = self._folds[self._is_scored & self._data.known]
            likelihoods = held_out_calibration(*columns, folds, shifts)
        else:
            likelihoods = model.log_likelihoods(rows)
        refused = Decision.make(model.labels).weigh(model, rows).unknown
        equal = np.ones(len(likelihoods))
        trials = Trials(likelihoods, data.truth, data.speakers, rows.seconds, refused, equal)
        return model, trials.select(data.whole)

    def score_tests(self, model: Model, tests: Sequence[Clip]) -> Rows:
        """A row for each test, by one of its models. Parts score the same tests only once."""
        parts = (*model.parts, model.distance)
        if new := [part for part in parts if id(part.parameters) not in self._tested]:
            scored = score_clips(new, tests, self._run)
            self._tested |= {
                id(part.parameters): own for part, own in zip(new, scored, strict=True)
            }
        return accumulate_clips([self._tested[id(p.parameters)] for p in parts], tests, model.gate)

    def selection_overlap(self, spec: Spec) -> float | None:
        """The share of a system's selected features that a rival on its source kept too."""
        rivals = {
            other.options: fitted.part.parameters
            for other, fitted in self._fitted.items()
            if other.frame_options == spec.frame_options
        }
        return spec.system().overlap(self._fitted[spec].part.parameters, rivals)

    def _known_rows(self, scored: Sequence[Array], gate: Gate | None) -> Rows:
        """A row for each scored clip that was not set aside, from all their windows' scores."""
        return accumulate_clips(scored, self._scored.clips, gate).select(self._scored.known)

    def _shifts(self, fitted: Sequence[_Fitted], distance: _Fitted) -> Array | None:
        """The parts' `channel_shifts`, if there are transplants and a part should ignore those."""
        copies = self._transplants
        if not copies.clips or not any(own.part.system.ignores_channel for own in fitted):
            return None
        before = self._known_rows([own.scores for own in (*fitted, distance)], None)
        after = accumulate_clips([x.transplanted for x in (*fitted, distance)], copies.clips, None)
        row_of = {self._known.clips[i].utterance.id: i for i in np.flatnonzero(self._known.whole)}
        originals = [row_of[clip.utterance.id] for clip in copies.clips]
        sites = np.array([copies.labels.index(clip.site) for clip in copies.clips])
        changes = SHORTFALL * (after.scores - before.scores[originals])
        return channel_shifts(changes, copies.truth, sites)

    def _fit(
        self, system: System, source: Source, values: Sequence[float], folded: bool
    ) -> _Fitted:
        everything, labels = self._data, len(self._data.labels)
        used = everything.copies <= system.options.augment
        used |= everything.transplants & system.ignores_channel
        used &= ~everything.excerpts | system.learns_from_excerpts
        used &= everything.known | system.discriminative
        # The clips that each fit is kept from, and then scores: a fold, or else a dialect.
        folds = [self._folds == fold for fold in np.unique(self._folds[self._is_scored]) if folded]
        rounds = np.append(rounds_of(labels), -1)[everything.truth]
        leaves_out = self._learns_other and system.discriminative
        apart = folds + [rounds == i for i in range(rounds.max() + 1) if leaves_out]
        own, identity = everything.subset(used), source.identity
        data = TrainingData(
            [clip.features[identity] for clip in own.clips],
            own.labels,
            own.truth,
            own.speakers,
            np.array([clip.utterance.gender or "" for clip in own.clips]),
            ~np.array([*apart, np.zeros_like(used)])[:, used],
            self._options.seed,
            *self._run,
            own.copy_pairs(),
        )
        shapes = feature_shapes(data.first_window())
        either = self._is_scored | everything.transplants & ~everything.heard
        counts = np.array([len(clip.speech) for clip in everything.clips]) * either
        size = (len(values), labels) if values else (1, 1)  # a distance is one number
        scores, unheard = np.zeros((2, counts.sum(), *size))
        # Each fit's parameters go once it is scored: with many dialects, they are large.
        fits = (Part(system, source, own, shapes) for own in system.fit(data, values))
        for i, mask in enumerate(apart):
            part, tested = next(fits), mask & (either if i < len(folds) else self._is_scored)
            with self._run.workers.progress(f"Held-out {system.name}", None):
                (found,) = score_clips([part], everything.subset(tested).clips, self._run)
            for kept in (scores, unheard) if i < len(folds) else (unheard,):
                kept[np.repeat(tested, counts)] = found
            del part
        (part,) = fits
        moved = np.repeat(everything.transplants, counts)
        return _Fitted(part, scores[~moved], unheard[~moved], scores[moved], values)

    def _choose(self, spec: Spec, distance: _Fitted, gate: Gate) -> _Fitted:
        """The swept value with the lowest held-out Cllr, which is far less noisy than accuracy."""
        if (spec, gate) not in self._chosen:
            data, fitted, sweep = self._known, self._fitted[spec], []
            for value in spec.candidates:
                own = fitted.at(value)
                scores, _, _, seconds = self._known_rows([own.scores, distance.scores], gate)
                scores = in_every_channel(scores, data.truth, self._shifts([own], distance))
                calibration = fit_calibration(scores, seconds, data.truth, data.speakers)
                whole = calibration(scores, seconds)[data.whole], data.truth[data.whole]
                measured = (
                    metrics.plain(m, *whole) for m in (metrics.balanced_accuracy, metrics.cllr)
                )
                sweep.append(SweepPoint(value, *measured))
            best = min(sweep, key=lambda point: point.cllr).value
            index, system = fitted.values.index(best), spec.with_swept(best).system()
            part = replace(
                fitted.part, system=system, parameters=system.chosen(fitted.part.parameters, index)
            )
            self._chosen[spec, gate] = fitted.at(best)._replace(part=part, sweep=sweep)
        return self._chosen[spec, gate]

    def _distance(self, parts: Sequence[Part]) -> tuple[_Fitted, Gate]:
        """The distance on the richest source, with the same copies as its system, and its gate."""
        host = max(parts, key=lambda part: part.shapes.get("profile", []))
        key = (host.source.identity, host.system.options.augment)
        if key not in self._distances:
            fitted = self._fit(distance_for(host.shapes, key[1]), host.source, (), folded=True)
            rows = self._known_rows([fitted.scores] * 2, gate=None)
            gate = fit_gate(rows.distances, rows.window_seconds, self._known.whole)
            self._distances[key] = fitted, gate
        fitted, gate = self._distances[key]
        return fitted._replace(part=replace(fitted.part, source=host.source)), gate


def speaker_folds(data: Dataset, count: int, seed: int) -> Array:
    """A fold for each clip, or -1 if its speaker can never be held out.

    They depend on the audio, and not on what speakers are called.
    """
    dealt = data.whole & ~data.heard
    speakers, free = data.speakers[dealt], data.subset(dealt)
    dialects = [clip.utterance.dialect for clip in free.clips]
    fold_of = np.full(data.speakers.max() + 1, -1)
    fold_of[speakers] = deal_folds([f"{speaker:09}" for speaker in speakers], dialects, count, seed)
    require_spread(free, fold_of[speakers])
    return np.asarray(fold_of[data.speakers])


def require_spread(data: Dataset, folds: Array) -> None:
    """Raise CorpusError unless every dialect lies in two of the `folds` (clips,) or more."""
    for k, label in enumerate(data.labels):
        if len(np.unique(folds[data.truth == k])) < 2:
            raise CorpusError(
                f"All the speakers of {label!r} fall in one fold, so none can be held out. "
                "It needs more speakers, in more folds."
            )


def _class_moments(fused: Array, data: Dataset) -> tuple[Array, Array]:
    """Each label's mean of `fused` (clips, labels), and the covariance around those means."""
    weights = balanced_weights(data.truth, data.speakers)
    members = (data.truth == np.arange(len(data.labels))[:, None]) * weights
    means = members @ fused / members.sum(axis=1, keepdims=True)
    residuals = fused - means[data.truth]
    return means, (residuals.T * weights) @ residuals


def _record(data: Dataset, sweeps: list[list[SweepPoint]], transplanted: bool) -> TrainingRecord:
    dialects, seconds = {}, np.array([clip.speech_seconds for clip in data.clips])
    for k, label in enumerate(data.labels):
        own = data.truth == k
        speakers = len(np.unique(data.speakers[own]))
        dialects[label] = DialectCount(
            int(own.sum()), speakers, round(float(seconds[own].sum()), 2)
        )
    unreadable = sum(row.unreadable for row in data.skipped)
    nameless = sum(not clip.utterance.speaker for clip in data.clips)
    left_out = LeftOut.total(clip.left_out for clip in data.clips)
    return TrainingRecord(
        dialects,
        len(data.skipped),
        unreadable,
        nameless,
        sweeps,
        left_out=left_out,
        transplanted=transplanted,
    )
