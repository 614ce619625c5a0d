"""A model at work on one device: from the steps of utterances to their results."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from isogloss.audio.steps import End, Step
from isogloss.core.arrays import Arrays
from isogloss.core.errors import if_weights_are_missing
from isogloss.core.result import MIN_SPEECH_SECONDS, Result
from isogloss.core.utterance import Utterance
from isogloss.frontends.batches import Heard, batch_size, batches, distinct, hear
from isogloss.frontends.extraction import Extracted
from isogloss.frontends.given import Given
from isogloss.runtime.cache import Cache
from isogloss.runtime.workers import Workers
from isogloss.stats.novelty import enough_familiar
from isogloss.systems.base import Attributor
from isogloss.workflows.cells import Cells, split_window
from isogloss.workflows.decision import Decision
from isogloss.workflows.excerpts import row_hops
from isogloss.workflows.parts import Evidence
from isogloss.workflows.timeline import with_timeline

if TYPE_CHECKING:
    from isogloss.workflows.model import Model

_WHERE_WEIGHTS_ARE = (
    "Say where the weights that the model was trained with are: --encoder FOLDER, or "
    "--encoder OWNER/NAME@REVISION."
)


@dataclass
class Tally:
    """What is kept of an utterance's windows: running totals, and if asked a row a second."""

    heard: Evidence | None = None  # of all the windows
    familiar: Evidence | None = None  # of those that the gate admits
    cells: list[Cells] = field(default_factory=list)

    def add(self, other: "Tally") -> None:
        self.heard = _joined(self.heard, other.heard)
        self.familiar = _joined(self.familiar, other.familiar)
        self.cells += other.cells

    @property
    def seconds(self) -> float:
        """Of all that was taken for speech."""
        return 0.0 if self.heard is None else float(self.heard.seconds[0])

    @property
    def evidence(self) -> Evidence | None:
        """What the answer rests on. A jingle or a ring tone would outweigh minutes of speech."""
        if self.familiar and enough_familiar(self.familiar.seconds, np.array(self.seconds))[0]:
            return self.familiar
        return self.heard


def _joined(first: Evidence | None, second: Evidence | None) -> Evidence | None:
    return first + second if first and second else first or second


class Listener:
    """Making one may download and convert an encoder. Threads may share it."""

    def __init__(self, model: "Model", device: str) -> None:
        self.model, self._device = model, device
        self.parts = [
            replace(p, front_end=copy.copy(p.front_end)) for p in (*model.parts, model.distance)
        ]
        with if_weights_are_missing(_WHERE_WEIGHTS_ARE):
            for part in self.parts:
                part.front_end.prepare(device)
        self.front_ends = distinct(part.front_end for part in self.parts)
        self._hearers = [f for f in self.front_ends if not isinstance(f, Given)]
        self._given = [f for f in self.front_ends if isinstance(f, Given)]
        identities = [f.identity for f in (*self._hearers, *self._given)]
        self._sources = [identities.index(part.front_end.identity) for part in self.parts]
        self._scorers = [part.system.scorer(part.parameters) for part in self.parts]

    def __reduce__(self) -> tuple[Any, ...]:
        return Listener, (self.model, self._device)

    @cached_property
    def _attributors(self) -> list[Attributor]:
        return [part.system.attributor(part.parameters) for part in self.parts[:-1]]

    def weigh(self, clips: Sequence[Extracted], cache: Cache, workers: Workers) -> Evidence:
        """The evidence of clips whose features are in the cache."""
        scored = [part.score_windows(clips, cache, workers) for part in self.parts]
        return Evidence.of_windows(scored, clips, self.model.gate)

    def read(self, utterance: Utterance) -> Tally:
        """For a model that needs only tokens."""
        seconds = self.model.needs.seconds(utterance)
        return Tally(self._weigh((), utterance, seconds) if seconds else None)

    def token_result(self, utterance: Utterance, decision: Decision) -> Result:
        end = End(error=self.model.needs.lacking(utterance))
        return self.result(utterance, self.read(utterance), end, decision)

    def tallies(
        self, steps: Iterable[tuple[Utterance, Step]], workers: Workers, detailed: bool = False
    ) -> Iterator[tuple[Utterance, Tally, End]]:
        total = Tally()
        work = partial(self._hear, detailed)
        for batch in workers.map(work, batches(steps, batch_size(self.front_ends))):
            for utterance, item in batch:
                if isinstance(item, End):
                    yield utterance, total, item
                    total = Tally()
                else:
                    total.add(item)

    def _hear(
        self, detailed: bool, batch: list[tuple[Utterance, Step]]
    ) -> list[tuple[Utterance, Tally | End]]:
        heard = hear(self._hearers, [step for _, step in batch])
        return [
            (utterance, item if isinstance(item, End) else self._tally(item, utterance, detailed))
            for (utterance, _), item in zip(batch, heard, strict=True)
        ]

    def _tally(self, heard: Heard, utterance: Utterance, detailed: bool) -> Tally:
        window, features = heard
        evidence = self._weigh(features, utterance, window.speech_seconds)
        familiar = evidence if evidence.familiar(self.model.gate)[0] else None
        if not detailed:
            return Tally(evidence, familiar)
        located = {
            i: (
                attribute(features[at], utterance.gender).parts,
                row_hops(self._hearers[at], window, features[at]),
            )
            for i, (attribute, at) in enumerate(zip(self._attributors, self._sources, strict=False))
            if at < len(features)
        }
        return Tally(evidence, familiar, [split_window(window, evidence, located)])

    def _weigh(self, heard: Sequence[Arrays], utterance: Utterance, speech: float) -> Evidence:
        features = [*heard, *(front_end.read(utterance) for front_end in self._given)]
        *scores, distance = (
            score(features[at], utterance.gender)[0]
            for at, score in zip(self._sources, self._scorers, strict=True)
        )
        seconds = np.array([speech])
        return Evidence(np.array([scores]), distance.astype(float), seconds, seconds)

    def result(
        self,
        utterance: Utterance,
        tally: Tally,
        end: End,
        decision: Decision,
        timeline: bool = False,
    ) -> Result:
        result = self._answer(utterance, tally, end, decision)
        return with_timeline(result, tally.cells, self.model, decision) if timeline else result

    def _answer(self, utterance: Utterance, tally: Tally, end: End, decision: Decision) -> Result:
        path, channel = utterance.path or None, utterance.channel
        result = Result(utterance.id, path, "error", channel=channel, speaker=end.speaker)
        if utterance.start or utterance.end is not None:
            result = replace(result, start=utterance.start, end=utterance.end)
        if end.error:
            return replace(result, message=end.error)
        evidence, notes = tally.evidence, end.notes
        speech = 0.0 if evidence is None else round(float(evidence.seconds[0]), 2)
        if strange := round(tally.seconds - speech, 1):
            notes += (f"left out {strange:g} s unlike the training speech, such as music",)
        if self.model.needs.audio:
            result = replace(
                result, seconds=round(end.seconds, 3), speech_seconds=speech, notes=notes
            )
        if evidence is None or speech < MIN_SPEECH_SECONDS:
            return replace(result, status="too_short" if speech else "no_speech")
        likelihoods, refused = self.model.judge(evidence)
        status, probabilities = decision.decide(likelihoods[0], refused[0])
        dialect = next(iter(probabilities)) if status == "ok" else None
        return replace(result, status=status, dialect=dialect, probabilities=probabilities)

    def results(
        self,
        steps: Iterable[tuple[Utterance, Step]],
        decision: Decision,
        workers: Workers,
        timeline: bool = False,
    ) -> Iterator[Result]:
        for utterance, tally, end in self.tallies(steps, workers, timeline):
            yield self.result(utterance, tally, end, decision, timeline)
