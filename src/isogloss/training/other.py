"""Learning `other`: from each dialect left out in turn, and from rows that were set aside."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, zip_longest
from random import Random

import numpy as np
from scipy.special import softmax

from isogloss.core.arrays import Array
from isogloss.core.utterance import Utterance
from isogloss.corpus import Corpus
from isogloss.corpus.corpus import speaker_of
from isogloss.inference.scorer import Rows
from isogloss.model.model import Model
from isogloss.model.record import OtherRecord
from isogloss.stats.calibration import balanced_weights
from isogloss.stats.open_set import Examples, OpenSet, cues, fit_kind, is_likeliest, probability
from isogloss.training.dataset import Dataset

_MOST_ROUNDS = 8  # each is one more fit, so beyond this several dialects are left out at a time
_MOST_ASIDE = 0.5  # of the number of training rows
_LEAST_ASIDE_SPEAKERS = 5


def rounds_of(labels: int) -> Array:
    """(labels,): the round in which each is left out. None is, unless two would remain."""
    return np.arange(labels) % _MOST_ROUNDS if labels > 2 else np.full(labels, -1)


def sample_set_aside(corpus: Corpus, seed: int) -> list[Utterance]:
    """A bounded sample of the rows set aside, from as many dialects and speakers as it can be."""
    kept, random = set(map(speaker_of, corpus)), Random(seed)
    rows = [u for u in sorted(corpus.set_aside, key=_place) if speaker_of(u) not in kept]
    random.shuffle(rows)
    dialects: dict[str | None, dict[str, list[Utterance]]] = defaultdict(lambda: defaultdict(list))
    for utterance in rows:
        dialects[utterance.dialect][speaker_of(utterance)].append(utterance)
    speakers = _in_turn([list(own.values()) for own in dialects.values()])
    if len(speakers) < _LEAST_ASIDE_SPEAKERS:
        return []
    return _in_turn(speakers)[: max(_LEAST_ASIDE_SPEAKERS, round(_MOST_ASIDE * len(corpus)))]


def _place(utterance: Utterance) -> tuple[str, float, str]:
    return utterance.path, utterance.start, utterance.id


def _in_turn[T](groups: Iterable[Sequence[T]]) -> list[T]:
    """The first of each group, then the second of each, and so on."""
    return [x for x in chain.from_iterable(zip_longest(*groups)) if x is not None]


def with_other(model: Model, data: Dataset, held_out: Rows, left_out: Rows) -> Model:
    """The model with a detector of other dialects, if there is any example of one.

    Both have a row for each clip of `data`: from a fit without its speaker, and from one without
    its dialect. A system that scores each dialect by itself needs no other fit for that.
    """
    rounds, known = rounds_of(len(model.labels)), data.known
    absent = np.append(rounds, -1)[data.truth, None] == rounds
    heard = cues(model.calibration, held_out.scores, held_out.seconds)
    # Each kind of example: its clips, their rows, and the dialects that their fit lacked.
    kinds = {
        "left_out": (known & (rounds.max() >= 0), left_out, absent),
        "set_aside": (~known, held_out, np.zeros_like(absent)),
    }
    kinds = {name: kind for name, kind in kinds.items() if kind[0].any()}
    if not kinds:
        return model

    def examples(mask: Array, values: Array) -> Examples:
        weights = balanced_weights(data.truth[mask], data.speakers[mask])
        return Examples(values, weights, len(np.unique(data.speakers[mask])))

    def cues_of(mask: Array, rows: Rows, lacking: Array) -> Array:
        return cues(model.calibration, rows.scores[mask], rows.seconds[mask], lacking[mask])

    # The sum of the scores would only show that a dialect was missing from the fit.
    usual = examples(known, heard[known])
    fitted = (
        fit_kind(usual, examples(kind[0], cues_of(*kind)), with_level=name == "set_aside")
        for name, kind in kinds.items()
    )
    detector, recordings = OpenSet(tuple(fitted)), known & data.whole
    weights = np.full(recordings.sum(), 1 / recordings.sum())
    detector = sparing(detector, model, held_out.select(recordings), weights)

    def caught(mask: Array, rows: Rows, lacking: Array) -> float:
        mask = mask & data.whole
        logs = np.where(lacking[mask], -np.inf, model.log_likelihoods(rows.select(mask)))
        other = probability(detector.evidence(cues_of(mask, rows, lacking)), detector.prior)
        unknown = is_likeliest(other, softmax(logs, axis=1).max(axis=1)) | model.refused(rows)[mask]
        return float(unknown @ balanced_weights(data.truth[mask], data.speakers[mask]))

    shares = {name: caught(*kind) for name, kind in kinds.items()}
    record = OtherRecord(**shares, set_aside_recordings=int((~known & data.whole).sum()))
    return replace(model, open_set=detector, record=replace(model.record, other=record))


def sparing(detector: OpenSet, model: Model, rows: Rows, weights: Array) -> OpenSet:
    """The detector, with a prior that spares these recordings of the model's own dialects."""
    best = softmax(model.log_likelihoods(rows), axis=1).max(axis=1)
    own = cues(model.calibration, rows.scores, rows.seconds)
    return detector.sparing(own, best, model.refused(rows), weights)
