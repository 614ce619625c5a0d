"""Calibrating someone else's classifier on labelled recordings, all of which it never heard."""

import logging
from dataclasses import replace

import numpy as np

from isogloss.clips.clip_set import ClipSet
from isogloss.clips.extraction import extract
from isogloss.core.errors import CorpusError
from isogloss.core.labels import label_key
from isogloss.corpus.corpus import speaker_of
from isogloss.inference.identifier import Identifier
from isogloss.stats.calibration import Calibration, fit_calibration
from isogloss.training.excerpts import excerpt_of

log = logging.getLogger("isogloss")

_LEAST_SPEAKERS = 5
_LEAST_FOR_OFFSETS = 2  # speakers of each label
_MOST_EXCERPTS = 1000


def recalibrate(identifier: Identifier, clips: ClipSet) -> tuple[Calibration, dict[str, float]]:
    """A calibration of an imported model's raw scores, and each label's share of the speakers.

    The `clips` are labelled and extracted. Excerpts of them show how little short speech tells.
    """
    model = identifier.parameters
    columns = {label_key(label): k for k, label in enumerate(model.labels)}
    people = {(speaker_of(u), columns[label_key(u.dialect or "")]) for u in clips.utterances}
    counts = np.bincount([column for _, column in people], minlength=len(columns))
    if counts.sum() < _LEAST_SPEAKERS or np.count_nonzero(counts) < 2:
        raise CorpusError(
            f"Calibrating a classifier needs {_LEAST_SPEAKERS} labelled speakers or more, of two "
            "dialects or more."
        )
    # Offsets would rule out a label for no better reason than that nobody here has it.
    if scarce := int((counts < _LEAST_FOR_OFFSETS).sum()):
        log.warning(
            f"For {scarce} of the classifier's {len(counts)} labels there are fewer than "
            f"{_LEAST_FOR_OFFSETS} speakers. So its confidence is fitted, and its answers stay."
        )
    voices = (replace(clip, utterance=clip.main_voice) for clip in clips.clips[:_MOST_EXCERPTS])
    excerpts = [excerpt for clip in voices if (excerpt := excerpt_of(clip, model.options.seed))]
    results = extract("Scoring excerpts", excerpts, identifier.sources, model.analysis, clips.run)
    scored = clips.clips + replace(clips, clips=excerpts).with_results(results).clips
    rows = identifier.score_clips(scored, clips.run)
    truth = np.array([columns[label_key(clip.utterance.dialect or "")] for clip in scored])
    _, speakers = np.unique([speaker_of(clip.utterance) for clip in scored], return_inverse=True)
    calibration = fit_calibration(rows.scores, rows.seconds, truth, speakers, offsets=not scarce)
    shares = zip(model.labels, (counts / counts.sum()).tolist(), strict=True)
    return calibration, {label: share for label, share in shares if share}
