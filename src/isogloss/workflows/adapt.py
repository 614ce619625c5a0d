"""Fitting a model to new recording conditions."""

from dataclasses import replace
from typing import Any

import numpy as np

from isogloss.core.errors import CorpusError, unknown
from isogloss.core.labels import label_key
from isogloss.corpus.corpus import speaker_of
from isogloss.runtime.account import make_secret
from isogloss.runtime.workers import Workers
from isogloss.stats.adaptation import estimate_drift
from isogloss.stats.novelty import trust
from isogloss.workflows.arguments import CorpusLike, as_corpus, running
from isogloss.workflows.copies import landmarks, with_fingerprinter
from isogloss.workflows.material import report, usable_clips
from isogloss.workflows.model import Model
from isogloss.workflows.record import AdaptationRecord
from isogloss.workflows.testset import extract_recordings

MIN_RECORDINGS = 5
_LABELS_TO_TRUST = 10  # labelled speakers that win back half of the lost trust


def adapt(model: Model, corpus: CorpusLike, *, ignore_labels: bool = False, **run: Any) -> Model:
    """A new model whose decisions, confidence and idea of `unknown` suit `corpus`.

    Any number of its recordings may be labelled, and its dialects may occur in any proportion.
    """
    utterances = [u._replace(dialect=None) if ignore_labels else u for u in as_corpus(corpus)]
    columns = {label_key(label): k for k, label in enumerate(model.labels)}
    for label in {u.dialect for u in utterances if u.dialect}:
        if label_key(label) not in columns:
            raise CorpusError(
                f"{unknown('dialect', label, model.labels)} Adapting cannot add one: train "
                "again, or pass --ignore-labels."
            )
    with running(Workers.of(**run), len(utterances), model.front_ends) as (cache, workers):
        clips, skipped = usable_clips(utterances, workers, model.needs, need_labels=False)
        listener = model.listener(workers.device)
        found, lost = extract_recordings(
            clips, with_fingerprinter(listener.front_ends), model.analysis, cache, workers
        )
        report(found, skipped + lost, len(utterances), measuring=False)
        if len(found) < MIN_RECORDINGS:
            raise CorpusError(f"Adapting needs {MIN_RECORDINGS} recordings with speech, or more.")
        evidence = listener.weigh(found, cache, workers)
        provenance = model.provenance.plus(
            [recording.clip for recording in found], landmarks(found, cache, workers), make_secret()
        )

    # Someone who says a great deal is still one speaker of one dialect.
    used = [recording.clip.utterance for recording in found]
    names = [f"{speaker_of(u)}\n{u.dialect or ''}" for u in used]
    _, first, speaker, counts = np.unique(names, True, True, True)
    truth = np.array([columns.get(label_key(used[i].dialect or ""), -1) for i in first])
    scores = np.zeros((len(first), len(model.labels)))
    np.add.at(scores, speaker, model.calibration.fuse(evidence.scores) / counts[speaker, None])
    drift = estimate_drift(scores, counts, truth, model.class_means, model.class_covariance)

    # The new conditions become the usual ones. What the model doubted about them moves into
    # the scale, since only labels can show that the doubt was needless.
    novelty = evidence.novelty(model.gate)
    usual = max(0.0, float(np.median(novelty)))
    doubt = np.mean(trust(novelty)) / np.mean(trust(novelty - usual))
    doubt **= _LABELS_TO_TRUST / (_LABELS_TO_TRUST + (truth >= 0).sum())
    scale = float(min(drift.contrast / drift.noise, doubt))

    calibration = model.calibration
    record = AdaptationRecord(
        len(used),
        sum(bool(u.dialect) for u in used),
        sum(row.unreadable for row in skipped + lost),
        scale,
        dict(zip(model.labels, drift.shares.tolist(), strict=True)),
    )
    return replace(
        model,
        calibration=replace(
            calibration,
            weights=scale * calibration.weights,
            offsets=scale * (calibration.offsets - drift.shift),
        ),
        gate=replace(model.gate, intercept=model.gate.intercept + usual * model.gate.spread),
        class_means=scale * drift.contrast * model.class_means,
        class_covariance=scale**2 * drift.noise * model.class_covariance,
        provenance=provenance,
        record=replace(model.record, adaptations=[*model.record.adaptations, record]),
    )
