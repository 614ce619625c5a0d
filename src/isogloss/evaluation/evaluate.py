"""Testing a model on speakers that it has not heard."""

import logging
import os
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from itertools import compress
from typing import Any, Unpack

import numpy as np
from scipy.special import logsumexp, softmax

import isogloss
from isogloss.clips.clip_set import Skipped, open_clips
from isogloss.core.check import Check
from isogloss.core.errors import CorpusError, OptionError
from isogloss.core.keywords import TestKeywords
from isogloss.core.labels import label_key
from isogloss.core.options import TestOptions
from isogloss.core.scores import Scores
from isogloss.core.utterance import Utterance
from isogloss.corpus import CorpusLike, as_corpus
from isogloss.corpus.corpus import NO_LABELS, speaker_basis
from isogloss.corpus.turns import choose_voices, split_voice_options
from isogloss.evaluation.breakdown import Group, break_down, column_names, groups_as_dict
from isogloss.evaluation.costs import CostsLike, as_costs
from isogloss.evaluation.replay import Replay
from isogloss.evaluation.routing import Callers, Routing
from isogloss.evaluation.score_files import ScoresLike, as_scores, refuse_score_scale, scored_rows
from isogloss.evaluation.testset import (
    extract_tests,
    make_trials,
    require_common_labels,
    usable_cut,
)
from isogloss.inference.conditions import outside_conditions
from isogloss.inference.decision import Decision
from isogloss.model.model import Model
from isogloss.runtime.account import read_secret
from isogloss.runtime.workers import Workers
from isogloss.stats import metrics
from isogloss.stats.trials import Estimate, Performance, Trials, measure

log = logging.getLogger("isogloss")

_CONFIDENT = 0.9
_OVERWHELMING = 50.0  # as evidence for `other`: speech unlike training's gets no dialect


@dataclass(frozen=True)
class Outsiders:
    """Recordings of a dialect that was not among the candidates."""

    recordings: int
    refused: float  # the share called unknown
    confident: float  # the share given a candidate at over 0.9, counting `other`


@dataclass(frozen=True, repr=False)
class Evaluation:
    """How a model did on a test.

    Each metric's value is an attribute too: `balanced_accuracy`, `accuracy`, `macro_f1`, `eer`,
    `cavg`, `cllr` and `ece`. Rates are shares from 0 to 1.

    Attributes:
        figures: The metrics with their intervals, the recalls and the confusion matrix.
        open_set_cavg: The LRE07 open-set cost, if the test has dialects that are not candidates.
        by: For each column that was asked for, the figures of its groups.
        routing: For each threshold the share routed and its errors; the same for any replayed
            streams; and with costs, what is `recommended`.
        scores: Every scored recording's log-likelihoods.
        skipped: The rows that were left out, with their reasons.
    """

    figures: Performance
    outsiders: dict[str, Outsiders]
    skipped: tuple[Skipped, ...]
    scores: Scores
    trials: Trials  # those of the candidates' dialects, with the truth
    utterances: tuple[Utterance, ...]  # of the trials
    channel: Check | None  # what training found in its own corpus
    cut: float | None  # seconds, if the trials are pieces of recordings
    notes: tuple[str, ...]  # what was left out or went unchecked, and how scores were read
    open_set_cavg: Estimate | None
    model_name: str
    corpus_name: str
    by: dict[str, dict[str, Group]]
    routing: Routing

    def __repr__(self) -> str:
        accuracy = f"balanced accuracy {self.balanced_accuracy:.3f}"
        return f"<Evaluation of {self.figures.recordings} recordings: {accuracy}>"

    def __getattr__(self, name: str) -> float | None:
        if "figures" not in vars(self) or name not in self.figures.metrics:
            raise AttributeError(name)
        return self.figures.metrics[name].value

    def to_dict(self) -> dict[str, Any]:
        """What `isogloss evaluate --json` prints."""
        return {
            **self.figures.to_dict(),
            "outsiders": {label: asdict(each) for label, each in self.outsiders.items()},
            "open_set_cavg": self.open_set_cavg and asdict(self.open_set_cavg),
            "routing": self.routing.to_dict(),
            "skipped": [row.to_dict() for row in self.skipped],
            "notes": list(self.notes),
        } | ({"by": groups_as_dict(self.by)} if self.by else {})

    def to_pandas(self) -> Any:
        """A frame with a row for each recording: its truth, answer, log-likelihoods and columns."""
        return isogloss.to_pandas(self)

    def _repr_html_(self) -> str:
        return isogloss.to_html(self)


def evaluate(
    model: Model | ScoresLike,
    corpus: CorpusLike,
    *,
    only: Iterable[str] | None = None,
    replay: bool | None = None,
    error_rate: float | Iterable[float] | None = None,
    deadline: float | Iterable[float] | None = None,
    costs: CostsLike | None = None,
    **options: Unpack[TestKeywords],
) -> Evaluation:
    """Measure a model on speakers that it has not heard.

    Args:
        model: A `Model`; or another system's `Scores`, or their file, which are used as they are.
        corpus: The labelled test recordings.
        only: Choose among these dialects.
        replay: Also play each recording as a live stream, to find when it would commit. By
            default that is done if any of the next three is given, and the model can stream.
        error_rate: Those to try in the replay. By default 0.01, 0.05, 0.1 and 0.2.
        deadline: Those to try, in seconds. By default 3, 5, 10, 15 and 30.
        costs: To recommend a setting by: a CSV file, or a mapping with the costs of a `"wrong"`
            answer, of a `"fallback"` and of a `"second"` of waiting.

    Raises:
        CorpusError: If the corpus shares speakers or recordings with the model's training.

    Examples:
        >>> evaluation = isogloss.evaluate(model, "test.csv", per_speaker=True)
        >>> evaluation.balanced_accuracy, evaluation.figures.recall["North"].low
        (0.95, 0.88)
    """
    workers, values = Workers.split_from(options)
    whose, values = split_voice_options(values)
    settings, corpus, cut = TestOptions.parse(values), as_corpus(corpus), None
    with corpus.explaining_refusals():
        if not corpus.labels:
            raise CorpusError(NO_LABELS)
    corpus_name, corpus = corpus.name, choose_voices(corpus, whose)
    columns = column_names(settings.by, corpus)
    file = os.path.basename(model) if isinstance(model, str | os.PathLike) else "another system"
    model_name = model.title if isinstance(model, Model) else f"the scores of {file}"
    if isinstance(model, Model):
        refuse_score_scale(settings)
        model.check_voices(whose.voices, bool(whose.turns))
    elif whose.voices or whose.turns:
        raise OptionError("`voices` and `turns` are for a model, not for scores.")
    else:
        model, notes = as_scores(model, corpus.labels, settings.score_scale)
    decision = Decision.make(model.labels, only)
    keys = require_common_labels(corpus.labels, decision.labels)
    prices = None
    if costs is not None:
        prices = as_costs(costs, [*model.labels, *corpus.labels], model.labels)
    streams = _plan_replay(model, settings, replay, error_rate, deadline, prices is not None)
    replayed = {}
    if isinstance(model, Scores):
        if settings.cut:
            raise OptionError("Scores from a file cannot be cut into pieces.")
        utterances, skipped = scored_rows([u for u in corpus if u.dialect], {"the file": model})
        likelihoods = model.aligned([u.id for u in utterances], model.labels)
        seconds, evidence, other = np.zeros((3, len(utterances)))
        refused = np.zeros(len(utterances), bool)
    else:
        cut = usable_cut(settings.cut, model.sources)
        with open_clips(corpus, model.sources, workers) as tests:
            notes = model.provenance.refuse_overlap(
                tests.clips, settings.speakers_differ, read_secret()
            )
            identifier = model.identifier(workers.device)
            tests, unchecked = extract_tests(
                tests, cut, identifier.sources, model.analysis, model.provenance
            )
            rows = identifier.score_clips(tests.clips, tests.run)
            if streams:
                replayed = streams.run(identifier, decision, tests.utterances, tests.run.workers)
        utterances, skipped, notes = tests.utterances, tests.skipped, notes + unchecked
        notes += (f"The model's probabilities are {note}." for note in model.notes)
        likelihoods, seconds = model.log_likelihoods(rows), rows.seconds
        confidences = softmax(likelihoods, axis=1).max(axis=1).tolist()
        notes += outside_conditions(
            model.novelty(rows).tolist(), confidences, model.record.accuracy
        )
        _, other, refused = decision.weigh(model, rows)
        evidence = np.where(model.refused(rows), _OVERWHELMING, model.other_evidence(rows))

    for note in notes:
        log.warning(note)
    likelihoods = likelihoods[:, decision.columns]
    dialects = np.array([utterance.dialect for utterance in utterances])
    inside = np.array([label_key(dialect) in keys for dialect in dialects])
    require_common_labels(np.unique(dialects).tolist(), decision.labels)
    known = tuple(compress(utterances, inside))
    answers = likelihoods[inside], seconds[inside], refused[inside]
    trials = make_trials(known, decision.labels, *answers, settings.per_speaker)
    confidence = (1 - other) * softmax(likelihoods, axis=1).max(axis=1)
    confident = ~refused & (confidence > _CONFIDENT)
    likeliest = zip(likelihoods.argmax(axis=1), refused, strict=True)
    best = [None if is_unknown else decision.labels[k] for k, is_unknown in likeliest]
    callers = Callers(utterances, settings.per_speaker, prices)
    others = {str(label): dialects == label for label in np.unique(dialects[~inside])}
    outsiders = {
        label: Outsiders(int(own.sum()), float(refused[own].mean()), float(confident[own].mean()))
        for label, own in others.items()
    }
    open_set = None
    if outsiders:
        average = logsumexp(likelihoods, axis=1) - np.log(len(decision.labels))
        answers = np.c_[likelihoods, average + evidence], seconds, refused
        everyone = make_trials(utterances, decision.labels, *answers, settings.per_speaker)
        open_set = everyone.estimate(metrics.open_set_cavg)
    scores = Scores(tuple(utterance.id for utterance in utterances), decision.labels, likelihoods)
    channel = model.record.channel if isinstance(model, Model) else None
    figures = measure(trials, decision.labels, speaker_basis(known))
    return Evaluation(
        figures,
        outsiders,
        tuple(skipped),
        scores,
        trials,
        known,
        channel,
        cut,
        tuple(notes),
        open_set,
        model_name,
        corpus_name,
        {name: break_down(trials, known, name) for name in columns},
        callers.routing(best, confidence, replayed),
    )


def _plan_replay(
    model: Model | Scores,
    settings: TestOptions,
    replay: bool | None,
    error_rate: float | Iterable[float] | None,
    deadline: float | Iterable[float] | None,
    has_costs: bool,
) -> Replay | None:
    """The replay that was asked for, or that costs call for where one is possible."""
    has_settings = error_rate is not None or deadline is not None
    if replay is False:
        if has_settings:
            raise OptionError("An error rate and a deadline are for a replay, which is turned off.")
        return None
    wanted = replay or has_settings
    if isinstance(model, Model) and not model.sources.streams and not settings.cut:
        return Replay.make(model, error_rate, deadline) if wanted or has_costs else None
    if wanted:
        raise OptionError(
            "A replay needs a model of audio and whole recordings: not scores from a file, tokens "
            "that a corpus brings, or --cut."
        )
    return None
