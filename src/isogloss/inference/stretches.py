"""A window's scores, shared out among its seconds."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.windows import Window
from isogloss.core.arrays import Array
from isogloss.inference.scorer import Rows


class Stretches(NamedTuple):
    """Stretches of up to about a second. Weighted by speech, they average to their window."""

    spans: Array  # (stretches, 2) seconds from the utterance's start
    rows: Rows


def split_window(
    window: Window, whole: Rows, located: Mapping[int, tuple[Array, Array]]
) -> Stretches:
    """Cut a window's row into stretches.

    `located` has, by system, what its frames or tokens added (rows, labels) and their hops.
    What a system cannot place in time, it shares evenly.
    """
    speech = np.flatnonzero(window.speech)
    # A stretch never spans a pause that was shortened.
    jumps = np.flatnonzero(np.diff(window.positions[speech]) > np.diff(speech)) + 1
    stretches = [
        stretch
        for run in np.split(speech, jumps)
        for stretch in np.array_split(run, max(1, round((run[-1] - run[0]) / HOPS_PER_SECOND)))
        if len(stretch)
    ]
    ends = np.array([[stretch[0], stretch[-1]] for stretch in stretches])
    seconds = np.array([len(stretch) for stretch in stretches]) / HOPS_PER_SECOND
    scores = np.repeat(whole.scores, len(stretches), axis=0).astype(float)
    borders = (ends[:-1, 1] + 1 + ends[1:, 0]) / 2
    for system, (parts, hops) in located.items():
        if len(parts):
            sums = np.zeros((len(stretches), parts.shape[1]))
            np.add.at(sums, borders.searchsorted(hops.mean(axis=1)), parts)
            scores[:, system] += sums * (seconds.sum() / seconds)[:, None] - sums.sum(axis=0)
    distances, lengths = (
        np.repeat(x, len(stretches)) for x in (whole.distances, whole.window_seconds)
    )
    spans = (window.positions[ends] + np.arange(2)) / HOPS_PER_SECOND
    return Stretches(spans, Rows(scores, distances, lengths, seconds))
