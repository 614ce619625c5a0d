"""A window's scores, shared out among its seconds."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.windows import Window
from isogloss.core.arrays import Array
from isogloss.workflows.parts import Evidence


class Cells(NamedTuple):
    """Stretches of up to about a second. Weighted by speech, they average to their window."""

    spans: Array  # (cells, 2) seconds from the utterance's start
    evidence: Evidence


def split_window(
    window: Window, whole: Evidence, located: Mapping[int, tuple[Array, Array]]
) -> Cells:
    """`located` has, by system, what its frames or tokens added (rows, labels) and their hops.

    What a system cannot place in time, it shares evenly.
    """
    speech = np.flatnonzero(window.speech)
    # A cell never spans a pause that was shortened.
    jumps = np.flatnonzero(np.diff(window.positions[speech]) > np.diff(speech)) + 1
    cells = [
        cell
        for run in np.split(speech, jumps)
        for cell in np.array_split(run, max(1, round((run[-1] - run[0]) / HOPS_PER_SECOND)))
        if len(cell)
    ]
    ends = np.array([[cell[0], cell[-1]] for cell in cells])
    seconds = np.array([len(cell) for cell in cells]) / HOPS_PER_SECOND
    scores = np.repeat(whole.scores, len(cells), axis=0).astype(float)
    borders = (ends[:-1, 1] + 1 + ends[1:, 0]) / 2
    for system, (parts, hops) in located.items():
        if len(parts):
            sums = np.zeros((len(cells), parts.shape[1]))
            np.add.at(sums, borders.searchsorted(hops.mean(axis=1)), parts)
            scores[:, system] += sums * (seconds.sum() / seconds)[:, None] - sums.sum(axis=0)
    distances, lengths = (np.repeat(x, len(cells)) for x in (whole.distances, whole.window_seconds))
    spans = (window.positions[ends] + np.arange(2)) / HOPS_PER_SECOND
    return Cells(spans, Evidence(scores, distances, lengths, seconds))
