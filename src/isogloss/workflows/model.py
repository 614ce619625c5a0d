"""A trained model, and its answer for one recording."""

import os
import threading
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from isogloss.audio.samples import Samples
from isogloss.audio.steps import Reader, block_steps
from isogloss.audio.windows import Analysis
from isogloss.core.arrays import Array
from isogloss.core.errors import AudioError, ModelError, OptionError
from isogloss.core.options import TrainOptions
from isogloss.core.result import Result
from isogloss.core.stream import Stream
from isogloss.core.utterance import Channel, Utterance, check_channel
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.given import Needs
from isogloss.runtime.devices import CPU
from isogloss.runtime.workers import Workers
from isogloss.stats.calibration import Calibration
from isogloss.stats.novelty import Gate, trust
from isogloss.workflows.decision import Decision
from isogloss.workflows.listener import Listener
from isogloss.workflows.live import LiveStream
from isogloss.workflows.parts import Evidence, Part
from isogloss.workflows.provenance import Provenance
from isogloss.workflows.record import TrainingRecord

_preparing = threading.Lock()


@dataclass(frozen=True, repr=False, eq=False)
class Model:
    """Made by `train`, `adapt` or `load_model`. Threads may share one."""

    labels: tuple[str, ...]
    analysis: Analysis
    options: TrainOptions
    parts: tuple[Part, ...]
    distance: Part
    calibration: Calibration
    gate: Gate
    class_means: Array  # (labels, labels) of held-out fused scores, for adaptation
    class_covariance: Array
    provenance: Provenance
    record: TrainingRecord

    def __repr__(self) -> str:
        systems = " + ".join(part.system.name for part in self.parts)
        return f"<Model {systems} of {', '.join(self.labels)}>"

    def __getstate__(self) -> dict[str, Any]:
        """For sending to workers, which make their own listeners."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Replace an earlier model once this one is written; with `overwrite`, any other file."""
        from isogloss.workflows.model_file import save_model

        save_model(self, path, overwrite)

    def identify(
        self,
        audio: str | os.PathLike[str] | ArrayLike | None = None,
        sample_rate: int | None = None,
        *,
        tokens: Mapping[str, str] | None = None,
        only: Iterable[str] | None = None,
        prior: Mapping[str, float] | None = None,
        min_confidence: float = 0.0,
        channel: Channel = None,
        timeline: bool = False,
        **run: Any,
    ) -> Result:
        """The dialect of a file, of an array with its rate, or of `tokens` by stream.

        Bad audio raises AudioError, and so does a two-sided call unless `channel` is given.
        """
        decision = Decision.make(self.labels, only, prior, min_confidence)
        streams = tuple(Stream(name, text) for name, text in (tokens or {}).items())
        self.needs.check([Utterance("", "" if audio is None else "audio", streams=streams)])
        check_channel(channel)
        workers = Workers.of(**run)
        if streams and not self.needs.streams:
            raise OptionError("This model listens to audio, and reads no tokens.")
        if not self.needs.audio:
            self.needs.refuse_audio_options(
                sample_rate=sample_rate, channel=channel is not None, timeline=timeline
            )
            return self.listener(CPU).token_result(
                Utterance("tokens", "", streams=streams), decision
            )
        if isinstance(audio, str | os.PathLike) != (sample_rate is None):
            raise OptionError(
                "An array needs its rate, and a file has its own: "
                "identify(samples, sample_rate=16000), or identify(path)."
            )
        with workers.started() as workers, Reader() as reader:
            if isinstance(audio, str | os.PathLike):
                utterance, *others = reader.sides(
                    Utterance(Path(audio).stem, os.fspath(audio)), channel
                )
                steps, two_sided = reader.steps(utterance, self.analysis), bool(others)
            else:
                samples = Samples([] if audio is None else audio, int(sample_rate or 0))
                utterance = Utterance(
                    "samples", "", channel=channel if isinstance(channel, int) else None
                )
                steps = block_steps(
                    samples.read(self.analysis.rate, utterance.channel), self.analysis
                )
                two_sided = channel is None and samples.two_sided()
            if two_sided or channel == "each":
                raise AudioError(
                    f"{utterance.path or 'The samples'}: each channel needs its own answer. Choose "
                    'one with channel=0, blend them with channel="mix", or use isogloss.identify.'
                )
            utterance = utterance._replace(streams=streams)
            listener = self.listener(workers.device)
            (result,) = listener.results(
                ((utterance, step) for step in steps), decision, workers, timeline
            )
        if result.message:
            raise AudioError(f"{result.path or 'The samples'}: {result.message}")
        return result

    def stream(
        self,
        sample_rate: int,
        *,
        encoding: Literal["pcm16", "mulaw"] = "pcm16",
        error_rate: float = 0.05,
        only: Iterable[str] | None = None,
        prior: Mapping[str, float] | None = None,
        min_confidence: float = 0.0,
        timeline: bool = False,
        **run: Any,
    ) -> LiveStream:
        """For one channel of live audio. It works on the thread that pushes to it."""
        decision = Decision.make(self.labels, only, prior, min_confidence)
        listener = self.listener(Workers.of(**run).device)
        return LiveStream(listener, decision, sample_rate, encoding, error_rate, timeline)

    @property
    def front_ends(self) -> list[FrontEnd]:
        return [part.front_end for part in self.parts]

    @cached_property
    def needs(self) -> Needs:
        return Needs.of(self.front_ends)

    def listener(self, device: str) -> Listener:
        with _preparing:
            if device not in self._listeners:
                self._listeners[device] = Listener(self, device)
            return self._listeners[device]

    @cached_property
    def _listeners(self) -> dict[str, Listener]:
        return {}

    def judge(self, evidence: Evidence) -> tuple[Array, Array]:
        """Log-likelihoods (recordings, labels), and which recordings are unknown."""
        novelty = evidence.novelty(self.gate)
        likelihoods = self.calibration(evidence.scores, evidence.seconds, trust(novelty))
        if not np.isfinite(likelihoods).all():
            raise ModelError("The model is damaged: it gives scores that are not numbers.")
        return likelihoods, novelty > self.gate.threshold
