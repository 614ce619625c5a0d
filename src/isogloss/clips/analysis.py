"""Chooses the sample rate, the window length and the detector with which a corpus is analysed."""

from collections import Counter

import numpy as np

from isogloss.audio.survey import NARROW_RATE, WIDE_RATE, survey
from isogloss.audio.windows import Analysis
from isogloss.clips.clip_set import ClipSet
from isogloss.core.errors import if_weights_are_missing
from isogloss.core.options import MIN_WINDOW, TrainOptions
from isogloss.voices.segmentation import WITHOUT_NETWORK, load_network

_SURVEYED, _NARROW_SHARE = 60, 0.25
_WINDOWS = (MIN_WINDOW, 5, 10)  # seconds; few, so that similar corpora share cached features


def choose_analysis(clips: ClipSet, options: TrainOptions, from_hub: bool = False) -> Analysis:
    """Whatever `options` leave open is measured on a sample of each dialect's recordings.

    Only systems that come `from_hub` get, unasked, a detector that has to be downloaded.
    """
    is_neural = from_hub if options.detector == "auto" else options.detector == "neural"
    if is_neural:
        with if_weights_are_missing(WITHOUT_NETWORK):
            load_network()
    taken: Counter[str | None] = Counter()
    each = max(8, _SURVEYED // max(1, len({u.dialect for u in clips.utterances})))
    sample = []
    for utterance in clips.utterances:
        taken[utterance.dialect] += 1
        if taken[utterance.dialect] <= each:
            sample.append(utterance)
    surveys = list(clips.run.workers.map(survey, sample))

    # Narrow if many recordings are, or most of one dialect's: bandwidth is no sign of dialect.
    narrow = np.array([bool(found and found.narrowband) for found in surveys])
    dialects = np.array([utterance.dialect for utterance in sample])
    worst = max(narrow[dialects == dialect].mean() for dialect in taken)
    measured = narrow.mean() >= _NARROW_SHARE or worst > 0.5
    is_narrow = measured if options.band == "auto" else options.band == "narrow"

    # An encoder treats a long window differently from a short one. So a model that was trained on
    # short clips cuts long recordings into windows like those clips.
    usual = np.quantile([found.seconds for found in surveys if found] or [0], 0.75)
    window = options.window or next((w for w in _WINDOWS if usual <= 1.3 * w), _WINDOWS[-1])
    return Analysis(
        NARROW_RATE if is_narrow else WIDE_RATE, window, "neural" if is_neural else "energy"
    )
