"""Fitting a model to new recording conditions."""

from dataclasses import replace
from typing import Unpack

import numpy as np

from isogloss.clips.clip_set import open_clips
from isogloss.clips.copies import landmarks, with_fingerprints
from isogloss.clips.speakers import with_groups, with_voiceprints
from isogloss.core.errors import CorpusError, unknown
from isogloss.core.keywords import VoiceKeywords
from isogloss.core.labels import label_key
from isogloss.corpus import CorpusLike, as_corpus
from isogloss.corpus.corpus import speaker_of
from isogloss.corpus.turns import choose_voices, split_voice_options
from isogloss.model.model import Model
from isogloss.model.record import AdaptationRecord
from isogloss.runtime.account import make_secret
from isogloss.runtime.workers import Workers
from isogloss.stats.adaptation import estimate_drift
from isogloss.stats.novelty import trust
from isogloss.training.other import sparing
from isogloss.training.usual import with_usual

MIN_RECORDINGS = 5
_LABELS_TO_TRUST = 10  # labelled speakers that win back half of the lost trust


def adapt(
    model: Model,
    corpus: CorpusLike,
    *,
    ignore_labels: bool = False,
    **options: Unpack[VoiceKeywords],
) -> Model:
    """Make a new model whose decisions, confidence and idea of `unknown` suit new conditions.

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
    columns = {label_key(label): k for k, label in enumerate(model.labels)}
    for label in {u.dialect for u in utterances if u.dialect}:
        if label_key(label) not in columns:
            raise CorpusError(
                f"{unknown('dialect', label, model.labels)} Adapting cannot add one: train "
                "again, or pass --ignore-labels."
            )
    workers = Workers.of(**run)
    with open_clips(utterances, model.sources, workers, need_labels=False) as clips:
        identifier = model.identifier(workers.device)
        sources = with_voiceprints(with_fingerprints(identifier.sources), clips)
        clips = with_groups(clips.extracted(sources, model.analysis))
        clips.report(measuring=False)
        if len(clips.clips) < MIN_RECORDINGS:
            raise CorpusError(f"Adapting needs {MIN_RECORDINGS} recordings with speech, or more.")
        rows = identifier.score_clips(clips.clips, clips.run)
        marks = landmarks(clips.clips, clips.run)

    # Someone who says a great deal is still one speaker of one dialect.
    used = clips.utterances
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
    record = AdaptationRecord(
        len(used),
        sum(bool(u.dialect) for u in used),
        sum(row.unreadable for row in clips.skipped),
        scale,
        dict(zip(model.labels, drift.shares.tolist(), strict=True)),
        clips.left_out,
    )
    adapted = replace(
        model,
        name="",
        calibration=replace(
            calibration,
            weights=scale * calibration.weights,
            offsets=scale * (calibration.offsets - drift.shift),
        ),
        gate=replace(model.gate, intercept=model.gate.intercept + usual * model.gate.spread),
        class_means=scale * drift.contrast * model.class_means,
        class_covariance=scale**2 * drift.noise * model.class_covariance,
        provenance=model.provenance.plus(clips.clips, marks, make_secret()),
        record=replace(model.record, adaptations=[*model.record.adaptations, record]),
    )
    if model.open_set is None:
        return with_usual(adapted, rows)
    # Where the dialects lie closer together, more of them would look like none.
    weights = 1 / counts[speaker] / len(counts)
    open_set = sparing(model.open_set.scaled(scale), adapted, rows, weights)
    return with_usual(replace(adapted, open_set=open_set), rows)
