"""Identifying many recordings. Nothing is written to the feature cache."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from isogloss.audio.steps import End, Reader, Step
from isogloss.core.result import Result
from isogloss.core.utterance import Channel, Utterance, check_channel
from isogloss.corpus import Corpus, find_format, load_corpus
from isogloss.corpus.ids import file_ids
from isogloss.frontends.batches import batch_size
from isogloss.frontends.extraction import shards_by_file
from isogloss.runtime.workers import Workers
from isogloss.workflows.decision import Decision
from isogloss.workflows.listener import Listener
from isogloss.workflows.model import Model

Input = Utterance | str | os.PathLike[str]
_FILES_PER_JOB, _MOST_FILES_PER_SHARD = 8, 8


def load_inputs(inputs: Input | Iterable[Input], **corpus_options: Any) -> Corpus:
    """Audio files, folders, manifests and utterances, in order, as one corpus."""
    items = [inputs] if isinstance(inputs, Utterance | str | os.PathLike) else inputs
    utterances: list[Utterance] = []
    loose = []
    for item in items:
        if isinstance(item, Utterance):
            utterances.append(item)
        elif os.path.exists(item) and find_format(Path(item)):
            utterances.extend(load_corpus(item, **corpus_options))
        else:
            loose.append(len(utterances))
            utterances.append(Utterance("", os.fspath(item)))
    for i, name in zip(loose, file_ids([utterances[i].path for i in loose]), strict=True):
        utterances[i] = utterances[i]._replace(id=name)
    return Corpus(utterances)


def identify(
    model: Model,
    inputs: Input | Iterable[Input],
    *,
    only: Iterable[str] | None = None,
    prior: Mapping[str, float] | None = None,
    min_confidence: float = 0.0,
    channel: Channel = None,
    **run: Any,
) -> Iterator[Result]:
    """A result for each recording, or each side of a call, in input order.

    A bad file gets the status "error". `run` are the fields of `Workers`.
    """
    decision = Decision.make(model.labels, only, prior, min_confidence)
    check_channel(channel)
    utterances = list(load_inputs(inputs))
    model.needs.check(utterances)
    workers = Workers.of(**run)
    return _Job(model.listener(workers.device), decision, channel).run(utterances, workers)


@dataclass(frozen=True)
class _Job:
    listener: Listener
    decision: Decision
    channel: Channel

    def run(self, utterances: list[Utterance], workers: Workers) -> Iterator[Result]:
        count = len(utterances)
        with workers.started() as workers, workers.progress("Identifying", count) as advance:
            if count < _FILES_PER_JOB * workers.count:
                # Too few to share out evenly: they are decoded here, and their windows shared out.
                results = self._listen(utterances, workers)
            else:
                most = max(_MOST_FILES_PER_SHARD, batch_size(self.listener.front_ends) // 2)
                size = min(most, count // (_FILES_PER_JOB * workers.count))
                shards = shards_by_file(utterances, [u.path for u in utterances], size)
                results = chain.from_iterable(workers.map(self._listen_alone, shards))
            last = None
            for result in results:
                advance(int(result.id != last))
                last = result.id
                yield result

    def _listen(self, utterances: list[Utterance], workers: Workers) -> Iterator[Result]:
        analysis, needs = self.listener.model.analysis, self.listener.model.needs
        if not needs.audio:
            yield from (self.listener.read(utterance, self.decision) for utterance in utterances)
            return
        with Reader() as reader:

            def steps_of(side: Utterance) -> Iterable[Step]:
                lacking = needs.lacking(side)
                return [End(error=lacking)] if lacking else reader.steps(side, analysis)

            sides = (side for u in utterances for side in reader.sides(u, self.channel))
            steps = ((side, step) for side in sides for step in steps_of(side))
            yield from self.listener.results(steps, self.decision, workers)

    def _listen_alone(self, shard: list[Utterance]) -> list[Result]:
        return list(self._listen(shard, Workers()))
