"""Which dialect is spoken when."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from isogloss.core.result import Result, Segment
from isogloss.inference.accumulator import accumulate
from isogloss.inference.decision import Decision
from isogloss.inference.parameters import Parameters
from isogloss.inference.scorer import Rows
from isogloss.inference.stretches import Stretches
from isogloss.stats.smoothing import smooth

# What a change of dialect costs, in nats, if the new one is as likely beforehand as any.
_CHANGE_COST, _CHANGE_COST_IN_PAUSE = 4.0, 2.0
_PAUSE, _LONG_PAUSE = 0.4, 3.0  # seconds; a long pause belongs to no segment


def with_timeline(
    result: Result, windows: Sequence[Stretches], parameters: Parameters, decision: Decision
) -> Result:
    """The result with its segments, and each dialect's share, from its windows' stretches."""
    if result.probabilities is None:
        return replace(result, timeline=(), shares={})
    spans = np.concatenate([own.spans for own in windows]) + (result.start or 0)
    rows = Rows.joined([own.rows for own in windows])

    # Over a window, the stretches add up to the calibrated log-likelihood of that window alone.
    usual = np.maximum(rows.window_seconds, parameters.analysis.window / 2)
    logs = (
        parameters.log_likelihoods(rows._replace(seconds=usual)) * (rows.seconds / usual)[:, None]
    )
    gaps = spans[:, 0] - np.r_[0, spans[:-1, 1]]
    with np.errstate(divide="ignore"):
        priors = np.log(np.divide(decision.priors, max(decision.priors)))
    costs = np.where(gaps >= _PAUSE, _CHANGE_COST_IN_PAUSE, _CHANGE_COST)
    path = smooth(np.ascontiguousarray(logs[:, decision.columns]), priors, costs)
    path[~parameters.gate.in_domain(rows.distances, rows.window_seconds)] = -1

    # Each run of one dialect is then decided like a recording of its own.
    changes = np.diff(path, prepend=path[0]) != 0
    runs = accumulate(rows, np.cumsum(changes), gate=None)
    members = np.split(np.arange(len(path)), np.flatnonzero(changes))
    segments, shares = [], dict.fromkeys(decision.labels, 0.0)
    for run, seconds, answer in zip(
        members, runs.seconds, decision.decide(parameters, runs), strict=True
    ):
        if answer.dialect:
            shares[answer.dialect] += float(seconds / rows.seconds.sum())
        for piece in np.split(run, np.flatnonzero(gaps[run[1:]] > _LONG_PAUSE) + 1):
            start, end = round(float(spans[piece[0], 0]), 2), round(float(spans[piece[-1], 1]), 2)
            segments.append(Segment(start, end, answer.dialect, answer.probabilities))
    ranked = {label: round(shares[label], 4) for label in sorted(shares, key=lambda x: -shares[x])}
    return replace(result, timeline=tuple(segments), shares=ranked)
