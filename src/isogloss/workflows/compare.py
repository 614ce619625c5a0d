"""Scoring several systems, and their fusion, on the same held-out speakers."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import combinations
from typing import Any

import numpy as np

from isogloss.core.arrays import Array
from isogloss.core.labels import label_key
from isogloss.core.options import CompareOptions, TrainOptions
from isogloss.core.scores import Scores
from isogloss.corpus import Corpus
from isogloss.corpus.corpus import given_folds
from isogloss.frontends.extraction import Clip, Extracted
from isogloss.frontends.given import Needs
from isogloss.runtime.cache import Cache
from isogloss.runtime.workers import Workers
from isogloss.stats import metrics
from isogloss.systems.spec import Choice
from isogloss.workflows.arguments import CorpusLike, as_corpus, running, take_workers
from isogloss.workflows.evaluate import require_common_labels
from isogloss.workflows.figures import Estimate, Figures, measure, summarise
from isogloss.workflows.heldout import HeldOut, require_spread, speaker_folds
from isogloss.workflows.material import Material, Skipped, gather, report, usable_clips
from isogloss.workflows.provenance import Provenance
from isogloss.workflows.recipe import make_recipe
from isogloss.workflows.testset import extract_tests, make_trials

FUSION = "fusion"


@dataclass(frozen=True)
class Difference:
    """The first system's balanced accuracy less the second's, resampling the same speakers."""

    first: str
    second: str
    balanced_accuracy: Estimate
    exceeds_noise: bool  # whether the interval leaves out zero


@dataclass(frozen=True)
class Comparison:
    protocol: str
    figures: dict[str, Figures]  # by each system's title
    differences: list[Difference]
    choices: tuple[Choice, ...]
    scores: dict[str, Scores]
    skipped: tuple[Skipped, ...]
    raw_eers: dict[str, float]  # by title, with `raw_eer`
    # By the title of a system that selects n-grams by frequency: the share that salience keeps too.
    overlaps: dict[str, float]

    def to_dict(self) -> dict[str, Any]:
        extras = {"raw_eer": self.raw_eers, "selection_overlap": self.overlaps}
        return {
            "protocol": self.protocol,
            "systems": [
                {"system": title, **figures.to_dict()}
                | {key: values[title] for key, values in extras.items() if title in values}
                for title, figures in self.figures.items()
            ],
            "differences": [asdict(difference) for difference in self.differences],
            "skipped": [row.to_dict() for row in self.skipped],
        }


def compare(
    corpus: CorpusLike,
    systems: str | Iterable[str] | None = None,
    *,
    test: CorpusLike | None = None,
    recipe: str | os.PathLike[str] | None = None,
    **options: Any,
) -> Comparison:
    """Each fold's model is trained, tuned and calibrated as `train` would, without that fold.

    `options` are `tokens`, as for `train`, and the fields of `CompareOptions` and of `Workers`.
    """
    workers = take_workers(options)
    corpus = as_corpus(corpus)
    plan = make_recipe(corpus, systems, recipe, options, CompareOptions)
    settings = CompareOptions.parse(plan.options)
    training = TrainOptions(**{key: getattr(settings, key) for key in TrainOptions.describe()})
    entries = {choice.title: choice.parts for choice in plan.choices}
    specs = [spec for parts in entries.values() for spec in parts]
    if len(entries) > 1 and not plan.has_grid and not settings.raw_eer:
        entries[FUSION] = tuple(specs)
    needs = Needs.of(spec.front_end() for spec in specs)
    skipped: list[Skipped] = []

    with running(workers) as (cache, workers):
        if test is None:
            given_folds(list(corpus))
            material = gather(corpus, specs, training, 3, cache, workers)
            splits = list(_folds(material, settings, cache, workers))
            protocol = f"{len(splits)} speaker-disjoint folds"
        else:
            clips, skipped = _test_clips(corpus, as_corpus(test), needs, settings, workers)
            material = gather(corpus, specs, training, 2, cache, workers)
            tests, lost = _extract(material, clips, settings, cache, workers)
            report(tests, skipped + lost, len(clips) + len(skipped))
            protocol, splits, skipped = "the test corpus", [(material, tests)], skipped + lost
        judged: dict[str, list[tuple[Array, ...]]] = {title: [] for title in entries}
        overlaps = defaultdict(list)
        with workers.progress("Folds", len(splits)) as advance:
            for rows, tests in splits:
                fitted = HeldOut(rows, specs, training, cache, workers, estimate=False)
                for title, parts in entries.items():
                    model, _ = fitted.model(parts)
                    evidence = model.listener(workers.device).weigh(tests, cache, workers)
                    judged[title].append((*model.judge(evidence), evidence.scores.mean(axis=1)))
                    if (share := fitted.selection_overlap(parts[0])) is not None:
                        overlaps[title].append(share)
                advance(1)

        tests = [test for _, held in splits for test in held]
        trials, raw_eers = {}, {}
        for title, pieces in judged.items():
            likelihoods, refused, raw = map(np.concatenate, zip(*pieces, strict=True))
            trials[title] = make_trials(
                tests, material.labels, likelihoods, refused, settings.per_speaker
            )
            if settings.raw_eer:
                own = trials[title]
                raw_eers[title] = float(metrics.raw_eer(raw, own.truth, own.weights[None])[0])
        ids = tuple(test.clip.utterance.id for test in tests)
        return Comparison(
            protocol,
            {title: measure(own, material.labels) for title, own in trials.items()},
            _differences(
                {t: own.replicates(metrics.balanced_accuracy) for t, own in trials.items()}
            ),
            plan.choices,
            {title: Scores(ids, material.labels, own.likelihoods) for title, own in trials.items()},
            (*material.skipped, *skipped),
            raw_eers,
            {title: float(np.mean(shares)) for title, shares in overlaps.items()},
        )


def _folds(
    material: Material, settings: CompareOptions, cache: Cache, workers: Workers
) -> Iterator[tuple[Material, list[Extracted]]]:
    given = given_folds([row.utterance for row in material.rows])
    folds = np.array(given or speaker_folds(material, settings.folds, settings.seed))
    require_spread(material, folds)
    for fold in np.unique(folds):
        tests = [row.extracted for row in material.subset(material.whole & (folds == fold)).rows]
        if settings.cut:
            tests, _ = _extract(material, [test.clip for test in tests], settings, cache, workers)
        yield material.subset(folds != fold), tests


def _test_clips(
    corpus: Corpus, test: Corpus, needs: Needs, settings: CompareOptions, workers: Workers
) -> tuple[list[Clip], list[Skipped]]:
    keys = require_common_labels(test.labels, corpus.labels)
    outside = {label for label in test.labels if label_key(label) not in keys}
    clips, skipped = usable_clips([u for u in test if u.dialect not in outside], workers, needs)
    skipped += [Skipped(u, "its dialect is not in training") for u in test if u.dialect in outside]
    if trained := usable_clips(list(corpus), workers, needs)[0]:
        Provenance.of(trained).refuse_overlap(clips, settings.speakers_differ)
    return clips, skipped


def _extract(
    material: Material,
    clips: Sequence[Clip],
    settings: CompareOptions,
    cache: Cache,
    workers: Workers,
) -> tuple[list[Extracted], list[Skipped]]:
    front_ends = list(material.front_ends.values())
    return extract_tests(clips, settings.cut, front_ends, material.analysis, cache, workers)


def _differences(replicates: dict[str, Array]) -> list[Difference]:
    """Every pair, the better one first."""
    ranked = sorted(replicates, key=lambda title: -replicates[title][0])
    differences = []
    for first, second in combinations(ranked, 2):
        gap = summarise(replicates[first] - replicates[second])
        differences.append(Difference(first, second, gap, (gap.low or 0) > 0))
    return differences
