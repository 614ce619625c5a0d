"""Goes through a speaker's recordings, and lines up words, phones and a model's evidence."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress, islice
from typing import NamedTuple

import numpy as np

from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.windows import Window
from isogloss.clips.clip import Clip
from isogloss.core.arrays import Array, Arrays
from isogloss.core.utterance import Interval, Stream, Utterance
from isogloss.explanation.sounds import Sound, SoundSums, Track
from isogloss.explanation.tiers import PAUSE, PHONES, WORDS, Tier, TierKey, plain_word
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.recogniser import Recogniser, runs, timed
from isogloss.frontends.token_stream import TokenStream
from isogloss.inference.identifier import Identifier
from isogloss.inference.scorer import Part
from isogloss.runtime.cache import Cache
from isogloss.stats.ngrams import token_keys
from isogloss.systems.base import Attribution
from isogloss.systems.tokens import Tokeniser
from isogloss.voices.reader import Reader
from isogloss.words.transcriber import Transcriber

Given = Mapping[TierKey, Tier]


class Heard(NamedTuple):
    """One recording, as far as it was listened to."""

    utterance: Utterance
    tiers: dict[TierKey, Tier]
    evidence: Array  # (words, labels): what each added to the fused scores, times speech seconds


class Speaker(NamedTuple):
    recordings: list[Heard]
    sounds: dict[TierKey, dict[str, Sound]]  # for each kind of token that is heard in its frames
    evidence: Array  # (2, labels): the share of the fused scores from speech, and from pauses


class _Rows(NamedTuple):
    """One source's frames or tokens of a recording."""

    moments: Array  # (rows,) the middle of each, in seconds into the file
    speech: Array  # (rows,) which are not in a pause
    hops: list[Array]  # for each window, (rows, 2)
    features: list[Arrays]


@dataclass(frozen=True)
class Listener:
    identifier: Identifier
    cache: Cache
    seconds: float  # the most speech to hear of one speaker
    transcriber: Transcriber | None = None
    recogniser: Recogniser | None = None  # of phones. The clips must have its features.

    def __call__(self, items: Sequence[tuple[Clip, Given]]) -> Speaker:
        """Hear one speaker's clips, each with the tiers that the corpus gave for it."""
        if self.recogniser:
            self.recogniser.prepare(self.identifier.device)  # it may have come from another process
        windows = list(self.windows([clip for clip, _ in items]))
        everything = [window for own in windows for window in own]
        words = self.transcriber.words(everything, self.cache) if self.transcriber else None
        recordings, sums = [], SoundSums(len(self.identifier.parameters.labels))
        for (clip, given), own in zip(items, windows, strict=False):
            # The corpus's tiers end where the listening does.
            end = clip.utterance.start + own[-1].positions[-1] / HOPS_PER_SECOND if own else np.inf
            tiers = {key: tier.until(end) for key, tier in given.items()}
            if words:
                found = list(islice(words, len(own)))
                names = [[plain_word(word.text) for word in each] for each in found]
                hops = [np.array([word[1:] for word in each], int) for each in found]
                tiers[WORDS] = _tier(clip, own, names, hops)
            if self.recogniser:
                tiers[PHONES] = _recognised(self.recogniser, clip, own, self.cache)
            recordings.append(self._hear(clip, own, tiers, sums))
        return Speaker(recordings, sums.sounds(), sums.shares())

    def windows(self, clips: Sequence[Clip]) -> Iterator[list[Window]]:
        """The main voice's windows of each clip in turn, until there is enough speech."""
        left, parameters = self.seconds, self.identifier.parameters
        with Reader() as reader:
            for clip in clips:
                if not self.identifier.sources.audio:
                    yield []
                elif left > 0:
                    count = 1 + int(np.searchsorted(np.cumsum(clip.speech), left))
                    voices = next(iter(clip.features.values())).voices
                    steps = reader.steps(clip.utterance, parameters.analysis)
                    main = islice(compress(steps, (voice == 0 for voice in voices)), count)
                    yield [step for step in main if isinstance(step, Window)]
                    left -= clip.speech_seconds

    def _hear(
        self, clip: Clip, windows: list[Window], tiers: dict[TierKey, Tier], sums: SoundSums
    ) -> Heard:
        parts, utterance = self.identifier.parts[:-1], clip.utterance
        weights, seconds = (
            self.identifier.parameters.calibration.weights,
            [x.speech_seconds for x in windows],
        )
        evidence, sounds = [], []
        for number, part in enumerate(parts):
            if isinstance(part.source, TokenStream):
                text = " ".join(part.source.token_names(utterance))
                tiers[number, 0] = Tier.of_stream(Stream("", text, part.source.times(utterance)))
            elif isinstance(part.source, FrontEnd):
                rows = _rows(part.source, clip, windows, self.cache)
                attribute = part.system.attributor(part.parameters)
                found = [attribute(features, utterance.gender) for features in rows.features]
                own = _tiers_of(part, clip, windows, rows, found, self.cache)
                tiers |= {(number, column): tier for column, tier in enumerate(own)}
                if any(len(x.parts) for x in found):
                    added = np.concatenate(
                        [x.parts * s for x, s in zip(found, seconds, strict=True) if len(x.parts)]
                    )
                    added = weights[number] * (added - added.mean(axis=1, keepdims=True))
                    evidence.append(Track(rows.moments, rows.speech, added))
                if part.source.gives == "frames":
                    # Residuals suffer less from a word's edges being out, but they miss a change
                    # that moves a sound to another mixture.
                    frames = (
                        np.hstack([y for y in (features["frames"], x.residuals) if y is not None])
                        for x, features in zip(found, rows.features, strict=True)
                    )
                    sounds.append(Track(rows.moments, rows.speech, np.concatenate(list(frames))))
        sounded = {
            key: tier
            for key, tier in tiers.items()
            if isinstance(key, str) or has_shared_mixtures(parts[key[0]])
        }
        richest = max(sounds, key=lambda track: track.values.shape[1], default=None)
        sums.add(sounded, evidence, richest, sum(seconds))
        return Heard(utterance, tiers, sums.by_token(tiers.get(WORDS, Tier("", None)), evidence))


def has_shared_mixtures(part: Part) -> bool:
    """Whether the part sorts every dialect's frames into the same mixtures, without any label."""
    return part.system.explains == "mixtures" and not part.system.own_mixtures


def _rows(front_end: FrontEnd, clip: Clip, windows: list[Window], cache: Cache) -> _Rows:
    features = list(islice(clip.features[front_end.identity].read(cache), len(windows)))
    hops = list(map(front_end.row_hops, windows, features, strict=True))
    moments, speech = [], []
    for window, own, arrays in zip(windows, hops, features, strict=True):
        middles = (own.sum(axis=1) // 2).clip(0, len(window.speech) - 1)
        moments.append(clip.utterance.start + (window.positions[middles] + 0.5) / HOPS_PER_SECOND)
        speech.append(arrays["speech"] > 0 if "speech" in arrays else window.speech[middles])
    return _Rows(np.concatenate(moments), np.concatenate(speech), hops, features)


def _tiers_of(
    part: Part,
    clip: Clip,
    windows: list[Window],
    rows: _Rows,
    found: list[Attribution],
    cache: Cache,
) -> Iterator[Tier]:
    """The part's tokens, or its best mixtures: once, or for each label if it has its own."""
    if isinstance(part.source, Recogniser):
        yield _recognised(part.source, clip, windows, cache)
        return
    if part.system.explains == "tokens":
        tokeniser = Tokeniser(part.parameters)
        best = [tokeniser.best_units(features)[:, None] for features in rows.features]
    else:
        best = [own.mixtures for own in found if own.mixtures is not None]
    speech = np.split(rows.speech, np.cumsum([len(own) for own in rows.hops])[:-1])
    for column in range(best[0].shape[1] if best else 0):
        # Counted from 1, so that 0 can be a pause.
        numbers = [(own[:, column] + 1) * mask for own, mask in zip(best, speech, strict=True)]
        units, hops = zip(*map(runs, numbers, rows.hops, strict=True), strict=True)
        names = [[f"u{unit - 1}" if unit else PAUSE for unit in own.tolist()] for own in units]
        yield _tier(clip, windows, names, hops)


def _recognised(recogniser: Recogniser, clip: Clip, windows: list[Window], cache: Cache) -> Tier:
    units, rows = recogniser.units, _rows(recogniser, clip, windows, cache)
    known = dict(zip(token_keys(" ".join(units)).tolist(), units, strict=True))
    keys = (own["tokens"].astype(np.uint64).tolist() for own in rows.features)
    return _tier(clip, windows, [[known[key] for key in own] for own in keys], rows.hops)


def _tier(
    clip: Clip, windows: list[Window], names: Sequence[Sequence[str]], hops: Sequence[Array]
) -> Tier:
    """From each window's tokens, and (tokens, 2) their hops in it."""
    start = clip.utterance.start
    return Tier.of(
        Interval(round(start + x.start, 2), round(start + x.end, 2), x.text)
        for window, own, spans in zip(windows, names, hops, strict=True)
        for x in timed(own, spans, window.positions)
    )
