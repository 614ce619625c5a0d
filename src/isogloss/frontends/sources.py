"""All the sources that some systems read, and what they need of an utterance."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

from isogloss.audio.windows import End, Step, Window
from isogloss.core.arrays import Arrays
from isogloss.core.errors import CorpusError, OptionError
from isogloss.core.result import MIN_SPEECH_SECONDS
from isogloss.core.utterance import Utterance
from isogloss.frontends.base import FrontEnd, Identity, Source
from isogloss.frontends.token_stream import TokenStream

CHARACTERS_PER_SECOND = 12


class WindowFeatures(NamedTuple):
    """What the scorer takes, from the cache and from the decoder alike."""

    features: dict[Identity, Arrays]  # by source. A token stream's are of the whole utterance.
    speech_seconds: float
    gender: str | None
    window: Window | None = None  # the audio, if it has just been decoded


Steps = Iterable[tuple[Utterance, Step | None]]
"""Each utterance's windows and then its end. Without audio, one None stands for the windows."""


@dataclass(frozen=True)
class Sources:
    """Front ends, which read each window's audio, and streams, which read each utterance once."""

    front_ends: tuple[FrontEnd, ...] = ()
    streams: tuple[TokenStream, ...] = ()

    @classmethod
    def of(cls, sources: Iterable[Source]) -> Self:
        sources = list(sources)
        return cls(
            tuple(source for source in sources if isinstance(source, FrontEnd)),
            tuple(source for source in sources if isinstance(source, TokenStream)),
        )

    @property
    def audio(self) -> bool:
        return bool(self.front_ends)

    @cached_property
    def stream_names(self) -> list[str]:
        return sorted({stream.options.tokens for stream in self.streams})

    @cached_property
    def distinct_front_ends(self) -> dict[Identity, FrontEnd]:
        """Once they are prepared: one of each, so that one which systems share runs once."""
        return {front_end.identity: front_end for front_end in self.front_ends}

    @property
    def batch(self) -> int:
        """The windows to extract at a time. A batch may span utterances, to keep a GPU full."""
        return max((front_end.batch for front_end in self.front_ends), default=1)

    @property
    def files_per_process(self) -> float:
        return max((front_end.files_per_process for front_end in self.front_ends), default=math.inf)

    def extract(self, steps: Steps) -> Iterator[tuple[Utterance, WindowFeatures | End]]:
        """One batch of steps, with features in place of each window."""
        steps = list(steps)
        windows = [step for _, step in steps if isinstance(step, Window)]
        front_ends = self.distinct_front_ends if windows else {}
        extracted = {identity: iter(x.extract_many(windows)) for identity, x in front_ends.items()}
        for utterance, step in steps:
            if isinstance(step, End):
                yield utterance, step
                continue
            features = {identity: next(own) for identity, own in extracted.items()}
            features |= {stream.identity: stream.read(utterance) for stream in self.streams}
            seconds = step.speech_seconds if step else self.token_seconds(utterance)
            yield utterance, WindowFeatures(features, seconds, utterance.gender, step)

    def token_seconds(self, utterance: Utterance) -> float:
        """What stands in for the seconds of speech, where there is no audio to measure."""
        texts = [stream.text for name in self.stream_names if (stream := utterance.stream(name))]
        size = max((len("".join(text.split())) for text in texts), default=0)
        return round(MIN_SPEECH_SECONDS + size / CHARACTERS_PER_SECOND, 2) if size else 0.0

    def lacking(self, utterance: Utterance) -> str | None:
        """Why the utterance cannot be used, if it lacks the audio or a stream."""
        if self.audio and not utterance.path:
            return "it has no audio"
        absent = [name for name in self.stream_names if not utterance.stream(name)]
        return f"it has no stream of {absent[0]!r}" if absent else None

    def check(self, utterances: Sequence[Utterance]) -> None:
        """Raise CorpusError unless some utterance has all that is needed."""
        if not utterances or not all(map(self.lacking, utterances)):
            return
        needed = ["audio"] if self.audio else []
        needed += [f"the stream {name!r}" for name in self.stream_names]
        present = ["audio"] if any(u.path for u in utterances) else []
        present += sorted({repr(stream.name) for u in utterances for stream in u.streams})
        message = (
            f"This needs {' and '.join(needed)}, but the input has only {' and '.join(present)}."
        )
        if self.streams:
            message += (
                " Streams come from token files, a manifest's columns (--token-column) or "
                "--transcripts."
            )
        raise CorpusError(message)

    def refuse_audio_options(self, **options: object) -> None:
        """Raise OptionError if one of these is set, and no audio is read for it to apply to."""
        if not self.audio and (name := next((k for k, v in options.items() if v), None)):
            raise OptionError(f"This model reads only tokens, and `{name}` is for audio.")
