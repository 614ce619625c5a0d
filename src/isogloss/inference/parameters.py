"""All that inference needs of a model."""

from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

import numpy as np

from isogloss.audio.windows import Analysis
from isogloss.core.arrays import Array
from isogloss.core.errors import ModelError, OptionError
from isogloss.core.options import TURNS_OR_MIX, TrainOptions, VoiceOptions
from isogloss.core.utterance import Voices
from isogloss.frontends.sources import Sources
from isogloss.inference.networks import Networks
from isogloss.inference.scorer import Part, Rows
from isogloss.stats.calibration import Calibration
from isogloss.stats.novelty import Gate, trust
from isogloss.stats.open_set import OpenSet, cues
from isogloss.systems.distance import Unmeasured

_UNCALIBRATED = "uncalibrated until adapted with labels"


@dataclass(frozen=True, repr=False, eq=False)
class Parameters:
    """The fitted systems, their calibration, and the tests for speech that they do not know."""

    labels: tuple[str, ...]
    analysis: Analysis
    options: TrainOptions
    parts: tuple[Part, ...]
    distance: Part
    calibration: Calibration
    gate: Gate
    open_set: OpenSet | None  # None if training had no example of another dialect
    networks: Networks | None = field(default=None, kw_only=True)  # if it is a bundle

    def __getstate__(self) -> dict[str, Any]:
        """Workers get the fields alone, and load any networks for themselves."""
        return {own.name: getattr(self, own.name) for own in fields(self)}

    @cached_property
    def sources(self) -> Sources:
        """What the systems read. These are not prepared: an `Identifier` has its own."""
        return Sources.of(part.source for part in self.parts)

    @property
    def imported(self) -> bool:
        """Whether it is someone else's classifier, of whose training nothing is known."""
        return isinstance(self.distance.system, Unmeasured)

    @property
    def notes(self) -> tuple[str, ...]:
        """What has to be said with each of its answers."""
        return (_UNCALIBRATED,) if self.imported and not self.options.calibrate else ()

    def check_voices(self, voices: Voices | None, has_turns: bool = False) -> None:
        """Raise OptionError unless this model can answer for those voices."""
        VoiceOptions.parse({"voices": voices})
        if has_turns and voices == "mix":
            raise OptionError(TURNS_OR_MIX)
        if voices in ("main", "each") and not has_turns and self.analysis.detector != "neural":
            raise OptionError(
                "This model finds speech by its energy, and cannot tell voices apart. Give it "
                "turns, or train one with --detector neural."
            )

    def novelty(self, rows: Rows) -> Array:
        """(rows,): by how many deviations each lies further out than held-out speech does."""
        return self.gate.novelty(rows.distances, rows.window_seconds)

    def refused(self, rows: Rows) -> Array:
        """(rows,): which recordings are too unlike the training speech to get a dialect."""
        return self.novelty(rows) > self.gate.threshold

    def other_evidence(self, rows: Rows) -> Array:
        """(rows,): the log-likelihood ratio of another dialect to the model's own, or else 0."""
        if self.open_set is None:
            return np.zeros(len(rows.seconds))
        return self.open_set.evidence(cues(self.calibration, rows.scores, rows.seconds))

    def confidence(self, rows: Rows) -> Array:
        """(rows,): the factor on the fused scores, for the amount of speech and its novelty."""
        return np.asarray(self.calibration.gain(rows.seconds) * trust(self.novelty(rows)))

    def log_likelihoods(self, rows: Rows) -> Array:
        """(rows, labels): the calibrated fusion. It is linear in the scores, plus a constant."""
        likelihoods = self.calibration.fuse(rows.scores) * self.confidence(rows)[:, None]
        if not np.isfinite(likelihoods).all():
            raise ModelError("The model is damaged: it gives scores that are not numbers.")
        return likelihoods
