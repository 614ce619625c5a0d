"""Identifying many recordings. Nothing is written to the feature cache."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from isogloss.audio.steps import End, Reader, Step
from isogloss.core.errors import CorpusError, listing
from isogloss.core.result import Result
from isogloss.core.utterance import Channel, Utterance, check_channel
from isogloss.corpus import Input, load_inputs
from isogloss.corpus.ids import check_unambiguous
from isogloss.corpus.rttm import Spans, read_rttm
from isogloss.frontends.batches import batch_size, files_per_process
from isogloss.frontends.extraction import shards_by_file
from isogloss.runtime.workers import Workers
from isogloss.workflows.decision import Decision
from isogloss.workflows.listener import Listener
from isogloss.workflows.model import Model

_FILES_PER_JOB, _MOST_FILES_PER_SHARD = 8, 8


def identify(
    model: Model,
    inputs: Input | Iterable[Input],
    *,
    only: Iterable[str] | None = None,
    prior: Mapping[str, float] | None = None,
    min_confidence: float = 0.0,
    channel: Channel = None,
    timeline: bool = False,
    turns: str | os.PathLike[str] | None = None,
    **run: Any,
) -> Iterator[Result]:
    """A result for each recording, side of a call, or speaker in the RTTM `turns`, in input order.

    A bad file gets the status "error". `run` are the fields of `Workers`.
    """
    decision = Decision.make(model.labels, only, prior, min_confidence)
    utterances = list(load_inputs(inputs))
    model.needs.check(utterances)
    workers = Workers.of(**run).suited_to(len(utterances), files_per_process(model.front_ends))
    speakers = {} if turns is None else match_turns(Path(turns), utterances)
    return Job(model.listener(workers.device), decision, channel, timeline, speakers).run(
        utterances, workers
    )


def match_turns(path: Path, utterances: list[Utterance]) -> dict[str, dict[str, Spans]]:
    """By utterance id. An RTTM names a recording by its id or its file, and cannot hold spaces."""
    turns = read_rttm(path)

    def name_of(u: Utterance) -> str:
        file = Path(u.path)
        names = (u.id, u.path, os.path.splitext(u.path)[0], file.stem, file.name)
        return next((x for name in names if (x := "_".join(name.split())) in turns), "")

    check_unambiguous(path, ((name_of(u), u.path) for u in utterances))
    found = {u.id: turns.get(name_of(u), {}) for u in utterances}
    if len(turns) == len(utterances) == 1 and utterances[0].path == "-":
        return {utterances[0].id: next(iter(turns.values()))}
    if not any(found.values()):
        raise CorpusError(f"{path} has no turns for {utterances[0].id}. It has:{listing(turns, 5)}")
    return found


@dataclass(frozen=True)
class Job:
    listener: Listener
    decision: Decision
    channel: Channel = None
    timeline: bool = False
    turns: Mapping[str, Mapping[str, Spans]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_channel(self.channel)
        self.listener.model.needs.refuse_audio_options(
            channel=self.channel is not None, timeline=self.timeline, turns=self.turns
        )

    def run(self, utterances: list[Utterance], workers: Workers) -> Iterator[Result]:
        count = len(utterances)
        with workers.started() as workers, workers.progress("Identifying", count) as advance:
            if count < _FILES_PER_JOB * workers.count and not workers.remote:
                # Too few to share out evenly: they are decoded here, and their windows shared out.
                results = self.listen(utterances, workers, Reader())
            else:
                most = max(_MOST_FILES_PER_SHARD, batch_size(self.listener.front_ends) // 2)
                most *= 4 if workers.remote else 1
                size = max(1, min(most, count // (_FILES_PER_JOB * workers.count)))
                shards = shards_by_file(utterances, [u.path or u.id for u in utterances], size)
                results = chain.from_iterable(workers.map(self._listen_alone, shards))
            last = None
            for result in results:
                advance(int(result.id != last))
                last = result.id
                yield result

    def listen(
        self, utterances: list[Utterance], workers: Workers, reader: Reader
    ) -> Iterator[Result]:
        if not self.listener.model.needs.audio:
            yield from (self.listener.token_result(u, self.decision) for u in utterances)
            return
        with reader:
            steps = (pair for utterance in utterances for pair in self._steps(utterance, reader))
            yield from self.listener.results(steps, self.decision, workers, self.timeline)

    def _steps(self, utterance: Utterance, reader: Reader) -> Iterator[tuple[Utterance, Step]]:
        model = self.listener.model
        turns = self.turns.get(utterance.id)
        if fault := model.needs.lacking(utterance) or "the RTTM has no turns for it" * (
            turns == {}
        ):
            yield utterance, End(error=fault)
            return
        # Turns say who speaks when, and so take the place of sides.
        for side in reader.sides(
            utterance, "mix" if turns and self.channel is None else self.channel
        ):
            for speaker, spans in turns.items() if turns else [(None, None)]:
                for step in reader.steps(side, model.analysis, spans):
                    yield side, step._replace(speaker=speaker) if isinstance(step, End) else step

    def _listen_alone(self, shard: list[Utterance]) -> list[Result]:
        return list(self.listen(shard, Workers(), Reader()))
