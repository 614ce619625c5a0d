"""Training several systems, and their fusion, for the same test speakers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isogloss.clips.clip import Clip
from isogloss.clips.clip_set import ClipSet, Skipped
from isogloss.clips.copies import landmarks
from isogloss.core.arrays import Array
from isogloss.core.errors import CorpusError
from isogloss.core.options import CompareOptions, TrainOptions
from isogloss.corpus import Corpus
from isogloss.corpus.corpus import given_folds, speaker_of
from isogloss.evaluation.comparison import FUSION, Comparison
from isogloss.evaluation.testset import cut_into_pieces, extract_tests, make_trials
from isogloss.frontends.sources import Sources
from isogloss.model.provenance import Provenance
from isogloss.runtime.account import read_secret
from isogloss.stats import metrics
from isogloss.stats.trials import Estimate, Trials
from isogloss.training.dataset import Dataset, build_dataset
from isogloss.training.heldout import HeldOut, require_spread, speaker_folds
from isogloss.training.recipe import Recipe

_CURVE_POINTS = 5
_NO_SECRET = b""  # for hashes that are never saved


class _Split(NamedTuple):
    training: Dataset
    tests: list[Clip]


class Contest:
    """Scores rival systems on the same splits, each trained and calibrated as `train` would."""

    def __init__(
        self, plan: Recipe, settings: CompareOptions, clips: ClipSet, labels: tuple[str, ...]
    ) -> None:
        self._plan, self._settings, self._clips, self._labels = plan, settings, clips, labels
        shared = {key: getattr(settings, key) for key in TrainOptions.describe()}
        self._training = replace(TrainOptions(**shared), audit=False, other=False)
        self._entries = {choice.title: choice.parts for choice in plan.choices}
        if len(self._entries) > 1 and not plan.has_grid and not settings.raw_eer:
            self._entries[FUSION] = tuple(plan.specs)

    def on_folds(self, learning_curve: bool) -> Comparison:
        """Test on each speaker-disjoint fold of the corpus in turn."""
        data = build_dataset(self._clips, self._labels, self._plan.specs, self._training, 3)
        if data.heard_speakers:
            raise CorpusError(
                f"The encoder was fine-tuned on {len(data.heard_speakers)} of these speakers, so "
                "they cannot test it. Give other speakers with --test."
            )
        splits = list(self._folds(data))
        found = self._compare(f"{len(splits)} speaker-disjoint folds", splits, learning_curve)
        return replace(found, skipped=data.skipped)

    def on_test(self, test: Corpus, learning_curve: bool) -> Comparison:
        """Test on another corpus, whose labels are spelt as training's."""
        run, settings = self._clips.run, self._settings
        outside = set(test.labels) - set(self._labels)
        wanted = [u for u in test if u.dialect not in outside]
        tests = ClipSet.open(wanted, self._plan.sources, run).without_repeats()
        tests.skipped.extend(
            Skipped(u, "its dialect is not in training") for u in test if u.dialect in outside
        )
        notes = []
        if self._clips.clips:  # before the long work
            opened = Provenance().plus(self._clips.clips, None, _NO_SECRET)
            notes = opened.refuse_overlap(tests.clips, settings.speakers_differ, _NO_SECRET)
        data = build_dataset(self._clips, self._labels, self._plan.specs, self._training, 2)
        trained = data.finetuned_on or Provenance()
        if data.finetuned_on:
            notes += trained.refuse_overlap(tests.clips, settings.speakers_differ, read_secret())
        trained = trained.plus(data.recordings, landmarks(data.recordings, run), _NO_SECRET)
        sources = Sources.of(data.sources.values())
        tests, _ = extract_tests(tests, settings.cut, sources, data.analysis, trained)
        found = self._compare("the test corpus", [_Split(data, tests.clips)], learning_curve)
        return replace(found, skipped=(*data.skipped, *tests.skipped), notes=tuple(notes))

    def _compare(self, protocol: str, splits: Sequence[_Split], learning_curve: bool) -> Comparison:
        trials, raw_scores, overlaps = self._score(splits, "Folds")
        raw_eers = {
            title: float(metrics.raw_eer(raw_scores[title], own.truth, own.weights[None])[0])
            for title, own in trials.items()
            if self._settings.raw_eer
        }
        return Comparison(
            protocol,
            self._labels,
            tuple(clip.utterance for split in splits for clip in split.tests),
            trials,
            self._plan.choices,
            raw_eers=raw_eers,
            overlaps=overlaps,
            learning_curve=self._learning_curve(splits, trials) if learning_curve else {},
            cut=self._settings.cut,
        )

    def _score(
        self, splits: Sequence[_Split], stage: str
    ) -> tuple[dict[str, Trials], dict[str, Array], dict[str, float]]:
        """By each entry's title: its trials, its raw scores, and any overlap of selections."""
        run, scored, overlaps = self._clips.run, defaultdict(list), defaultdict(list)
        with run.workers.progress(stage, len(splits)) as advance:
            for data, tests in splits:
                held_out = HeldOut(data, self._plan.specs, self._training, run, estimate=False)
                for title, specs in self._entries.items():
                    model, _ = held_out.model(specs)
                    rows = held_out.score_tests(model, tests)
                    likelihoods, raw = model.log_likelihoods(rows), rows.scores.mean(axis=1)
                    scored[title].append((raw, likelihoods, rows.seconds, model.refused(rows)))
                    if (share := held_out.selection_overlap(specs[0])) is not None:
                        overlaps[title].append(share)
                advance(1)
        utterances = [clip.utterance for split in splits for clip in split.tests]
        trials, raw_scores = {}, {}
        for title, pieces in scored.items():
            raw_scores[title], likelihoods, seconds, refused = map(
                np.concatenate, zip(*pieces, strict=True)
            )
            trials[title] = make_trials(
                utterances, self._labels, likelihoods, seconds, refused, self._settings.per_speaker
            )
        return trials, raw_scores, {title: float(np.mean(own)) for title, own in overlaps.items()}

    def _learning_curve(
        self, splits: Sequence[_Split], whole: dict[str, Trials]
    ) -> dict[str, dict[int, Estimate]]:
        """Balanced accuracy with fewer speakers: down to two, by even ratios."""
        places = [_speaker_places(split.training, self._settings.seed) for split in splits]
        most = int(max(own.max() for own in places)) + 1
        points = {most: whole}
        for size in set(np.geomspace(2, most, _CURVE_POINTS).round().astype(int).tolist()) - set(
            points
        ):
            fewer = [
                _Split(data.subset(own < size), tests)
                for (data, tests), own in zip(splits, places, strict=True)
            ]
            with suppress(CorpusError):  # too little speech for some system
                points[size] = self._score(fewer, f"With {size} speakers")[0]
        return {
            title: {n: points[n][title].estimate(metrics.balanced_accuracy) for n in sorted(points)}
            for title in whole
        }

    def _folds(self, data: Dataset) -> Iterator[_Split]:
        given, settings = given_folds([clip.utterance for clip in data.clips]), self._settings
        folds = np.array(given or speaker_folds(data, settings.folds, settings.seed))
        require_spread(data, folds)
        fold_of = {_unit(clip): fold for clip, fold in zip(data.clips, folds, strict=True)}
        tests = replace(self._clips, clips=data.recordings)
        if settings.cut:
            sources = Sources.of(data.sources.values())
            tests = cut_into_pieces(tests, settings.cut, sources, data.analysis)
        for fold in np.unique(folds):
            own = [clip for clip in tests.clips if fold_of[_unit(clip)] == fold]
            yield _Split(data.subset(folds != fold), own)


def _unit(clip: Clip) -> tuple[str, str | None]:
    """What lies in one fold. The corpus's own folds may split an inferred voice."""
    return speaker_of(clip.utterance), clip.utterance.fold


def _speaker_places(data: Dataset, seed: int) -> Array:
    """For each clip, its speaker's place in a random order of their dialect's speakers."""
    pairs = list(zip(data.truth.tolist(), data.speakers.tolist(), strict=True))
    distinct, taken, place = list(dict.fromkeys(pairs)), Counter[int](), {}
    for i in np.random.default_rng(seed).permutation(len(distinct)):
        place[distinct[i]] = taken[distinct[i][0]]
        taken[distinct[i][0]] += 1
    return np.array([place[pair] for pair in pairs])
