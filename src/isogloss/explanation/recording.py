"""Which words and stretches of one recording spoke for which dialect."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Unpack

import numpy as np

from isogloss.clips.clip_set import open_clips
from isogloss.core.arrays import Array
from isogloss.core.errors import AudioError
from isogloss.core.keywords import ExplainKeywords
from isogloss.core.result import Result
from isogloss.core.utterance import Utterance
from isogloss.corpus import Input, load_inputs
from isogloss.corpus.textgrid import kind_of_tier
from isogloss.corpus.turns import choose_voices
from isogloss.explanation.examples import Example, Place, examples
from isogloss.explanation.hearing import Hearing, split_options
from isogloss.explanation.tiers import PAUSE, WORDS
from isogloss.frontends.token_stream import WORD_EDGE, TokenStream
from isogloss.inference.decision import Decision
from isogloss.inference.job import Job
from isogloss.inference.scorer import Rows
from isogloss.model.model import Model
from isogloss.runtime.workers import Workers
from isogloss.voices.reader import Reader

STRONGEST = 5  # stretches for each of the likeliest dialects
RIVALS = 3
_TOKENS_PER_STRETCH = 8
_TRANSCRIBED_SECONDS = 300


@dataclass(frozen=True)
class Stretch:
    example: Example  # where it is
    evidence: dict[str, float]  # what it adds to each dialect's log-likelihood; these sum to zero
    stream: str | None = None  # the name of its tokens, if the corpus gave them


@dataclass(frozen=True, repr=False)
class RecordingExplanation:
    """One answer's evidence: `constant` and the stretches add up to `log_likelihoods`."""

    result: Result
    log_likelihoods: dict[str, float]  # centred
    constant: dict[str, float]  # the part that is the same whatever is said
    stretches: list[Stretch]
    words: list[Stretch]  # the same evidence, as far as it falls in a word
    notes: tuple[str, ...]

    def strongest(self, label: str) -> list[Stretch]:
        """The stretches that spoke most for a dialect, and for none of the likeliest more."""
        rivals = list(self.result.probabilities or {})[:RIVALS]
        return [
            self.stretches[i]
            for i in _strongest([x.evidence for x in self.stretches], label, rivals)
        ]


def _strongest(evidence: Sequence[dict[str, float]], label: str, rivals: list[str]) -> list[int]:
    own = (i for i, x in enumerate(evidence) if 0 < x[label] >= max(x[each] for each in rivals))
    return sorted(own, key=lambda i: -evidence[i][label])[:STRONGEST]


def explain_recording(
    model: Model, recording: Input, *, clips: bool = True, **options: Unpack[ExplainKeywords]
) -> RecordingExplanation:
    """Find what each word, second or few tokens added to each dialect's log-likelihood.

    Args:
        model: From `train` or `load_model`.
        recording: An audio file or an `Utterance`.
        clips: Keep the audio of the words, and of the strongest stretches.

    Examples:
        >>> isogloss.write_account(isogloss.explain_recording(model, "call.mp3"), "explanation/")
    """
    whose, settings, workers = split_options(options)
    model.check_voices(whose.voices, bool(whose.turns))
    utterance = choose_voices(load_inputs(recording), whose)[0]
    model.sources.check([utterance])
    hearing = Hearing(model.identifier(workers.device), settings)
    job = Job(hearing.identifier, Decision.make(model.labels))
    result, track = job.single(utterance, workers, Reader(), in_stretches=True)
    if result.probabilities is None:
        raise AudioError(f"{utterance.path or utterance.id}: nothing to explain ({result.status})")
    whole = track.accumulator.means()
    constants = np.array([p.system.constant(p.parameters, len(model.labels)) for p in model.parts])

    # The calibration is linear, so parts add up. Each is taken with the whole's length and novelty.
    def likelihoods_of(additions: Array) -> Array:
        scores = constants + additions
        return model.log_likelihoods(Rows(scores, *(x.repeat(len(scores)) for x in whole[1:])))

    (constant,) = likelihoods_of(np.zeros((1, *constants.shape)))

    def named(values: Array) -> dict[str, float]:
        return dict(zip(model.labels, values.tolist(), strict=True))

    def evidence_of(additions: Sequence[Array] | Array) -> list[dict[str, float]]:
        shaped = np.reshape(additions, (-1, *constants.shape))
        return list(map(named, likelihoods_of(shaped) - constant))

    # What each stretch adds to the systems' mean scores, over their constants.
    places: list[tuple[Place, str | None]] = []
    additions: list[Array] = []
    words: list[Stretch] = []
    of_audio = np.array([[not isinstance(part.source, TokenStream)] for part in model.parts])
    for spans, rows in track.stretches:
        additions += list(
            (rows.scores - constants) * track.accumulator.shares(rows)[:, None, None] * of_audio
        )
        places += [(Place(*span), None) for span in (spans + utterance.start).round(2).tolist()]
    for name, added in _by_token(model, utterance, whole.scores[0] - constants).items():
        for place, own in _token_stretches(utterance, name, added, _TOKENS_PER_STRETCH):
            places.append((place, name))
            additions.append(own)
        if kind_of_tier(name) == WORDS and not words:
            singles, scores = zip(*_token_stretches(utterance, name, added, 1), strict=True)
            pairs = zip(examples(utterance, singles, clips), evidence_of(scores), strict=True)
            words = [Stretch(*pair, name) for pair in pairs]
    if not words and model.sources.audio:
        singles, fused = _spoken_words(hearing, utterance, workers)
        factor = model.confidence(whole)[0] / whole.seconds[0]
        pairs = zip(examples(utterance, singles, clips), map(named, factor * fused), strict=True)
        words = [Stretch(*pair) for pair in pairs]

    evidence, rivals = evidence_of(additions), list(result.probabilities)[:RIVALS]
    strongest = sorted({i for label in rivals for i in _strongest(evidence, label, rivals)})
    cut = dict(enumerate(examples(utterance, [place for place, _ in places], clips=False)))
    cut |= zip(
        strongest, examples(utterance, [places[i][0] for i in strongest], clips), strict=True
    )
    stretches = [Stretch(cut[i], evidence[i], name) for i, (_, name) in enumerate(places)]
    return RecordingExplanation(
        result,
        named(model.log_likelihoods(whole)[0]),
        named(constant),
        stretches,
        words,
        tuple(hearing.notes),
    )


def _spoken_words(
    hearing: Hearing, utterance: Utterance, workers: Workers
) -> tuple[tuple[Place, ...], Array]:
    """The words, and (words, labels) what they added to the fused scores, times speech seconds."""
    parameters = hearing.identifier.parameters
    with open_clips([utterance], parameters.sources, workers, need_labels=False) as opened:
        (clip,) = opened.extracted(hearing.sources, parameters.analysis).clips
        (speaker,) = hearing.hear([[clip]], _TRANSCRIBED_SECONDS, opened.run)
    (heard,) = speaker.recordings
    if (tier := heard.tiers.get(WORDS)) is None or tier.times is None:
        return (), heard.evidence[:0]
    if clip.speech_seconds > _TRANSCRIBED_SECONDS:
        hearing.notes.append(
            f"The words are those of the first {_TRANSCRIBED_SECONDS // 60} minutes of speech."
        )
    kept = np.array([word != PAUSE for word in tier.tokens], bool)
    spans = zip(tier.tokens, tier.times.tolist(), kept, strict=True)
    return tuple(
        Place(start, end, ("", word, "")) for word, (start, end), keep in spans if keep
    ), heard.evidence[kept]


def _by_token(model: Model, utterance: Utterance, totals: Array) -> dict[str, Array]:
    """For each stream, (tokens, parts, labels): each token's share of the parts' `totals`.

    What a word's characters gave goes to that word, so that a stream is explained only once.
    """
    found: dict[str, Array] = {}
    for i, part in enumerate(model.parts):
        stream = part.source
        if isinstance(stream, TokenStream) and (tokens := stream.token_names(utterance)):
            scores = part.system.attributor(part.parameters)(stream.read(utterance), None).parts
            scores = scores + (totals[i] - scores.sum(axis=0)) / len(scores)
            name, owners = stream.options.tokens, np.arange(len(tokens))
            given = utterance.stream(name)
            count = len(given.text.split()) if given else 0
            if stream.options.chars:  # an n-gram is credited where it ends
                edges = np.equal(tokens, WORD_EDGE)
                owners = (edges.cumsum() - edges - 1).clip(0, count - 1)
            np.add.at(
                found.setdefault(name, np.zeros((count, *totals.shape)))[:, i], owners, scores
            )
    return found


def _token_stretches(
    utterance: Utterance, name: str, added: Array, size: int
) -> Iterator[tuple[Place, Array]]:
    """Each `size` tokens of a stream, with the sum of what they `added`."""
    stream = utterance.stream(name)
    assert stream
    tokens, times = stream.text.split(), stream.times
    for first in range(0, len(tokens), size):
        own = slice(first, first + size)
        start, end = (times[own][0][0], times[own][-1][1]) if times else (None, None)
        yield Place(start, end, ("", " ".join(tokens[own]), "")), added[own].sum(axis=0)
