"""Recording what is usual for a model, so that drift can be seen against it."""

from dataclasses import replace

from isogloss.inference.drift import distributions
from isogloss.inference.scorer import Rows
from isogloss.model.model import Model


def with_usual(model: Model, recordings: Rows) -> Model:
    """The model, with its confidence, novelty and `other` on these recordings in its record."""
    return replace(model, record=replace(model.record, usual=distributions(model, recordings)))
