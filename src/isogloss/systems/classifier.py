"""A pretrained classifier's own scores."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import CorpusError, OptionError
from isogloss.frontends.base import Source
from isogloss.frontends.classifier import Classifier, output_keys
from isogloss.systems.base import ScoreFunction, System
from isogloss.systems.data import TrainingData


class ClassifierSystem(System):
    """A pretrained classifier's scores for the corpus's labels. Only the calibration is learned."""

    name = "classifier"
    reads = Classifier.gives

    @classmethod
    def default_source(cls, values: Mapping[str, Any]) -> str:
        return Classifier.name

    @classmethod
    def with_defaults(cls, values: Mapping[str, Any], source: type[Source]) -> Mapping[str, Any]:
        if source is not Classifier:
            raise OptionError(f"A classifier hears the audio itself, not frames={source.name}.")
        return values

    def fit(self, data: TrainingData, values: Sequence[float]) -> list[Arrays]:
        # (labels, outputs)
        matches = output_keys(data.labels)[:, None] == data.first_window()["outputs"]
        if lacking := [x for x, own in zip(data.labels, matches, strict=True) if not own.any()]:
            raise CorpusError(
                f"The classifier has no label {lacking[0]!r}. `isogloss info` lists its labels, "
                "and --merge OLD=NEW renames the corpus's."
            )
        return [{"columns": matches.argmax(axis=1)} for _ in data.subsets]

    def scorer(self, parameters: Arrays) -> ScoreFunction:
        def score(features: Arrays, gender: str | None) -> Array:
            return np.take(features["frames"], parameters["columns"], axis=1)

        return score
