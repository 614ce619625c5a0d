"""Testing a model on speakers that it has not heard."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import compress
from typing import Any

import numpy as np

from isogloss.core.errors import CorpusError, OptionError
from isogloss.core.labels import label_key
from isogloss.core.options import TestOptions
from isogloss.core.scores import Scores
from isogloss.core.utterance import Utterance
from isogloss.runtime.account import read_secret
from isogloss.workflows.arguments import CorpusLike, as_corpus, running, take_workers
from isogloss.workflows.decision import Decision
from isogloss.workflows.figures import Figures, Trials, measure
from isogloss.workflows.material import NO_LABELS, Skipped, report, usable_clips
from isogloss.workflows.model import Model
from isogloss.workflows.record import Check
from isogloss.workflows.score_files import ScoresLike, as_scores, refuse_score_scale, scored_rows
from isogloss.workflows.testset import extract_tests, make_trials, with_usable_cut

log = logging.getLogger("isogloss")


@dataclass(frozen=True)
class Outsiders:
    """Recordings of a dialect that was not among the candidates."""

    recordings: int
    refused: float  # the share called unknown


@dataclass(frozen=True)
class Evaluation:
    """Each metric's value is also an attribute: `balanced_accuracy`, `cllr` and so on."""

    figures: Figures
    outsiders: dict[str, Outsiders]
    skipped: tuple[Skipped, ...]
    scores: Scores  # of every scored recording
    trials: Trials  # those of the candidates' dialects, with the truth
    utterances: tuple[Utterance, ...]  # of the trials
    channel: Check | None  # what training found in its own corpus
    cut: float | None  # seconds, if the trials are pieces of recordings
    notes: tuple[str, ...]  # what could not be checked, and how a file of scores was read

    def __getattr__(self, name: str) -> float | None:
        if "figures" not in vars(self) or name not in self.figures.metrics:
            raise AttributeError(name)
        return self.figures.metrics[name].value

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.figures.to_dict(),
            "outsiders": {label: asdict(each) for label, each in self.outsiders.items()},
            "skipped": [row.to_dict() for row in self.skipped],
            "notes": list(self.notes),
        }


def evaluate(
    model: Model | ScoresLike,
    corpus: CorpusLike,
    *,
    only: Iterable[str] | None = None,
    **options: Any,
) -> Evaluation:
    """Refuses a corpus that shares speakers or recordings with the model's training.

    Instead of a model, it takes another system's scores or their file, and uses them as they are.
    `options` are the fields of `TestOptions` and of `Workers`.
    """
    workers = take_workers(options)
    settings, corpus = TestOptions.parse(options), as_corpus(corpus)
    if not corpus.labels:
        raise CorpusError(NO_LABELS)
    if isinstance(model, Model):
        refuse_score_scale(settings)
    else:
        model, notes = as_scores(model, corpus.labels, settings.score_scale)
    decision = Decision.make(model.labels, only)
    keys = require_common_labels(corpus.labels, decision.labels)
    if isinstance(model, Scores):
        if settings.cut:
            raise OptionError("Scores from a file cannot be cut into pieces.")
        utterances, skipped = scored_rows([u for u in corpus if u.dialect], {"the file": model})
        likelihoods = model.aligned([u.id for u in utterances], model.labels)
        seconds, refused = np.zeros(len(utterances)), np.zeros(len(utterances), bool)
    else:
        settings = with_usable_cut(settings, model.front_ends)
        with running(workers, len(corpus), model.front_ends) as (cache, workers):
            clips, skipped = usable_clips(list(corpus), workers, model.needs)
            notes = model.provenance.refuse_overlap(clips, settings.speakers_differ, read_secret())
            listener = model.listener(workers.device)
            tests, lost, unchecked = extract_tests(
                clips,
                settings.cut,
                listener.front_ends,
                model.analysis,
                model.provenance,
                cache,
                workers,
            )
            skipped, notes = skipped + lost, notes + unchecked
            report(tests, skipped, len(corpus))
            evidence = listener.weigh(tests, cache, workers)
        utterances, seconds = [test.clip.utterance for test in tests], evidence.seconds
        likelihoods, refused = model.judge(evidence)

    for note in notes:
        log.warning(note)
    likelihoods = likelihoods[:, decision.columns]
    dialects = np.array([utterance.dialect for utterance in utterances])
    inside = np.array([label_key(dialect) in keys for dialect in dialects])
    require_common_labels(np.unique(dialects).tolist(), decision.labels)
    known = tuple(compress(utterances, inside))
    trials = make_trials(
        known,
        seconds[inside].tolist(),
        decision.labels,
        likelihoods[inside],
        refused[inside],
        settings.per_speaker,
    )
    outsiders = {
        str(label): Outsiders(
            int((dialects == label).sum()), float(refused[dialects == label].mean())
        )
        for label in np.unique(dialects[~inside])
    }
    scores = Scores(tuple(utterance.id for utterance in utterances), decision.labels, likelihoods)
    channel = model.record.channel if isinstance(model, Model) else None
    figures = measure(trials, decision.labels)
    return Evaluation(
        figures,
        outsiders,
        tuple(skipped),
        scores,
        trials,
        known,
        channel,
        settings.cut,
        tuple(notes),
    )


def require_common_labels(tested: Iterable[str], candidates: Iterable[str]) -> set[str]:
    """The candidates' keys, once some recording is known to be of one."""
    keys = {label_key(label) for label in candidates}
    if not tested:
        raise CorpusError(NO_LABELS)
    if keys.isdisjoint(map(label_key, tested)):
        raise CorpusError(
            f"None of the test's dialects ({', '.join(tested)[:300]}) is one of the model's "
            f"({', '.join(candidates)})."
        )
    return keys
