"""Answering for a long recording from a sample of it, when the rest would change nothing."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from isogloss.audio.windows import End, Step
from isogloss.core.utterance import Spans
from isogloss.inference.accumulator import accumulate
from isogloss.inference.decision import Decision
from isogloss.inference.parameters import Parameters
from isogloss.inference.scorer import Rows
from isogloss.inference.track import ScoredWindow

_SPAN_SECONDS, _FIRST_SPANS, _GROWTH = 10.0, 16, 4
_LARGEST_SHARE = 0.3  # of the recording. A larger sample would too often be wasted.
# Finding all of a recording's voices costs about what scoring this share of it does.
_VOICES_SHARE = 0.12
_THINNED_SECONDS, _LEAST_THINNING = 320, 4
_LEAST_WINDOWS = 8  # of the main voice
# Resamples, the share of them that must agree, and the spread of their weights. The plain Bayesian
# bootstrap has the shape 1; half of it doubles the variance, since neighbouring windows are alike.
_RESAMPLES, _AGREEMENT, _SHAPE = 400, 0.99, 0.5


def samples_of(start: float, end: float) -> Iterator[Spans]:
    """Ever larger samples of the time from `start` to `end` seconds. A short time has none.

    A sample has one span in each of some equal parts. Its place there is random, so that it cannot
    keep step with a programme's jingles or an interview's turns.
    """
    count, random = _FIRST_SPANS, np.random.default_rng(0)
    while count * _SPAN_SECONDS <= _LARGEST_SHARE * (end - start):
        part = (end - start) / count
        starts = start + part * np.arange(count) + random.uniform(0, part - _SPAN_SECONDS, count)
        yield tuple((first, first + _SPAN_SECONDS) for first in starts.round(2).tolist())
        count *= _GROWTH


def thinning_for(seconds: float) -> int | None:
    """One window in how many to score, if a recording is long enough for that to save much."""
    factor = int(seconds // _THINNED_SECONDS)
    return factor if factor >= _LEAST_THINNING else None


def costs_as_much_as_thinning(sample: Spans, seconds: float) -> bool:
    return len(sample) * _SPAN_SECONDS > _VOICES_SHARE * seconds


class Thinner:
    """Passes one window in `factor` of each voice. It stands for those up to the next."""

    def __init__(self, factor: int) -> None:
        self._factor = factor
        self._runs: list[list[float]] = []  # for each window passed: the speech that it stands for

    def thin(self, steps: Iterable[Step]) -> Iterator[Step]:
        latest: dict[int, list[float]] = {}
        for step in steps:
            if isinstance(step, End):
                yield step
            elif 0 < len(run := latest.get(step.voice, [])) < self._factor:
                run.append(step.speech_seconds)
            else:
                latest[step.voice] = [step.speech_seconds]
                self._runs.append(latest[step.voice])
                yield step

    def weighted(self, windows: Sequence[ScoredWindow]) -> list[ScoredWindow]:
        """The passed windows, with their seconds in proportion to all that they stand for."""
        return [
            window._replace(rows=window.rows._replace(seconds=np.array([sum(run) / self._factor])))
            for window, run in zip(windows, self._runs, strict=True)
        ]


def of_main_voice(windows: Sequence[ScoredWindow], end: End) -> list[ScoredWindow]:
    voices = np.array([end.voice_of(window.voice) for window in windows], int)
    main = np.bincount(voices, [window.rows.seconds[0] for window in windows], 1).argmax()
    return [window for window, voice in zip(windows, voices, strict=True) if voice == main]


def is_settled(
    windows: Sequence[ScoredWindow], end: End, parameters: Parameters, decision: Decision
) -> bool:
    """Whether other samples like this one would give the same status and dialect.

    Each resample finds its own main voice, so two people who speak about as much must also agree.
    """
    voices = np.array([end.voice_of(window.voice) for window in windows], int)
    if end.error or np.bincount(voices, minlength=1).max() < _LEAST_WINDOWS:
        return False
    rows = Rows.joined([window.rows for window in windows])
    weights = np.random.default_rng(0).gamma(_SHAPE, 1 / _SHAPE, (_RESAMPLES, len(windows)))
    weights[0] = 1  # the sample itself
    seconds = weights * rows.seconds
    main = (seconds @ (voices[:, None] == np.arange(voices.max() + 1))).argmax(axis=1)
    resamples, members = np.nonzero(voices == main[:, None])
    drawn = rows.select(members)._replace(seconds=seconds[resamples, members])
    own, *others = (
        (answer.status, answer.dialect)
        for answer in decision.decide(parameters, accumulate(drawn, resamples, parameters.gate))
    )
    return others.count(own) >= _AGREEMENT * len(others)
