"""A model at work on one device: from the steps of utterances to their results."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import batched
from typing import Any

import numpy as np

from isogloss.audio.windows import End
from isogloss.clips.clip import Clip
from isogloss.core.errors import if_weights_are_missing
from isogloss.core.result import MIN_SPEECH_SECONDS, Result, Status, Voice
from isogloss.core.utterance import Utterance
from isogloss.frontends.sources import Sources, Steps, WindowFeatures
from isogloss.inference.accumulator import accumulate_clips
from isogloss.inference.decision import Decision
from isogloss.inference.parameters import Parameters
from isogloss.inference.scorer import Rows, Scorer, score_clips
from isogloss.inference.stretches import Stretches, split_window
from isogloss.inference.timeline import with_timeline
from isogloss.inference.track import ScoredWindow, Track, Tracks
from isogloss.runtime.run import Run
from isogloss.runtime.workers import Workers
from isogloss.systems.base import Attributor
from isogloss.voices.segmentation import load_network

_ASK_FOR_A_BUNDLE = (
    "Or get the model as a bundle, which needs no download: run "
    "`isogloss bundle MODEL -o FILE` on a machine that has its networks, or can fetch them."
)
_WHERE_WEIGHTS_ARE = (
    "Say where the weights that the model was trained with are: --encoder FOLDER, or "
    f"--encoder OWNER/NAME@REVISION.\n{_ASK_FOR_A_BUNDLE}"
)
_OWN_REMEDIES = {  # for the sources whose weights are in no bundle
    "but": "Say where your copy of the recogniser is: --encoder FOLDER.",
    "sphinx": "Install the release of pocketsphinx that the model was trained with.",
}
_WORTH_A_NOTE = 1.0  # seconds that were left out


class Identifier:
    """Making one may download and convert an encoder. Threads may share it."""

    def __init__(self, parameters: Parameters, device: str) -> None:
        self.parameters, self.device = parameters, device
        # The model's parts and, last, its distance. Their sources are prepared for this device.
        self.parts = [
            replace(part, source=copy.copy(part.source))
            for part in (*parameters.parts, parameters.distance)
        ]
        if parameters.networks:
            parameters.networks.unpack()
        for part in self.parts:
            with if_weights_are_missing(_OWN_REMEDIES.get(part.source.name, _WHERE_WEIGHTS_ARE)):
                part.source.prepare(device)
        if parameters.analysis.detector == "neural":
            with if_weights_are_missing(_ASK_FOR_A_BUNDLE):
                load_network()
        self.sources = Sources.of({p.source.identity: p.source for p in self.parts}.values())
        self._scorer = Scorer(self.parts, device)

    def __reduce__(self) -> tuple[Any, ...]:
        """Workers share the cache, so a bundle's networks need not travel."""
        return Identifier, (replace(self.parameters, networks=None), self.device)

    def score_clips(self, clips: Sequence[Clip], run: Run) -> Rows:
        """A row for each clip, from its features in the cache."""
        return accumulate_clips(score_clips(self.parts, clips, run), clips, self.parameters.gate)

    def score_steps(
        self, steps: Steps, workers: Workers, in_stretches: bool
    ) -> Iterator[tuple[Utterance, ScoredWindow | End]]:
        """The steps, with each window's row in its place. Batches of them go to the workers."""
        work = partial(self._score_batch, in_stretches)
        for batch in workers.map(work, batched(steps, self.sources.batch)):
            yield from batch

    def new_tracks(self) -> Tracks:
        return Tracks(self.parameters.gate)

    def results(
        self,
        utterance: Utterance,
        tracks: Tracks,
        end: End,
        decision: Decision,
        timeline: bool,
        each: bool = False,
        pooled: bool = False,
    ) -> list[Result]:
        """The answer for an utterance whose windows are in `tracks`, or one for `each` voice.

        Those that are to be `pooled` keep their accumulators.
        """
        result = Result(
            utterance.id,
            utterance.path or None,
            "error",
            channel=utterance.channel,
            columns=utterance.details() or None,
        )
        if utterance.start or utterance.end is not None:
            result = replace(result, start=utterance.start, end=utterance.end)
        if end.error:
            speaker = end.speakers[0] if each and end.speakers else None
            return [replace(result, message=end.error, speaker=speaker)]
        voices = tracks.by_voice(end)
        if end.seconds is not None:
            scraps = tracks.seconds - sum(track.accumulator.seconds for track in voices)
            result = replace(result, seconds=round(end.seconds, 3), notes=_notes(end, scraps))
        results = [self.decided(result, track, decision) for track in voices]
        if pooled:
            results = [
                replace(x, accumulator=own.accumulator)
                for x, own in zip(results, voices, strict=True)
            ]
        if not each:
            several = tuple(
                Voice(
                    str(x.speaker),
                    x.speech_seconds or 0,
                    x.status,
                    x.dialect,
                    x.probabilities,
                    x.other,
                )
                for x in results
            )
            results = [replace(results[0], speaker=None, voices=several if several[1:] else None)]
        if timeline:
            return [with_timeline(x, voices, self.parameters, decision, each) for x in results]
        return results

    def decided(self, result: Result, track: Track, decision: Decision) -> Result:
        """The result with one voice's answer."""
        total = track.accumulator.seconds
        means = track.accumulator.means() if total else None
        speech, notes = round(float(means.seconds[0]), 2) if means else 0.0, result.notes
        if left_out := round(total - speech, 1):
            notes += (f"left out {left_out:g} s unlike the training speech, such as music",)
        if result.seconds is not None:
            result = replace(result, speech_seconds=speech, notes=notes)
        if means is None or speech < MIN_SPEECH_SECONDS:
            status: Status = "too_short" if speech else "no_speech"
            return replace(result, status=status, speaker=track.speaker)
        (answer,) = decision.decide(self.parameters, means)
        novelty = float(self.parameters.novelty(means)[0])
        result = replace(result, notes=result.notes + self.parameters.notes)
        return replace(result, **answer._asdict(), speaker=track.speaker, novelty=novelty)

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
                own = rows.select(slice(i, i + 1))
                stretches = self._stretches(window, own) if in_stretches else None
                scored.append(
                    ScoredWindow(own, stretches, window.window.voice if window.window else 0)
                )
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


def _notes(end: End, scraps: float) -> tuple[str, ...]:
    """What was wrong with a recording, and what the detector left out of it."""
    left_out = {
        "of music or noise": end.non_speech_seconds,
        "where people speak at once": end.overlap_seconds,
        "unlike any of its voices": scraps,
    }
    told = (f"left out {x:.0f} s {what}" for what, x in left_out.items() if x >= _WORTH_A_NOTE)
    return (*end.notes, *told)
