"""Which stretches of one recording spoke for which dialect."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from isogloss.core.arrays import Array
from isogloss.core.errors import AudioError
from isogloss.core.keywords import VoiceKeywords
from isogloss.core.result import Result
from isogloss.core.utterance import Utterance
from isogloss.corpus import Input, load_inputs
from isogloss.corpus.turns import choose_voices, split_voice_options
from isogloss.explanation.examples import Example, Place, example
from isogloss.frontends.token_stream import TokenStream
from isogloss.inference.decision import Decision
from isogloss.inference.job import Job
from isogloss.inference.scorer import Part, Rows
from isogloss.model.model import Model
from isogloss.runtime.workers import Workers
from isogloss.voices.reader import Reader

STRONGEST = 5  # stretches for each of the likeliest dialects
RIVALS = 3
_TOKENS_PER_STRETCH = 8


@dataclass(frozen=True)
class Stretch:
    example: Example  # where it is
    evidence: dict[str, float]  # what it adds to each dialect's log-likelihood; these sum to zero


@dataclass(frozen=True)
class RecordingExplanation:
    """One answer's evidence: `constant` and the stretches add up to `log_likelihoods`."""

    result: Result
    log_likelihoods: dict[str, float]  # centred
    constant: dict[str, float]  # the part that is the same whatever is said
    stretches: list[Stretch]


def explain_recording(
    model: Model, recording: Input, *, clips: bool = True, **options: Unpack[VoiceKeywords]
) -> RecordingExplanation:
    """Find what each second, or each few tokens, added to each dialect's log-likelihood.

    Args:
        model: From `train` or `load_model`.
        recording: An audio file or an `Utterance`.
        clips: Keep the audio of the strongest stretches.

    Examples:
        >>> isogloss.write_account(isogloss.explain_recording(model, "call.mp3"), "explanation/")
    """
    whose, run = split_voice_options(options)
    model.check_voices(whose.voices, bool(whose.turns))
    utterance, workers = choose_voices(load_inputs(recording), whose)[0], Workers.of(**run)
    model.sources.check([utterance])
    job = Job(model.identifier(workers.device), Decision.make(model.labels))
    result, track = job.single(utterance, workers, Reader(), in_stretches=True)
    if result.probabilities is None:
        raise AudioError(f"{utterance.path or utterance.id}: nothing to explain ({result.status})")

    # What each stretch adds to the systems' mean scores, over their constants.
    whole = track.accumulator.means()
    constants = np.array([p.system.constant(p.parameters, len(model.labels)) for p in model.parts])
    streams = {i: p.source for i, p in enumerate(model.parts) if isinstance(p.source, TokenStream)}
    places, additions = [], []
    for spans, rows in track.stretches:
        added = (rows.scores - constants) * track.accumulator.shares(rows)[:, None, None]
        added[:, list(streams)] = 0
        additions += list(added)
        places += [Place(start, end) for start, end in (spans + utterance.start).round(2).tolist()]
    for i, stream in streams.items():
        for place, scores in _token_stretches(
            model.parts[i], stream, utterance, whole.scores[0, i] - constants[i]
        ):
            places.append(place)
            additions.append(np.outer(np.arange(len(constants)) == i, scores))

    # The calibration is linear, so these add up. Each is taken with the whole's length and novelty.
    scores = constants + np.array([np.zeros_like(constants), *additions])
    likelihoods = model.log_likelihoods(Rows(scores, *(x.repeat(len(scores)) for x in whole[1:])))
    constant, evidence = likelihoods[0], likelihoods[1:] - likelihoods[0]

    def named(values: Array) -> dict[str, float]:
        return dict(zip(model.labels, values.tolist(), strict=True))

    rivals = [model.labels.index(label) for label in list(result.probabilities)[:RIVALS]]
    strongest = set(np.argsort(-evidence[:, rivals], axis=0)[:STRONGEST].ravel().tolist())
    stretches = [
        Stretch(example(utterance, place, clips and i in strongest), named(evidence[i]))
        for i, place in enumerate(places)
    ]
    return RecordingExplanation(
        result, named(model.log_likelihoods(whole)[0]), named(constant), stretches
    )


def _token_stretches(
    part: Part, stream: TokenStream, utterance: Utterance, total: Array
) -> Iterator[tuple[Place, Array]]:
    """Every few tokens, with their share (labels,) of the part's `total` score."""
    if tokens := stream.token_names(utterance):
        scores = part.system.attributor(part.parameters)(stream.read(utterance), None).parts
        scores = scores + (total - scores.sum(axis=0)) / len(scores)
        size, times = (
            _TOKENS_PER_STRETCH * (3 if stream.options.chars else 1),
            stream.times(utterance),
        )
        for first in range(0, len(tokens), size):
            own = slice(first, first + size)
            start, end = (times[own][0][0], times[own][-1][1]) if times else (None, None)
            yield Place(start, end, ("", stream.spelt(tokens[own]), "")), scores[own].sum(axis=0)
