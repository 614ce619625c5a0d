"""A trained model, and its answer for one recording."""

import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, Unpack

from numpy.typing import ArrayLike

from isogloss.audio.samples import Samples
from isogloss.core.errors import OptionError
from isogloss.core.keywords import RunKeywords, StrPath
from isogloss.core.result import Result
from isogloss.core.utterance import Channel, Encoding, Stream, Utterance
from isogloss.inference.commitment import CommitmentRule
from isogloss.inference.decision import Decision
from isogloss.inference.identifier import Identifier
from isogloss.inference.job import Job
from isogloss.inference.live import LiveStream
from isogloss.model.contents import Contents
from isogloss.model.file import write_model
from isogloss.model.opening import open_model
from isogloss.runtime.workers import Workers
from isogloss.voices.reader import Reader

_preparing = threading.Lock()


@dataclass(frozen=True, repr=False, eq=False)
class Model(Contents):
    """Made by `train`, `adapt` or `load_model`. Threads may share one.

    Attributes:
        labels: The dialects, in the order of any matrix's columns.
        record: The size of the training data, and in `held_out` the estimate of its accuracy.
        name: What reports call it: the name of the file that it was loaded from, if any.
    """

    name: str = ""

    def __repr__(self) -> str:
        systems = " + ".join(part.system.name for part in self.parts)
        return f"<Model {systems} of {', '.join(self.labels)}>"

    @property
    def title(self) -> str:
        """Its name and its systems, for people."""
        systems = ", ".join(
            f"{x.system.name} on {x.system.input_title(x.source)}" for x in self.parts
        )
        return f"{self.name}: {systems}" if self.name else systems

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        """Write the model file. An earlier model is replaced only once this one is complete.

        Args:
            path: The file, by custom ending in `.isogloss`.
            overwrite: Replace an existing file even if it is not a model.
        """
        write_model(self, path, overwrite)

    def identify(
        self,
        audio: StrPath | ArrayLike | None = None,
        sample_rate: int | None = None,
        *,
        tokens: Mapping[str, str] | None = None,
        only: Iterable[str] | None = None,
        prior: Mapping[str, float] | None = None,
        min_confidence: float = 0.0,
        channel: Channel = None,
        timeline: bool = False,
        voices: Literal["main", "mix"] | None = None,
        until_sure: bool = False,
        **run: Unpack[RunKeywords],
    ) -> Result:
        """Tell the dialect of one recording.

        Args:
            audio: A file, or samples: floats or integers at any level, channels on either axis.
            sample_rate: In Hz, for samples.
            tokens: For a model that reads tokens, each stream's, such as `{"phones": "a b c"}`.
            only: Choose among these dialects.
            prior: How likely some dialects are beforehand. The others share what is left. The
                key `"other"` is for speech in none of them, apart from those shares.
            min_confidence: The probability, counting `other`, below which it is `uncertain`.
            channel: A channel from 0, or `"mix"`. By default the mix, unless it is a call.
            timeline: Also tell which dialect is spoken when.
            voices: Answer for the voice that speaks most, as by default, or for all blended.
            until_sure: Answer for a long recording from a sample, if the rest would change nothing.

        Raises:
            AudioError: For bad audio, and for a two-sided call without `channel`.

        Examples:
            >>> model.identify("call.mp3", only=["North", "South"]).probabilities
            {'North': 0.93, 'South': 0.07}
        """
        decision = Decision.make(self.labels, only, prior, min_confidence)
        workers = Workers.of(**run)
        streams = tuple(Stream(name, text) for name, text in (tokens or {}).items())
        if isinstance(audio, str | os.PathLike) and sample_rate is None:
            utterance, reader = Utterance(Path(audio).stem, os.fspath(audio)), Reader()
        elif audio is None and sample_rate is None:
            utterance, reader = Utterance("tokens", ""), Reader()
        elif audio is None or sample_rate is None or isinstance(audio, str | os.PathLike):
            raise OptionError(
                "An array needs its rate, and a file has its own: "
                "identify(samples, sample_rate=16000), or identify(path)."
            )
        else:
            utterance = Utterance("samples", Samples.path)
            reader = Reader(Samples(audio, int(sample_rate)))
        utterance = utterance._replace(streams=streams)
        self.sources.check([utterance])
        if streams and not self.sources.streams:
            raise OptionError("This model takes audio, and reads no tokens.")
        identifier = self.identifier(workers.device)
        job = Job(identifier, decision, channel, timeline, voices=voices, until_sure=until_sure)
        result, _ = job.single(utterance, workers, reader)
        return result if sample_rate is None else replace(result, path=None)

    def stream(
        self,
        sample_rate: int,
        *,
        encoding: Encoding = "pcm16",
        error_rate: float = 0.05,
        deadline: float | None = None,
        fallback: str | None = None,
        only: Iterable[str] | None = None,
        prior: Mapping[str, float] | None = None,
        min_confidence: float = 0.0,
        timeline: bool = False,
        voices: Literal["main", "mix"] | None = None,
        side: Literal[0, 1] | None = None,
        **run: Unpack[RunKeywords],
    ) -> LiveStream:
        """Start a running answer for one channel of live audio. It works on the caller's thread.

        Args:
            sample_rate: In Hz.
            encoding: Of chunks that are bytes: 16-bit little-endian PCM, or G.711 mu-law or A-law.
            error_rate: How often the answer that the stream commits to may be wrong.
            deadline: Seconds of audio after which it commits to its best answer, sure or not.
            fallback: What it commits to at the deadline instead: a dialect, or any other name.
            side: For a call. Chunks then hold both sides, as (samples, 2) or interleaved bytes,
                and this one is judged without the other's echo.

        The other keywords are those of `identify`.
        """
        decision = Decision.make(self.labels, only, prior, min_confidence)
        rule = CommitmentRule.make(self, error_rate, deadline, fallback)
        identifier = self.identifier(Workers.of(**run).device)
        return LiveStream(
            identifier, decision, rule, sample_rate, encoding, timeline, None, voices, side
        )

    def identifier(self, device: str) -> Identifier:
        """The model with its networks loaded on a device, which happens once."""
        with _preparing:
            if device not in self._identifiers:
                self._identifiers[device] = Identifier(self, device)
            return self._identifiers[device]

    @cached_property
    def _identifiers(self) -> dict[str, Identifier]:
        return {}


def load_model(path: StrPath, encoder: StrPath | None = None) -> Model:
    """Open a model of this or any earlier release, or a classifier. Nothing in it is executed.

    Args:
        path: A model file; the folder of a transformers audio classifier; or either of them on
            the Hugging Face hub, as `"hf://OWNER/NAME"` or `"hf://OWNER/NAME@REVISION"`.
        encoder: Where its pretrained weights now are: a folder, or OWNER/NAME@REVISION.

    Raises:
        ModelError: If the file is no model, is damaged, or is from a newer release.
    """
    return Model(**vars(open_model(path, encoder)), name=os.path.basename(path))
