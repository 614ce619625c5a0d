"""Scoring several systems, and their fusion, on the same held-out speakers."""

import logging
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations
from typing import Any

import numpy as np

from isogloss.core.arrays import Array
from isogloss.core.errors import CorpusError, OptionError
from isogloss.core.labels import label_key
from isogloss.core.options import CompareOptions, TrainOptions
from isogloss.core.scores import Scores
from isogloss.core.utterance import Utterance
from isogloss.corpus import Corpus
from isogloss.corpus.corpus import given_folds, speaker_of
from isogloss.frontends.extraction import Clip, Extracted
from isogloss.frontends.given import Needs
from isogloss.runtime.cache import Cache
from isogloss.runtime.workers import Workers
from isogloss.stats import metrics
from isogloss.systems.spec import Choice, Spec
from isogloss.workflows.arguments import CorpusLike, as_corpus, running, several, take_workers
from isogloss.workflows.copies import landmarks
from isogloss.workflows.evaluate import require_common_labels
from isogloss.workflows.figures import Estimate, Figures, Trials, measure, summarise
from isogloss.workflows.heldout import HeldOut, require_spread, speaker_folds
from isogloss.workflows.material import Material, Skipped, gather, report, usable_clips
from isogloss.workflows.outside import FUSION, with_outside_scores
from isogloss.workflows.provenance import Provenance
from isogloss.workflows.recipe import Recipe, make_recipe
from isogloss.workflows.score_files import ScoresLike, as_scores, refuse_score_scale
from isogloss.workflows.testset import cut_into_pieces, extract_tests, make_trials, with_usable_cut

log = logging.getLogger("isogloss")

_NO_SECRET = b""  # for hashes that are never saved
_Split = tuple[Material, list[Extracted]]  # what to train on, and what to test


@dataclass(frozen=True)
class Difference:
    """The first system's balanced accuracy less the second's, resampling the same speakers."""

    first: str
    second: str
    balanced_accuracy: Estimate
    exceeds_noise: bool  # whether the interval leaves out zero


@dataclass(frozen=True)
class Comparison:
    """The dictionaries are by each system's title."""

    protocol: str
    labels: tuple[str, ...]
    utterances: tuple[Utterance, ...]  # that were tested
    trials: dict[str, Trials]
    choices: tuple[Choice, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    raw_eers: dict[str, float] = field(default_factory=dict)  # with `raw_eer`
    # For a system that selects n-grams by frequency: the share that salience keeps too.
    overlaps: dict[str, float] = field(default_factory=dict)
    # Balanced accuracy, by the most training speakers that a dialect had.
    learning_curve: dict[str, dict[int, Estimate]] = field(default_factory=dict)
    cut: float | None = None  # seconds, if the trials are pieces of recordings
    notes: tuple[str, ...] = ()  # what could not be checked, and how files of scores were read
    figures: dict[str, Figures] = field(default_factory=dict)
    differences: list[Difference] = field(default_factory=list)

    @property
    def scores(self) -> dict[str, Scores]:
        ids = tuple(utterance.id for utterance in self.utterances)
        return {title: Scores(ids, self.labels, x.likelihoods) for title, x in self.trials.items()}

    def to_dict(self) -> dict[str, Any]:
        curves = {
            title: [{"speakers": size, **asdict(estimate)} for size, estimate in points.items()]
            for title, points in self.learning_curve.items()
        }
        extras: dict[str, Mapping[str, Any]] = {
            "raw_eer": self.raw_eers,
            "selection_overlap": self.overlaps,
            "learning_curve": curves,
        }
        return {
            "protocol": self.protocol,
            "systems": [
                {"system": title, **figures.to_dict()}
                | {key: values[title] for key, values in extras.items() if title in values}
                for title, figures in self.figures.items()
            ],
            "differences": [asdict(difference) for difference in self.differences],
            "skipped": [row.to_dict() for row in self.skipped],
            "notes": list(self.notes),
        }


def compare(
    corpus: CorpusLike,
    systems: str | Iterable[str] | None = None,
    *,
    test: CorpusLike | None = None,
    recipe: str | os.PathLike[str] | None = None,
    scores: str
    | os.PathLike[str]
    | Iterable[str | os.PathLike[str]]
    | Mapping[str, ScoresLike] = (),
    learning_curve: bool = False,
    **options: Any,
) -> Comparison:
    """Each fold's model is trained, tuned and calibrated as `train` would, without that fold.

    `scores` are other systems' files for the tested recordings; alone, nothing is trained.
    `options` are `tokens`, as for `train`, and the fields of `CompareOptions` and of `Workers`.
    """
    workers = take_workers(options)
    corpus, test = as_corpus(corpus), None if test is None else as_corpus(test)
    named = scores if isinstance(scores, Mapping) else {os.fspath(x): x for x in several(scores)}
    plan = make_recipe(corpus, systems, recipe, options, CompareOptions)
    settings = CompareOptions.parse(plan.options)
    if not named:
        refuse_score_scale(settings)
    files, notes = {}, []
    for title, source in named.items():
        files[title], reading = as_scores(source, corpus.labels, settings.score_scale)
        notes += reading
    test = test and _spelt_as(corpus.labels, test)
    if files and not (systems or recipe or options.get("tokens")):
        if settings.cut:
            raise OptionError("Scores from a file cannot be cut into pieces.")
        require_common_labels((test or corpus).labels, corpus.labels)
        tested = tuple(u for u in test or corpus if u.dialect in corpus.labels)
        found = Comparison("", corpus.labels, tested, {})
    else:
        front_ends = [spec.front_end() for choice in plan.choices for spec in choice.parts]
        settings = with_usable_cut(settings, front_ends)
        with running(workers, len(corpus), front_ends) as (cache, workers):
            found = _Contest(plan, settings, cache, workers).run(corpus, test, learning_curve)
    if files:
        utterances, trials, skipped = with_outside_scores(
            found.utterances, found.labels, found.trials, files, settings
        )
        calibrated = "score files calibrated and fused across folds of the tested speakers"
        protocol = ", with ".join(filter(None, [found.protocol, calibrated]))
        found = replace(
            found,
            protocol=protocol,
            utterances=utterances,
            trials=trials,
            skipped=(*found.skipped, *skipped),
        )
    notes += found.notes
    for note in notes:
        log.warning(note)
    return replace(
        found,
        notes=tuple(notes),
        figures={title: measure(own, found.labels) for title, own in found.trials.items()},
        differences=_differences(found.trials),
    )


def _spelt_as(labels: Sequence[str], corpus: Corpus) -> Corpus:
    """The corpus, with each label that differs from one of these only in case or spacing as it."""
    spelling = {label_key(label): label for label in labels}
    return Corpus(
        u._replace(dialect=spelling.get(label_key(u.dialect or ""), u.dialect)) for u in corpus
    )


class _Contest:
    def __init__(
        self, plan: Recipe, settings: CompareOptions, cache: Cache, workers: Workers
    ) -> None:
        self._plan, self._settings, self._cache, self._workers = plan, settings, cache, workers
        self._training = TrainOptions(
            **{key: getattr(settings, key) for key in TrainOptions.describe()}
        )
        self._entries: dict[str, tuple[Spec, ...]] = {c.title: c.parts for c in plan.choices}
        self._specs = [spec for parts in self._entries.values() for spec in parts]
        if len(self._entries) > 1 and not plan.has_grid and not settings.raw_eer:
            self._entries[FUSION] = tuple(self._specs)

    def run(self, corpus: Corpus, test: Corpus | None, learning_curve: bool) -> Comparison:
        settings, skipped, notes = self._settings, list[Skipped](), list[str]()
        if test is None:
            given_folds(list(corpus))
            material = self._gather(corpus, 3)
            splits = list(self._folds(material))
            protocol = f"{len(splits)} speaker-disjoint folds"
        else:
            clips, skipped, notes = self._test_clips(corpus, test)
            material = self._gather(corpus, 2)
            tests, lost = self._extract_tests(material, clips)
            report(tests, skipped + lost, len(clips) + len(skipped))
            protocol, splits, skipped = "the test corpus", [(material, tests)], skipped + lost
        trials, raw, overlaps = self._judge(splits, "Folds")
        return Comparison(
            protocol,
            material.labels,
            tuple(test.clip.utterance for _, tests in splits for test in tests),
            trials,
            self._plan.choices,
            (*material.skipped, *skipped),
            {
                title: float(metrics.raw_eer(raw[title], own.truth, own.weights[None])[0])
                for title, own in trials.items()
                if settings.raw_eer
            },
            overlaps,
            self._learning_curve(splits, trials) if learning_curve else {},
            settings.cut,
            tuple(notes),
        )

    def _gather(self, corpus: Corpus, least_speakers: int) -> Material:
        return gather(
            corpus, self._specs, self._training, least_speakers, self._cache, self._workers
        )

    def _judge(
        self, splits: Sequence[_Split], stage: str
    ) -> tuple[dict[str, Trials], dict[str, Array], dict[str, float]]:
        """Each entry's trials, its raw scores, and any overlap of selections."""
        cache, workers = self._cache, self._workers
        judged, overlaps = defaultdict(list), defaultdict(list)
        with workers.progress(stage, len(splits)) as advance:
            for rows, tests in splits:
                fitted = HeldOut(rows, self._specs, self._training, cache, workers, estimate=False)
                for title, parts in self._entries.items():
                    model, _ = fitted.model(parts)
                    evidence = fitted.weigh(model, tests)
                    judged[title].append((*model.judge(evidence), evidence.scores.mean(axis=1)))
                    if (share := fitted.selection_overlap(parts[0])) is not None:
                        overlaps[title].append(share)
                advance(1)
        tests = [test for _, own in splits for test in own]
        utterances, seconds = [t.clip.utterance for t in tests], [t.speech_seconds for t in tests]
        trials, raw = {}, {}
        for title, pieces in judged.items():
            likelihoods, refused, raw[title] = map(np.concatenate, zip(*pieces, strict=True))
            trials[title] = make_trials(
                utterances, seconds, model.labels, likelihoods, refused, self._settings.per_speaker
            )
        return trials, raw, {title: float(np.mean(shares)) for title, shares in overlaps.items()}

    def _learning_curve(
        self, splits: Sequence[_Split], whole: dict[str, Trials]
    ) -> dict[str, dict[int, Estimate]]:
        """Each size has about a third of the next one's speakers."""
        places = [_speaker_places(rows, self._settings.seed) for rows, _ in splits]
        size = int(max(own.max() for own in places)) + 1
        points = {size: whole}
        while size > 2:
            size = max(2, size // 3 + (size % 3 > 1))
            fewer = [
                (rows.subset(own < size), tests)
                for (rows, tests), own in zip(splits, places, strict=True)
            ]
            with suppress(CorpusError):  # too little speech for some system
                points[size] = self._judge(fewer, f"With {size} speakers")[0]
        return {
            title: {n: points[n][title].estimate(metrics.balanced_accuracy) for n in sorted(points)}
            for title in whole
        }

    def _folds(self, material: Material) -> Iterator[_Split]:
        given, settings = given_folds([row.utterance for row in material.rows]), self._settings
        folds = np.array(given or speaker_folds(material, settings.folds, settings.seed))
        require_spread(material, folds)
        tests = [row.extracted for row in material.subset(material.whole).rows]
        fold_of = dict(zip(map(_origin, tests), folds[material.whole], strict=True))
        if settings.cut:
            front_ends = list(material.front_ends.values())
            tests = cut_into_pieces(
                tests, settings.cut, front_ends, material.analysis, self._cache, self._workers
            )
        for fold in np.unique(folds):
            yield material.subset(folds != fold), [t for t in tests if fold_of[_origin(t)] == fold]

    def _test_clips(
        self, corpus: Corpus, test: Corpus
    ) -> tuple[list[Clip], list[Skipped], list[str]]:
        needs = Needs.of(spec.front_end() for spec in self._specs)
        keys = require_common_labels(test.labels, corpus.labels)
        outside = {label for label in test.labels if label_key(label) not in keys}
        clips, skipped = usable_clips(
            [u for u in test if u.dialect not in outside], self._workers, needs
        )
        skipped += [
            Skipped(u, "its dialect is not in training") for u in test if u.dialect in outside
        ]
        notes = []
        if trained := usable_clips(list(corpus), self._workers, needs)[0]:
            training = Provenance().plus(trained, None, _NO_SECRET)
            notes = training.refuse_overlap(clips, self._settings.speakers_differ, _NO_SECRET)
        return clips, skipped, notes

    def _extract_tests(
        self, material: Material, clips: Sequence[Clip]
    ) -> tuple[list[Extracted], list[Skipped]]:
        cache, workers, front_ends = self._cache, self._workers, list(material.front_ends.values())
        trained = [row.extracted for row in material.subset(material.whole).rows]
        training = Provenance().plus(
            [x.clip for x in trained], landmarks(trained, cache, workers), _NO_SECRET
        )
        return extract_tests(
            clips, self._settings.cut, front_ends, material.analysis, training, cache, workers
        )[:2]


def _origin(test: Extracted) -> str:
    """All of a speaker's recordings, and their pieces, are in one fold."""
    return speaker_of(test.clip.utterance)


def _speaker_places(material: Material, seed: int) -> Array:
    """For each row, its speaker's place in a random order of their dialect's speakers."""
    pairs = list(zip(material.truth.tolist(), material.speakers.tolist(), strict=True))
    distinct, taken, place = list(dict.fromkeys(pairs)), Counter[int](), {}
    for i in np.random.default_rng(seed).permutation(len(distinct)):
        place[distinct[i]] = taken[distinct[i][0]]
        taken[distinct[i][0]] += 1
    return np.array([place[pair] for pair in pairs])


def _differences(trials: dict[str, Trials]) -> list[Difference]:
    """Every pair, the better one first."""
    replicates = {t: own.replicates(metrics.balanced_accuracy) for t, own in trials.items()}
    ranked = sorted(replicates, key=lambda title: -replicates[title].value)
    differences = []
    for first, second in combinations(ranked, 2):
        gap = summarise(replicates[first].less(replicates[second]))
        differences.append(Difference(first, second, gap, (gap.low or 0) > 0))
    return differences
