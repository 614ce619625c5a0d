"""Identifying many recordings."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Unpack

from isogloss.core.keywords import RunKeywords, StrPath
from isogloss.core.result import Result
from isogloss.core.utterance import Channel, Voices
from isogloss.corpus import Input, load_inputs
from isogloss.corpus.turns import match_turns
from isogloss.inference.conditions import watching_conditions
from isogloss.inference.decision import Decision
from isogloss.inference.job import Job
from isogloss.model.model import Model
from isogloss.runtime.workers import Workers


def identify(
    model: Model,
    inputs: Input | Iterable[Input],
    *,
    only: Iterable[str] | None = None,
    prior: Mapping[str, float] | None = None,
    min_confidence: float = 0.0,
    channel: Channel = None,
    timeline: bool = False,
    turns: StrPath | None = None,
    voices: Voices | None = None,
    **run: Unpack[RunKeywords],
) -> Iterator[Result]:
    """Tell the dialect of each recording, side of a call or speaker, in input order.

    A bad file gets the status `error`, and ends nothing. If the recordings as a whole are unlike
    those of training, a warning is logged after the last.

    Args:
        model: From `train` or `load_model`.
        inputs: Audio files, folders, manifests or utterances.
        channel: As for `Model.identify`, or `"each"`. By default, each side of a two-sided call.
        turns: Who speaks when: an RTTM, a TextGrid, or a folder of either.
        voices: As for `Model.identify`, or `"each"` for a result each: the default with `turns`.

    The other keywords are those of `Model.identify`.

    Examples:
        >>> [result.dialect for result in isogloss.identify(model, "recordings/")]
        ['North', 'South', None]
    """
    decision = Decision.make(model.labels, only, prior, min_confidence)
    utterances = list(load_inputs(inputs))
    model.sources.check(utterances)
    workers = Workers.of(**run).suited_to(len(utterances), model.sources.files_per_process)
    speakers = {} if turns is None else match_turns(Path(turns), utterances)
    job = Job(model.identifier(workers.device), decision, channel, timeline, speakers, voices)
    return watching_conditions(job.run(utterances, workers), model.record.accuracy)
