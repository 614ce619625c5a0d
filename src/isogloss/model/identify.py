"""Identifying many recordings."""

from collections.abc import Generator, Iterable, Mapping
from pathlib import Path
from typing import Any, Unpack

import isogloss
from isogloss.core.errors import OptionError
from isogloss.core.keywords import RunKeywords, StrPath
from isogloss.core.result import Result
from isogloss.core.utterance import Channel, Voices
from isogloss.corpus import Input, load_inputs
from isogloss.corpus.turns import match_turns
from isogloss.inference.conditions import watching_conditions
from isogloss.inference.decision import Decision
from isogloss.inference.job import Job
from isogloss.inference.pooling import by_speaker
from isogloss.model.model import Model
from isogloss.runtime.workers import Workers


class Results(Generator[Result]):
    """An iterator of results, which are worked out as they are asked for."""

    def __init__(self, results: Generator[Result], rows: int) -> None:
        self._results, self._rows = results, rows

    def send(self, value: None) -> Result:
        return self._results.send(value)

    def throw(self, *error: Any) -> Result:
        return self._results.throw(*error)

    def __repr__(self) -> str:
        return f"<Results for {self._rows} rows: iterate over them, or call to_pandas()>"

    def to_pandas(self) -> Any:
        """A frame of the results that remain, with the corpus's own columns."""
        return isogloss.to_pandas(self)


def identify(
    model: Model,
    inputs: Input | Iterable[Input],
    *,
    only: Iterable[str] | None = None,
    prior: Mapping[str, float] | None = None,
    min_confidence: float = 0.0,
    channel: Channel = None,
    timeline: bool = False,
    per_speaker: bool = False,
    turns: StrPath | None = None,
    voices: Voices | None = None,
    until_sure: bool = False,
    **run: Unpack[RunKeywords],
) -> Results:
    """Tell the dialect of each recording, side of a call or speaker, in input order.

    A bad file gets the status `error`, and ends nothing. If the recordings as a whole are unlike
    those of training, a warning is logged after the last.

    Args:
        model: From `train` or `load_model`.
        inputs: Audio files, folders, manifests, utterances, or a frame.
        channel: As for `Model.identify`, or `"each"`. By default, each side of a two-sided call.
        per_speaker: One result for each speaker, from all their speech, once all is read.
        turns: Who speaks when: an RTTM, a TextGrid, an ELAN file, or a folder of them.
        voices: As for `Model.identify`, or `"each"` for a result each: the default with `turns`.

    The other keywords are those of `Model.identify`.

    Examples:
        >>> [result.dialect for result in isogloss.identify(model, "recordings/")]
        ['North', 'South', None]
    """
    decision = Decision.make(model.labels, only, prior, min_confidence)
    utterances = list(corpus := load_inputs(inputs))
    if per_speaker:
        corpus.require_settled()
        if timeline:
            raise OptionError("A timeline is of one recording, and not of all a speaker's.")
    model.sources.check(utterances)
    workers = Workers.of(**run).feeding_device(len(utterances))
    speakers = {} if turns is None else match_turns(Path(turns), utterances)
    identifier = model.identifier(workers.device)
    # Only now, since a network that was just loaded rules out forking.
    workers = workers.suited_to(len(utterances), model.sources.files_per_process)
    job = Job(identifier, decision, channel, timeline, speakers, voices, per_speaker, until_sure)
    results = watching_conditions(job.run(utterances, workers), model.record.accuracy)
    if per_speaker:
        results = by_speaker(results, {u.id: u for u in utterances}, identifier, decision)
    return Results(results, len(utterances))
