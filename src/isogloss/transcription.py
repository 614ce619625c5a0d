"""The tokens of recordings, with their times."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import NamedTuple, Unpack

from isogloss.audio.decode import AudioFile
from isogloss.audio.windows import Analysis, Windower
from isogloss.clips.analysis import choose_analysis
from isogloss.clips.clip_set import ClipSet
from isogloss.core.errors import AudioError, OptionError, if_weights_are_missing
from isogloss.core.keywords import RunKeywords
from isogloss.core.options import TrainOptions
from isogloss.core.utterance import Interval, Utterance
from isogloss.corpus import Input, load_inputs
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.recogniser import Read, Recogniser, timed
from isogloss.frontends.sources import Sources
from isogloss.frontends.token_stream import TokenStream
from isogloss.model.model import Model
from isogloss.runtime.run import start_run
from isogloss.runtime.workers import Workers
from isogloss.systems import DEFAULT_TOKEN_SYSTEM
from isogloss.systems.data import TrainingData
from isogloss.systems.spec import Spec, source_type, split_spec
from isogloss.systems.tokens import UNITS, Tokeniser, fit_units


class Transcription(NamedTuple):
    """One recording's tokens, or in `error` why it has none."""

    utterance: Utterance
    tokens: list[str]
    times: list[tuple[float, float]] | None  # seconds into the file, if the source has them
    error: str | None = None


Transcriber = Callable[[Read], Iterable[Interval]]


def transcribe(
    inputs: Input | Iterable[Input], tokens: str | Model = UNITS, **run: Unpack[RunKeywords]
) -> Iterator[Transcription]:
    """Give the phones, or other tokens, of each recording, in input order.

    Args:
        inputs: Audio files, folders, manifests or utterances.
        tokens: A source with any options, as in `"PHN_HU,precision=int8"`, or a model whose tokens
            to use. `"units"` are learned from the inputs.

    Examples:
        >>> next(isogloss.transcribe("call.wav", "sphinx")).tokens
        ['SIL', 'HH', 'AH', 'L', 'OW']
    """
    utterances, workers = list(load_inputs(inputs)), Workers.of(**run)
    if isinstance(tokens, Model):
        parts = tokens.identifier(workers.device).parts
        part = next((part for part in parts if part.system.reads == "tokens"), None)
        if part is None:
            raise OptionError("That model has no system that reads tokens.")
        source, units, analysis = part.source, part.parameters, tokens.analysis
    else:
        spec = _spec(tokens, utterances)
        source = spec.source()
    sources = Sources.of([source])
    sources.check(utterances)
    if sources.streams:
        yield from (_from_stream(sources, utterance) for utterance in utterances)
        return
    with if_weights_are_missing("--tokens units,frames=mfcc needs no download."):
        source.prepare(workers.device)
    with start_run(workers, len(utterances), sources.files_per_process) as started:
        if isinstance(source, Recogniser):
            transcriber: Transcriber = source.transcribe
        else:
            if not isinstance(tokens, Model):
                clips = ClipSet.open(
                    utterances, sources, started, need_labels=False
                ).without_repeats()
                analysis = choose_analysis(clips, TrainOptions())
                entries = [
                    x.features[source.identity] for x in clips.extracted(sources, analysis).clips
                ]
                units = fit_units(TrainingData.plain(entries, *started), spec.values()["units"])
            transcriber = partial(_units, sources.front_ends[0], Tokeniser(units), analysis)
        yield from started.workers.stage(
            "Recognising", partial(_from_audio, transcriber), utterances
        )


def _spec(tokens: str, utterances: list[Utterance]) -> Spec:
    name, values = split_spec(f"{DEFAULT_TOKEN_SYSTEM}:tokens={tokens}")
    if any(u.stream(values["tokens"]) for u in utterances):
        values["frames"] = TokenStream.name
    return Spec.parse(name, {**source_type(name, values).transcription_defaults, **values})


def _from_stream(sources: Sources, utterance: Utterance) -> Transcription:
    (stream,) = sources.streams
    times = stream.times(utterance)
    tokens, error = stream.token_names(utterance), sources.lacking(utterance)
    return Transcription(utterance, tokens, None if times is None else list(times), error)


def _units(
    front_end: FrontEnd, tokeniser: Tokeniser, analysis: Analysis, read: Read
) -> Iterator[Interval]:
    for window in Windower(analysis).run(read(analysis.rate)):
        features = front_end.extract(window)
        units, hops = tokeniser.units(
            features, front_end.frame_hops(window, len(features["frames"]))
        )
        yield from timed([tokeniser.names[unit] for unit in units], hops, window.positions)


def _from_audio(transcriber: Transcriber, utterance: Utterance) -> Transcription:
    start = utterance.start
    try:
        with AudioFile(utterance.path) as file:
            read = partial(file.read, start=start, end=utterance.end, channel=utterance.channel)
            found = list(transcriber(read))
    except AudioError as error:
        return Transcription(utterance, [], None, str(error))
    times = [(round(start + x.start, 6), round(start + x.end, 6)) for x in found]
    return Transcription(utterance, [x.text for x in found], times)
