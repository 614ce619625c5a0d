"""Where an explanation's words and phones come from: the corpus, Whisper or a recogniser."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import batched, chain
from typing import Any

from isogloss.clips.clip import Clip
from isogloss.core.errors import CorpusError, ModelError, OptionError
from isogloss.core.options import ExplainOptions, VoiceOptions
from isogloss.corpus.annotations import Annotations, Kind
from isogloss.corpus.textgrid import kind_of_tier
from isogloss.corpus.turns import split_voice_options
from isogloss.explanation.listener import Given, Listener, Speaker
from isogloss.explanation.tiers import PHONES, WORDS, Tier, TierKey, plain_words
from isogloss.frontends.encoder import Encoder, EncoderOptions
from isogloss.frontends.encoder.checkpoint import Checkpoint, anchored, find_checkpoint
from isogloss.frontends.recogniser import Recogniser
from isogloss.frontends.sources import Sources
from isogloss.inference.identifier import Identifier
from isogloss.runtime.run import Run
from isogloss.runtime.workers import Workers
from isogloss.systems.spec import Spec, split_spec
from isogloss.words.transcriber import Transcriber

log = logging.getLogger("isogloss")

CORPUS = "the corpus"
_LANGUAGE_VOTERS = 8  # speakers. By one alone, a strong accent is often taken for its language.
_BASE = "openai/whisper-base"
_SPEAKERS_PER_SHARD = 64  # without audio


def split_options(keywords: Mapping[str, Any]) -> tuple[VoiceOptions, ExplainOptions, Workers]:
    workers, values = Workers.split_from(keywords)
    whose, values = split_voice_options(values)
    return whose, ExplainOptions.parse(values), workers


@dataclass
class Hearing:
    """Hears speakers with a model, and keeps a note of where their words and phones came from."""

    identifier: Identifier
    options: ExplainOptions
    origins: dict[str, str] = field(default_factory=dict)  # by WORDS and PHONES
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        options = self.options
        self._annotations = Annotations(
            options.annotations, {"words": options.word_tier, "phones": options.phone_tier}
        )
        self._recogniser = self._named_recogniser()
        named = options.transcriber not in ("auto", "none")
        self._checkpoint = find_checkpoint(anchored(options.transcriber)) if named else None
        self.identifier.sources.refuse_audio_options(
            transcriber=named, language=options.language, phones=options.phones
        )

    @property
    def sources(self) -> Sources:
        """What the clips must have features of."""
        sources = self.identifier.sources
        return Sources.of(
            [*sources.front_ends, *sources.streams, *filter(None, [self._recogniser])]
        )

    def hear(self, speakers: Sequence[Sequence[Clip]], seconds: float, run: Run) -> list[Speaker]:
        """Up to so many `seconds` of each speaker's speech. Dialects should take turns."""
        clips = sorted(chain.from_iterable(speakers), key=lambda clip: clip.utterance.path)
        given: dict[str, dict[TierKey, Tier]] = {clip.utterance.id: {} for clip in clips}
        if not self._checkpoint:
            self._annotate(clips, "words", given)
        if not self._recogniser:
            self._annotate(clips, "phones", given)
        listener = Listener(self.identifier, run.cache, seconds)
        own = (part.source for part in self.identifier.parts if isinstance(part.source, Recogniser))
        if PHONES not in self.origins and (recogniser := self._recogniser or next(own, None)):
            listener, self.origins[PHONES] = (
                replace(listener, recogniser=recogniser),
                recogniser.title,
            )
        if WORDS not in self.origins and self.identifier.sources.audio:
            listener = replace(listener, transcriber=self._transcriber(listener, speakers, run))
        if self.options.language and not listener.transcriber:
            raise OptionError("`language` is for Whisper, and here nothing is transcribed.")
        items = [[(clip, given[clip.utterance.id]) for clip in own] for own in speakers]
        shards = list(batched(items, 1 if self.identifier.sources.audio else _SPEAKERS_PER_SHARD))
        stage = "Transcribing" if listener.transcriber else "Attributing scores"
        return list(chain.from_iterable(run.workers.stage(stage, partial(_hear, listener), shards)))

    def _annotate(
        self, clips: list[Clip], kind: Kind, given: dict[str, dict[TierKey, Tier]]
    ) -> None:
        """Only if most clips have them: a mix of two sources could pass for a mark of dialect."""
        found = {x.utterance.id: self._annotations.tokens(x.main_voice, kind) for x in clips}
        streams = {name: stream for name, stream in found.items() if stream}
        tier = self.options.word_tier if kind == WORDS else self.options.phone_tier
        if not streams and not self.identifier.sources.audio:  # then times do not matter
            own = ((x.utterance.id, s) for x in clips for s in x.utterance.streams[::-1])
            streams = {name: s for name, s in own if kind_of_tier(s.name) == kind}
        if tier and not streams:
            raise CorpusError(f"No recording has {kind} with times on a tier {tier!r}.")
        if 2 * len(streams) >= len(clips) or tier:
            self.origins[kind] = CORPUS
            for name, stream in streams.items():
                given[name][kind] = Tier.of_stream(stream)
        if 0 < len(streams) < len(clips):
            rest = "the others add none" if kind in self.origins else "they are not used"
            self.notes.append(
                f"Only {len(streams)} of {len(clips)} recordings come with {kind}, so {rest}."
            )
        elif kind == WORDS and self.options.annotations and not streams:
            self.notes.append(f"{self.options.annotations} has no words for these recordings.")
        if kind == WORDS and kind in self.origins:
            words = iter(plain_words([x for own in streams.values() for x in own.text.split()]))
            for name in streams:
                plain = " ".join(next(words) for _ in given[name][kind].tokens)
                given[name][kind] = given[name][kind]._replace(text=plain)

    def _named_recogniser(self) -> Recogniser | None:
        if not self.options.phones:
            return None
        source = Spec.parse(*split_spec(f"prlm:tokens={self.options.phones}")).source()
        if not isinstance(source, Recogniser):
            raise OptionError(
                f"phones={self.options.phones} is not a recogniser. Give sphinx, a BUT model's "
                "folder, or a CTC model."
            )
        source.prepare(self.identifier.device)
        return source

    def _transcriber(
        self, listener: Listener, speakers: Sequence[Sequence[Clip]], run: Run
    ) -> Transcriber | None:
        encoders = (x.checkpoint for x in self.sources.front_ends if isinstance(x, Encoder))
        # A fine-tuned encoder no longer gives what its decoder expects.
        whole = (x for x in encoders if x.is_whisper and not x.is_finetuned)
        checkpoint = self._checkpoint or next(whole, None)
        if self.options.transcriber == "none":
            return None
        if checkpoint is None:
            self.notes.append(
                "There are no words, since the corpus has no timed ones and this model holds no "
                f"Whisper to ask. To get them, pass --transcriber {EncoderOptions().model}."
            )
            return None
        try:
            quick = checkpoint if self._checkpoint else _base_for(checkpoint)
            language = self.options.language or _language(quick, listener, speakers, run)
            # Only in English is whisper-base nearly as good as the larger ones.
            larger = language != "en" and checkpoint.depth >= quick.depth
            transcriber = Transcriber(checkpoint if larger else quick, language)
            transcriber.check()
        except ModelError as error:
            if self._checkpoint:
                raise
            self.notes.append(
                f"There are no words. {error} Name another Whisper with --transcriber."
            )
            return None
        self.origins[WORDS] = f"Whisper's transcripts ({transcriber.checkpoint.source}, {language})"
        return transcriber


def _base_for(checkpoint: Checkpoint) -> Checkpoint:
    """whisper-base, if the checkpoint is from the hub too and that can be had.

    It takes a third of whisper-small's time, and whisper-tiny's word edges are 0.14 s out.
    """
    if checkpoint.commit:
        with suppress(ModelError):
            Transcriber(quick := find_checkpoint(_BASE)).check()
            return quick
    return checkpoint


def _language(
    checkpoint: Checkpoint, listener: Listener, speakers: Sequence[Sequence[Clip]], run: Run
) -> str:
    Transcriber(checkpoint).check()
    vote = partial(_vote, replace(listener, transcriber=Transcriber(checkpoint), seconds=20))
    votes = run.workers.stage("Finding the language", vote, list(speakers[:_LANGUAGE_VOTERS]))
    return sum(votes, Counter[str]()).most_common(1)[0][0]


def _vote(listener: Listener, clips: Sequence[Clip]) -> Counter[str]:
    assert listener.transcriber
    return listener.transcriber.languages(list(chain(*listener.windows(clips))), listener.cache)


def _hear(listener: Listener, speakers: Sequence[Sequence[tuple[Clip, Given]]]) -> list[Speaker]:
    return list(map(listener, speakers))
