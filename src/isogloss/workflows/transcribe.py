"""The tokens of recordings, with their times."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

from isogloss.audio.decode import AudioFile
from isogloss.audio.windows import Analysis, Windower
from isogloss.core.errors import AudioError, OptionError, if_weights_are_missing
from isogloss.core.options import TrainOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus import Input, load_inputs
from isogloss.corpus.textgrid import Interval
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.given import Given, Needs
from isogloss.frontends.recogniser import Read, Recogniser, timed
from isogloss.runtime.workers import Workers
from isogloss.systems.data import TrainingData
from isogloss.systems.spec import Spec, split_spec
from isogloss.systems.tokens import UNITS, Tokeniser, fit_units
from isogloss.workflows.arguments import running
from isogloss.workflows.material import choose_analysis, usable_clips
from isogloss.workflows.model import Model
from isogloss.workflows.testset import extract_recordings


class Transcription(NamedTuple):
    utterance: Utterance
    tokens: list[str]
    times: list[tuple[float, float]] | None  # seconds into the file, if the source has them
    error: str | None = None


Transcriber = Callable[[Read], Iterable[Interval]]


def transcribe(
    inputs: Input | Iterable[Input], tokens: str | Model = UNITS, **run: Any
) -> Iterator[Transcription]:
    """In input order. `tokens` is a source with any options, as in "FOLDER,precision=int8".

    Units are learned from the inputs, or taken from a model that has them.
    """
    utterances, workers = list(load_inputs(inputs)), Workers.of(**run)
    if isinstance(tokens, Model):
        parts = tokens.listener(workers.device).parts
        part = next((part for part in parts if part.system.reads == "tokens"), None)
        if part is None:
            raise OptionError("That model has no system that reads tokens.")
        front_end, units, analysis = part.front_end, part.parameters, tokens.analysis
    else:
        spec = _source(tokens, utterances)
        front_end = spec.front_end()
    Needs.of([front_end]).check(utterances)
    if isinstance(front_end, Given):
        yield from (_given(front_end, utterance) for utterance in utterances)
        return
    with if_weights_are_missing("--tokens units,frames=mfcc needs no download."):
        front_end.prepare(workers.device)
    with running(workers, len(utterances), [front_end]) as (cache, workers):
        if isinstance(front_end, Recogniser):
            transcriber: Transcriber = front_end.transcribe
        else:
            if not isinstance(tokens, Model):
                clips, _ = usable_clips(utterances, workers, need_labels=False)
                analysis = choose_analysis(clips, TrainOptions(), workers)
                found, _ = extract_recordings(clips, [front_end], analysis, cache, workers)
                entries = [recording.entries[front_end.identity] for recording in found]
                data = TrainingData.plain(entries, cache, workers)
                units = fit_units(data, spec.values()["units"])
            transcriber = partial(_units, front_end, Tokeniser(units), analysis)
        yield from workers.stage("Recognising", partial(_hear, transcriber), utterances)


def _source(tokens: str, utterances: list[Utterance]) -> Spec:
    values = split_spec(f"prlm:tokens={tokens}")[1]
    if any(u.stream(values["tokens"]) for u in utterances):
        values["frames"] = Given.name
    spec = Spec.parse("prlm", values)
    # Here the strings are the result, so a BUT model gives the original's.
    return Spec.parse("prlm", {"precision": "exact"} | values) if spec.frames == "but" else spec


def _given(front_end: Given, utterance: Utterance) -> Transcription:
    stream = utterance.stream(front_end.options.tokens)
    if stream is None:
        return Transcription(utterance, [], None, Needs.of([front_end]).lacking(utterance))
    times = front_end.times(utterance)
    return Transcription(
        utterance, front_end.text(utterance).split(), None if times is None else list(times)
    )


def _units(
    front_end: FrontEnd, tokeniser: Tokeniser, analysis: Analysis, read: Read
) -> Iterator[Interval]:
    for window in Windower(analysis).run(read(analysis.rate)):
        features = front_end.extract(window)
        units, hops = tokeniser.units(
            features, front_end.frame_hops(window, len(features["frames"]))
        )
        yield from timed([tokeniser.names[unit] for unit in units], hops, window.positions)


def _hear(transcriber: Transcriber, utterance: Utterance) -> Transcription:
    start = utterance.start
    try:
        with AudioFile(utterance.path) as file:
            read = partial(file.read, start=start, end=utterance.end, channel=utterance.channel)
            found = list(transcriber(read))
    except AudioError as error:
        return Transcription(utterance, [], None, str(error))
    times = [(round(start + x.start, 6), round(start + x.end, 6)) for x in found]
    return Transcription(utterance, [x.text for x in found], times)
