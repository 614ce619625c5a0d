"""Which dialect is spoken when."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from isogloss.core.result import Result, Segment
from isogloss.stats.novelty import trust
from isogloss.stats.smoothing import smooth
from isogloss.workflows.cells import Cells
from isogloss.workflows.decision import Decision
from isogloss.workflows.parts import Evidence

if TYPE_CHECKING:
    from isogloss.workflows.model import Model

# What a change of dialect costs, in nats, if the new one is as likely beforehand as any.
_CHANGE_COST, _CHANGE_COST_IN_PAUSE = 4.0, 2.0
_PAUSE, _LONG_PAUSE = 0.4, 3.0  # seconds; a long pause belongs to no segment


def with_timeline(
    result: Result, windows: Sequence[Cells], model: "Model", decision: Decision
) -> Result:
    if result.probabilities is None:
        return result if result.status == "error" else replace(result, timeline=(), shares={})
    spans = np.concatenate([cells.spans for cells in windows]) + (result.start or 0)
    cells = Evidence(*map(np.concatenate, zip(*(each.evidence for each in windows), strict=True)))
    novelty, calibration = cells.novelty(model.gate), model.calibration

    # Over a window, the cells add up to the calibrated log-likelihood of that window alone.
    usual = np.maximum(cells.window_seconds, model.analysis.window / 2)
    logs = calibration(cells.scores, usual, trust(novelty)) * (cells.seconds / usual)[:, None]
    gaps = spans[:, 0] - np.r_[0, spans[:-1, 1]]
    with np.errstate(divide="ignore"):
        priors = np.log(np.divide(decision.priors, max(decision.priors)))
    costs = np.where(gaps >= _PAUSE, _CHANGE_COST_IN_PAUSE, _CHANGE_COST)
    path = smooth(np.ascontiguousarray(logs[:, decision.columns]), priors, costs)
    path[~cells.familiar(model.gate)] = -1

    segments, shares = [], dict.fromkeys(decision.labels, 0.0)
    for run in np.split(np.arange(len(path)), np.flatnonzero(np.diff(path)) + 1):
        own = Evidence(*(field[run] for field in cells)).pooled()
        likelihoods, refused = model.judge(own)
        status, probabilities = decision.decide(likelihoods[0], refused[0])
        dialect = next(iter(probabilities)) if status == "ok" else None
        if dialect:
            shares[dialect] += float(own.seconds[0] / cells.seconds.sum())
        for piece in np.split(run, np.flatnonzero(gaps[run[1:]] > _LONG_PAUSE) + 1):
            start, end = spans[piece[0], 0], spans[piece[-1], 1]
            segments.append(
                Segment(round(float(start), 2), round(float(end), 2), dialect, probabilities)
            )
    ranked = {label: round(shares[label], 4) for label in sorted(shares, key=lambda x: -shares[x])}
    return replace(result, timeline=tuple(segments), shares=ranked)
