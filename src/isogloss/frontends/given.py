"""Tokens that the corpus brings. No audio is read for them, and nothing is cached."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from isogloss.audio.windows import Window
from isogloss.core.arrays import Arrays
from isogloss.core.errors import CorpusError, OptionError
from isogloss.core.options import Options, option
from isogloss.core.result import MIN_SPEECH_SECONDS
from isogloss.core.utterance import Utterance
from isogloss.frontends.base import FrontEnd
from isogloss.stats.ngrams import token_keys

WORD_EDGE = "␣"
CHARACTERS_PER_SECOND = 12


@dataclass(frozen=True)
class GivenOptions(Options):
    tokens: str = option("", "The stream's name, such as phones or words.")
    chars: bool = option(
        False,
        "Take the characters of the tokens, with a mark between words. Unless this is set, a "
        "stream of words is used both ways, and the two are fused.",
    )


class Given(FrontEnd):
    """A stream of tokens that the corpus brings, chosen by `tokens=NAME`."""

    name = "given"
    options_type = GivenOptions
    options: GivenOptions
    gives = "tokens"

    def extract(self, window: Window) -> Arrays:
        raise TypeError("given tokens come from an utterance, not from its audio")

    def text(self, utterance: Utterance) -> str:
        stream = utterance.stream(self.options.tokens)
        text = stream.text if stream else ""
        if self.options.chars and (words := unicodedata.normalize("NFC", text).split()):
            return " ".join(WORD_EDGE.join(["", *words, ""]))
        return text

    def times(self, utterance: Utterance) -> Sequence[tuple[float, float]] | None:
        stream = utterance.stream(self.options.tokens)
        return stream.times if stream and not self.options.chars else None

    def spelt(self, tokens: Sequence[str]) -> str:
        return "".join(tokens).replace(WORD_EDGE, " ") if self.options.chars else " ".join(tokens)

    def read(self, utterance: Utterance) -> Arrays:
        return {"tokens": token_keys(self.text(utterance))}


@dataclass(frozen=True)
class Needs:
    """What some front ends need of each utterance."""

    audio: bool = True
    streams: tuple[str, ...] = ()

    @classmethod
    def of(cls, front_ends: Iterable[FrontEnd]) -> "Needs":
        names = [f.options.tokens if isinstance(f, Given) else None for f in front_ends]
        return cls(None in names, tuple(sorted(set(filter(None, names)))))

    def lacking(self, utterance: Utterance) -> str | None:
        if self.audio and not utterance.path:
            return "it has no audio"
        absent = [name for name in self.streams if not utterance.stream(name)]
        return f"it has no stream of {absent[0]!r}" if absent else None

    def check(self, utterances: Sequence[Utterance]) -> None:
        """Raises unless some utterance has all that is needed."""
        if utterances and all(map(self.lacking, utterances)):
            needed = ["audio"] * self.audio + [f"the stream {name!r}" for name in self.streams]
            names = sorted({stream.name for u in utterances for stream in u.streams})
            had = ["audio"] * any(u.path for u in utterances) + list(map(repr, names))
            raise CorpusError(
                f"This needs {' and '.join(needed)}, but the input has only {' and '.join(had)}."
                + " Streams come from token files, a manifest's columns (--token-column) or "
                "--transcripts." * bool(self.streams)
            )

    def refuse_audio_options(self, **options: object) -> None:
        """Raises if one of these is set, and there will be no audio for it to apply to."""
        if not self.audio and (name := next((k for k, v in options.items() if v), None)):
            raise OptionError(f"This model reads only tokens, and `{name}` is for audio.")

    def seconds(self, utterance: Utterance) -> float:
        """Stands in for the seconds of speech, where there is no audio to measure."""
        texts = [stream.text for name in self.streams if (stream := utterance.stream(name))]
        size = max((len("".join(text.split())) for text in texts), default=0)
        return round(MIN_SPEECH_SECONDS + size / CHARACTERS_PER_SECOND, 2) if size else 0.0


AUDIO = Needs()
