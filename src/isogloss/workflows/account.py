"""Which stretches of one recording spoke for which dialect."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from isogloss.audio.steps import End, Reader
from isogloss.core.arrays import Array
from isogloss.core.errors import AudioError
from isogloss.core.result import Result
from isogloss.core.utterance import Utterance
from isogloss.corpus import load_inputs
from isogloss.frontends.given import Given
from isogloss.runtime.workers import Workers
from isogloss.stats.novelty import trust
from isogloss.workflows.decision import Decision
from isogloss.workflows.excerpts import Example, example
from isogloss.workflows.listener import Tally
from isogloss.workflows.model import Model

STRONGEST = 5  # stretches for each of the likeliest dialects
RIVALS = 3
_TOKENS_PER_STRETCH = 8


@dataclass(frozen=True)
class Stretch:
    example: Example  # where it is
    evidence: dict[str, float]  # what it adds to each dialect's log-likelihood; these sum to zero


@dataclass(frozen=True)
class Account:
    """`constant` and all the stretches' evidence add up to `log_likelihoods`."""

    result: Result
    log_likelihoods: dict[str, float]  # centred
    constant: dict[str, float]  # the part that is the same whatever is said
    stretches: list[Stretch]


def explain_recording(
    model: Model, recording: Utterance | str | os.PathLike[str], *, clips: bool = True, **run: Any
) -> Account:
    """In stretches of a second or a few tokens. With `clips`, the strongest have audio."""
    utterance = load_inputs(recording)[0]
    model.needs.check([utterance])
    with Workers.of(**run).started() as workers, Reader() as reader:
        listener, tally, end = model.listener(workers.device), Tally(), End()
        if model.needs.audio:
            if len(reader.sides(utterance, None)) > 1:
                raise AudioError(f"{utterance.path} is a two-sided call. Choose with --channel.")
            steps = ((utterance, step) for step in reader.steps(utterance, model.analysis))
            ((_, tally, end),) = listener.tallies(steps, workers, detailed=True)
        else:
            tally = listener.read(utterance)
    result = listener.result(utterance, tally, end, Decision.make(model.labels))
    if tally.evidence is None or result.probabilities is None:
        reason = result.message or f"nothing to explain ({result.status})"
        raise AudioError(f"{utterance.path or utterance.id}: {reason}")

    evidence, calibration = tally.evidence, model.calibration
    gain = calibration.gain(evidence.seconds)[0] * trust(evidence.novelty(model.gate))[0]
    constants = np.array(
        [part.system.constant(part.parameters, len(model.labels)) for part in model.parts]
    )
    heard = [not isinstance(part.front_end, Given) for part in model.parts]

    def named(values: Array) -> dict[str, float]:
        return dict(zip(model.labels, (values - values.mean()).tolist(), strict=True))

    places: list[tuple[Any, ...]] = []  # the start, end and context of each stretch
    values: list[Array] = []
    for cells in tally.cells:
        counted = evidence is tally.heard or cells.evidence.familiar(model.gate)
        shares = gain * counted * cells.evidence.seconds / evidence.seconds[0]
        values += list(
            (calibration.weights * heard) @ (cells.evidence.scores - constants) * shares[:, None]
        )
        places += [
            (round(start, 2), round(end, 2), None)
            for start, end in (cells.spans + utterance.start).tolist()
        ]
    for i, part in enumerate(model.parts):
        if isinstance(front_end := part.front_end, Given) and (
            tokens := front_end.text(utterance).split()
        ):
            parts = part.system.attributor(part.parameters)(front_end.read(utterance), None).parts
            parts = parts + (evidence.scores[0, i] - constants[i] - parts.sum(axis=0)) / len(parts)
            size, times = (
                _TOKENS_PER_STRETCH * (3 if front_end.options.chars else 1),
                front_end.times(utterance),
            )
            for first in range(0, len(tokens), size):
                values.append(
                    gain * calibration.weights[i] * parts[first : first + size].sum(axis=0)
                )
                span = (
                    (times[first][0], times[first : first + size][-1][1]) if times else (None, None)
                )
                places.append((*span, ("", front_end.spelt(tokens[first : first + size]), "")))

    centred = np.array(values) - np.mean(values, axis=1, keepdims=True)
    rivals = [model.labels.index(label) for label in list(result.probabilities)[:RIVALS]]
    strongest = set(np.argsort(-centred[:, rivals], axis=0)[:STRONGEST].ravel().tolist())
    stretches = [
        Stretch(example(utterance, start, end, text, clips and i in strongest), named(own))
        for i, ((start, end, text), own) in enumerate(zip(places, centred, strict=True))
    ]
    return Account(
        result,
        named(model.judge(evidence)[0][0]),
        named(gain * calibration.fuse(constants)),
        stretches,
    )
