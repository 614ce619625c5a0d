"""A model at work on one device: from the steps of utterances to their results."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from isogloss.audio.steps import End, Step
from isogloss.core.arrays import Arrays
from isogloss.core.result import MIN_SPEECH_SECONDS, Result
from isogloss.core.utterance import Utterance
from isogloss.frontends.batches import Heard, batch_size, batches, distinct, hear
from isogloss.frontends.extraction import Extracted
from isogloss.frontends.given import Given
from isogloss.runtime.cache import Cache
from isogloss.runtime.workers import Workers
from isogloss.workflows.decision import Decision
from isogloss.workflows.parts import Evidence

if TYPE_CHECKING:
    from isogloss.workflows.model import Model


class Listener:
    """Making one may download and convert an encoder. Threads may share it."""

    def __init__(self, model: "Model", device: str) -> None:
        self.model, self._device = model, device
        self.parts = [
            replace(p, front_end=copy.copy(p.front_end)) for p in (*model.parts, model.distance)
        ]
        for part in self.parts:
            part.front_end.prepare(device)
        self.front_ends = distinct(part.front_end for part in self.parts)
        self._hearers = [f for f in self.front_ends if not isinstance(f, Given)]
        self._scorers = [part.system.scorer(part.parameters) for part in self.parts]

    def __reduce__(self) -> tuple[Any, ...]:
        return Listener, (self.model, self._device)

    def weigh(self, clips: Sequence[Extracted], cache: Cache, workers: Workers) -> Evidence:
        """The evidence of clips whose features are in the cache."""
        *scores, distances = (part.score_clips(clips, cache, workers)[:, 0] for part in self.parts)
        return Evidence.of_clips(np.stack(scores, axis=1), distances[:, 0], clips)

    def results(
        self, steps: Iterable[tuple[Utterance, Step]], decision: Decision, workers: Workers
    ) -> Iterator[Result]:
        """Only a running total is kept of each utterance, so it may be of any length."""
        total = None
        for batch in workers.map(self._hear, batches(steps, batch_size(self.front_ends))):
            for utterance, item in batch:
                if isinstance(item, End):
                    yield self._result(utterance, total, item, decision)
                    total = None
                else:
                    total = item if total is None else total + item

    def _hear(self, batch: list[tuple[Utterance, Step]]) -> list[tuple[Utterance, Evidence | End]]:
        heard = hear(self._hearers, [step for _, step in batch])
        return [
            (utterance, item if isinstance(item, End) else self._weigh_window(item, utterance))
            for (utterance, _), item in zip(batch, heard, strict=True)
        ]

    def _weigh_window(self, heard: Heard, utterance: Utterance) -> Evidence:
        features = {f.identity: x for f, x in zip(self._hearers, heard.features, strict=True)}
        return self._weigh(features, utterance, heard.window.speech_seconds)

    def _weigh(self, heard: dict[object, Arrays], utterance: Utterance, speech: float) -> Evidence:
        given = {f.identity: f.read(utterance) for f in self.front_ends if isinstance(f, Given)}
        *scores, distance = (
            score((heard | given)[part.front_end.identity], utterance.gender)[0]
            for part, score in zip(self.parts, self._scorers, strict=True)
        )
        seconds = np.array([speech])
        return Evidence(np.array([scores]), distance.astype(float), seconds, seconds)

    def read(self, utterance: Utterance, decision: Decision) -> Result:
        """The result of a model that needs only tokens. It has no seconds to report."""
        needs = self.model.needs
        seconds, end = needs.seconds(utterance), End(error=needs.lacking(utterance))
        evidence = self._weigh({}, utterance, seconds) if seconds else None
        result = self._result(utterance, evidence, end, decision)
        return replace(result, seconds=None, speech_seconds=None)

    def _result(
        self, utterance: Utterance, evidence: Evidence | None, end: End, decision: Decision
    ) -> Result:
        result = Result(utterance.id, utterance.path or None, "error", channel=utterance.channel)
        if utterance.start or utterance.end is not None:
            result = replace(result, start=utterance.start, end=utterance.end)
        if end.error:
            return replace(result, message=end.error)
        speech = 0.0 if evidence is None else round(float(evidence.seconds[0]), 2)
        result = replace(
            result, seconds=round(end.seconds, 3), speech_seconds=speech, notes=end.notes
        )
        if evidence is None or speech < MIN_SPEECH_SECONDS:
            return replace(result, status="too_short" if speech else "no_speech")
        likelihoods, refused = self.model.judge(evidence)
        status, probabilities = decision.decide(likelihoods[0], refused[0])
        dialect = next(iter(probabilities)) if status == "ok" else None
        return replace(result, status=status, dialect=dialect, probabilities=probabilities)
