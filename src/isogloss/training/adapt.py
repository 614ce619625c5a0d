"""Fitting a model to new recording conditions."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Unpack

import numpy as np

from isogloss.clips.clip_set import ClipSet, open_clips
from isogloss.clips.copies import landmarks, with_fingerprints
from isogloss.clips.speakers import with_groups, with_voiceprints
from isogloss.core.errors import CorpusError, unknown
from isogloss.core.keywords import VoiceKeywords
from isogloss.core.labels import label_key
from isogloss.core.utterance import Utterance
from isogloss.corpus import CorpusLike, as_corpus
from isogloss.corpus.corpus import speaker_of
from isogloss.corpus.turns import choose_voices, split_voice_options
from isogloss.inference.identifier import Identifier
from isogloss.inference.scorer import Rows
from isogloss.model.model import Model
from isogloss.model.record import AdaptationRecord
from isogloss.runtime.account import make_secret
from isogloss.runtime.workers import Workers
from isogloss.stats.adaptation import estimate_drift
from isogloss.stats.novelty import trust
from isogloss.training.other import sparing
from isogloss.training.recalibration import recalibrate
from isogloss.training.usual import with_usual

MIN_RECORDINGS = 5
_LABELS_TO_TRUST = 10  # labelled speakers that win back half of the lost trust


class _Adapted(NamedTuple):
    model: Model
    scale: float  # by which its log-likelihoods were multiplied
    shares: dict[str, float]  # of the speakers, by dialect


def adapt(
    model: Model,
    corpus: CorpusLike,
    *,
    ignore_labels: bool = False,
    **options: Unpack[VoiceKeywords],
) -> Model:
    """Make a new model whose decisions, confidence and idea of `unknown` suit new conditions.

    Someone else's classifier is calibrated instead, on the recordings that have labels.

    Args:
        model: From `train` or `load_model`. It is not changed.
        corpus: Recordings made in those conditions. Any number of them may be labelled, and the
            dialects may occur in any proportion.
        ignore_labels: Treat every recording as unlabelled.

    Examples:
        >>> isogloss.adapt(model, "new-calls.csv").save("calls.isogloss")
    """
    whose, run = split_voice_options(options)
    model.check_voices(whose.voices, bool(whose.turns))
    corpus = choose_voices(as_corpus(corpus), whose)
    utterances = [u._replace(dialect=None) if ignore_labels else u for u in corpus]
    _check_labels(model, utterances)
    workers = Workers.of(**run)
    with open_clips(utterances, model.sources, workers, need_labels=model.imported) as clips:
        identifier = model.identifier(workers.device)
        sources = with_voiceprints(with_fingerprints(identifier.sources), clips)
        clips = with_groups(clips.extracted(sources, model.analysis))
        clips.report(measuring=False)
        if len(clips.clips) < MIN_RECORDINGS:
            raise CorpusError(f"Adapting needs {MIN_RECORDINGS} recordings with speech, or more.")
        rows = identifier.score_clips(clips.clips, clips.run)
        if model.imported:
            adapted, scale, shares = _calibrated(model, identifier, clips)
        else:
            adapted, scale, shares = _drifted(model, rows, clips.utterances)
        marks = landmarks(clips.clips, clips.run)
    record = AdaptationRecord(
        len(clips.clips),
        sum(bool(u.dialect) for u in clips.utterances),
        sum(row.unreadable for row in clips.skipped),
        scale,
        shares,
        clips.left_out,
    )
    adapted = replace(
        adapted,
        name="",
        provenance=model.provenance.plus(clips.clips, marks, make_secret()),
        record=replace(model.record, adaptations=[*model.record.adaptations, record]),
    )
    return with_usual(adapted, rows)


def _check_labels(model: Model, utterances: Sequence[Utterance]) -> None:
    given, known = {u.dialect for u in utterances if u.dialect}, set(map(label_key, model.labels))
    if model.imported and not given:
        raise CorpusError(
            "Adapting a classifier needs labelled recordings: nothing is known of its training to "
            "compare others with."
        )
    remedy = "train again, or pass --ignore-labels"
    if model.imported:
        remedy = "rename it with --merge OLD=NEW, or leave it out with --keep"
    for label in sorted(given):
        if label_key(label) not in known:
            raise CorpusError(
                f"{unknown('dialect', label, model.labels)} Adapting cannot add one: {remedy}."
            )


def _calibrated(model: Model, identifier: Identifier, clips: ClipSet) -> _Adapted:
    """An imported classifier, calibrated afresh from its raw scores."""
    calibration, shares = recalibrate(identifier, clips)
    options = replace(model.options, calibrate=True)
    adapted = replace(model, calibration=calibration, options=options)
    return _Adapted(adapted, float(calibration.weights[0]), shares)


def _drifted(model: Model, rows: Rows, used: Sequence[Utterance]) -> _Adapted:
    """The model, moved as far as the scores of the `used` recordings are from its training's."""
    columns = {label_key(label): k for k, label in enumerate(model.labels)}
    # Someone who says a great deal is still one speaker of one dialect.
    names = [f"{speaker_of(u)}\n{u.dialect or ''}" for u in used]
    _, first, speaker, counts = np.unique(
        names, return_index=True, return_inverse=True, return_counts=True
    )
    truth = np.array([columns.get(label_key(used[i].dialect or ""), -1) for i in first])
    scores = np.zeros((len(first), len(model.labels)))
    np.add.at(scores, speaker, model.calibration.fuse(rows.scores) / counts[speaker, None])
    drift = estimate_drift(scores, counts, truth, model.class_means, model.class_covariance)

    # The new conditions become the usual ones. What the model doubted about them moves into
    # the scale, since only labels can show that the doubt was needless.
    novelty = model.novelty(rows)
    usual = max(0.0, float(np.median(novelty)))
    doubt = np.mean(trust(novelty)) / np.mean(trust(novelty - usual))
    doubt **= _LABELS_TO_TRUST / (_LABELS_TO_TRUST + (truth >= 0).sum())
    scale = float(min(drift.contrast / drift.noise, doubt))

    calibration = model.calibration
    adapted = replace(
        model,
        calibration=replace(
            calibration,
            weights=scale * calibration.weights,
            offsets=scale * (calibration.offsets - drift.shift),
        ),
        gate=replace(model.gate, intercept=model.gate.intercept + usual * model.gate.spread),
        class_means=scale * drift.contrast * model.class_means,
        class_covariance=scale**2 * drift.noise * model.class_covariance,
    )
    if model.open_set is not None:
        # Where the dialects lie closer together, more of them would look like none.
        weights = 1 / counts[speaker] / len(counts)
        open_set = sparing(model.open_set.scaled(scale), adapted, rows, weights)
        adapted = replace(adapted, open_set=open_set)
    return _Adapted(adapted, scale, dict(zip(model.labels, drift.shares.tolist(), strict=True)))
