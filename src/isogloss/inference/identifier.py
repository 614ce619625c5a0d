"""A model at work on one device: from the steps of utterances to their results."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from isogloss.audio.steps import End
from isogloss.clips.clip import Clip
from isogloss.core.errors import if_weights_are_missing
from isogloss.core.result import MIN_SPEECH_SECONDS, Result
from isogloss.core.utterance import Utterance
from isogloss.frontends.sources import Sources, Steps, WindowFeatures
from isogloss.inference.accumulator import Accumulator, accumulate_clips
from isogloss.inference.decision import Decision
from isogloss.inference.parameters import Parameters
from isogloss.inference.scorer import Rows, Scorer, score_clips
from isogloss.inference.stretches import Stretches, split_window
from isogloss.inference.timeline import with_timeline
from isogloss.runtime.run import Run
from isogloss.runtime.workers import Workers, batches
from isogloss.systems.base import Attributor

_WHERE_WEIGHTS_ARE = (
    "Say where the weights that the model was trained with are: --encoder FOLDER, or "
    "--encoder OWNER/NAME@REVISION."
)
ScoredWindow = tuple[Rows, Stretches | None]


@dataclass
class Track:
    """What is kept of an utterance's windows: running means, and if asked a row a second."""

    accumulator: Accumulator
    stretches: list[Stretches] = field(default_factory=list)

    def add(self, rows: Rows, stretches: Stretches | None) -> None:
        self.accumulator.add(rows)
        if stretches:
            self.stretches.append(stretches)

    def copy(self) -> "Track":
        return Track(copy.deepcopy(self.accumulator), list(self.stretches))


class Identifier:
    """Making one may download and convert an encoder. Threads may share it."""

    def __init__(self, parameters: Parameters, device: str) -> None:
        self.parameters, self._device = parameters, device
        # The model's parts and, last, its distance. Their sources are prepared for this device.
        self.parts = [
            replace(part, source=copy.copy(part.source))
            for part in (*parameters.parts, parameters.distance)
        ]
        with if_weights_are_missing(_WHERE_WEIGHTS_ARE):
            for part in self.parts:
                part.source.prepare(device)
        self.sources = Sources.of({p.source.identity: p.source for p in self.parts}.values())
        self._scorer = Scorer(self.parts)

    def __reduce__(self) -> tuple[Any, ...]:
        return Identifier, (self.parameters, self._device)

    def score_clips(self, clips: Sequence[Clip], run: Run) -> Rows:
        """A row for each clip, from its features in the cache."""
        return accumulate_clips(score_clips(self.parts, clips, run), clips, self.parameters.gate)

    def score_steps(
        self, steps: Steps, workers: Workers, in_stretches: bool
    ) -> Iterator[tuple[Utterance, ScoredWindow | End]]:
        """The steps, with each window's row in its place. Batches of them go to the workers."""
        work = partial(self._score_batch, in_stretches)
        for batch in workers.map(work, batches(steps, self.sources.batch)):
            yield from batch

    def new_track(self) -> Track:
        return Track(Accumulator(self.parameters.gate))

    def result(
        self, utterance: Utterance, track: Track, end: End, decision: Decision, timeline: bool
    ) -> Result:
        """The answer for an utterance whose windows have been added to `track`."""
        path, channel = utterance.path or None, utterance.channel
        result = Result(utterance.id, path, "error", channel=channel, speaker=end.speaker)
        if utterance.start or utterance.end is not None:
            result = replace(result, start=utterance.start, end=utterance.end)
        if end.error:
            return replace(result, message=end.error)
        total = track.accumulator.seconds
        means = track.accumulator.means() if total else None
        speech, notes = round(float(means.seconds[0]), 2) if means else 0.0, end.notes
        if left_out := round(total - speech, 1):
            notes += (f"left out {left_out:g} s unlike the training speech, such as music",)
        if end.seconds is not None:
            result = replace(
                result, seconds=round(end.seconds, 3), speech_seconds=speech, notes=notes
            )
        if means is None or speech < MIN_SPEECH_SECONDS:
            result = replace(result, status="too_short" if speech else "no_speech")
        else:
            ((status, dialect, probabilities),) = decision.decide(self.parameters, means)
            result = replace(result, status=status, dialect=dialect, probabilities=probabilities)
        if timeline:
            return with_timeline(result, track.stretches, self.parameters, decision)
        return result

    def _score_batch(
        self, in_stretches: bool, steps: Steps
    ) -> list[tuple[Utterance, ScoredWindow | End]]:
        extracted = list(self.sources.extract(steps))
        windows = [item for _, item in extracted if not isinstance(item, End)]
        scored: list[ScoredWindow] = []
        if windows:
            seconds = np.array([window.speech_seconds for window in windows])
            rows = Rows.of_windows(self._scorer.score(windows), seconds)
            for i, window in enumerate(windows):
                own = Rows(*(column[i : i + 1] for column in rows))
                scored.append((own, self._stretches(window, own) if in_stretches else None))
        waiting = iter(scored)
        return [(u, item if isinstance(item, End) else next(waiting)) for u, item in extracted]

    def _stretches(self, item: WindowFeatures, whole: Rows) -> Stretches | None:
        if item.window is None:
            return None
        located = {}
        for i, attribute in enumerate(self._attributors):
            identity = self._scorer.identities[i]
            if front_end := self.sources.distinct_front_ends.get(identity):
                features = item.features[identity]
                hops = front_end.row_hops(item.window, features)
                located[i] = attribute(features, item.gender).parts, hops
        return split_window(item.window, whole, located)

    @cached_property
    def _attributors(self) -> list[Attributor]:
        return [part.system.attributor(part.parameters) for part in self.parts[:-1]]
