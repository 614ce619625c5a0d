"""Which dialect is spoken when."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from isogloss.core.result import Result, Segment
from isogloss.inference.accumulator import accumulate
from isogloss.inference.decision import Answer, Decision
from isogloss.inference.parameters import Parameters
from isogloss.inference.scorer import Rows
from isogloss.inference.track import Track
from isogloss.stats.smoothing import smooth

# What a change of dialect costs, in nats, if the new one is as likely beforehand as any.
_CHANGE_COST, _CHANGE_COST_IN_PAUSE = 4.0, 2.0
_PAUSE, _LONG_PAUSE = 0.4, 3.0  # seconds; a long pause belongs to no segment


class _Stretch(NamedTuple):
    start: float
    end: float
    seconds: float  # of speech
    run: tuple[str | None, int]  # the speaker, and the number of a run of one dialect
    answer: Answer


def with_timeline(
    result: Result, tracks: Sequence[Track], parameters: Parameters, decision: Decision, alone: bool
) -> Result:
    """The result with its segments and each dialect's share, from the stretches of its voices.

    A segment ends where another voice comes in. If `alone`, only the result's speaker has any.
    """
    if result.probabilities is None:
        return replace(result, timeline=(), shares={})
    stretches = [x for track in tracks for x in _decide_runs(track, parameters, decision)]
    named, offset = len(tracks) > 1 and not alone, result.start or 0
    segments: list[Segment] = []
    seconds, last = defaultdict[str | None, float](float), None
    for stretch in sorted(stretches, key=attrgetter("start")):
        (speaker, _), (_, dialect, probabilities, _) = stretch.run, stretch.answer
        if not alone or speaker == result.speaker:
            start, end = round(stretch.start + offset, 2), round(stretch.end + offset, 2)
            if last and last.run == stretch.run and stretch.start - last.end <= _LONG_PAUSE:
                start = segments.pop().start
            segments.append(Segment(start, end, dialect, probabilities, speaker if named else None))
            seconds[dialect] += stretch.seconds
        last = stretch
    ranked = sorted(decision.labels, key=lambda label: -seconds[label])
    shares = {label: round(seconds[label] / sum(seconds.values()), 4) for label in ranked}
    return replace(result, timeline=tuple(segments), shares=shares)


def _decide_runs(track: Track, parameters: Parameters, decision: Decision) -> list[_Stretch]:
    """One voice's stretches, each with the answer for the run of one dialect that it lies in."""
    if not track.stretches:
        return []
    spans = np.concatenate([own.spans for own in track.stretches])
    order = spans[:, 0].argsort(kind="stable")
    rows = Rows.joined([own.rows for own in track.stretches]).select(order)
    spans = spans[order]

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
    runs = np.cumsum(np.diff(path, prepend=path[0]) != 0)
    answers = list(decision.decide(parameters, accumulate(rows, runs, gate=None)))
    return [
        _Stretch(start, end, seconds, (track.speaker, run), answers[run])
        for (start, end), seconds, run in zip(
            spans.tolist(), rows.seconds.tolist(), runs.tolist(), strict=True
        )
    ]
