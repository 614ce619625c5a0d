"""All that a model file holds."""

from dataclasses import dataclass

from isogloss.core.arrays import Array
from isogloss.inference.parameters import Parameters
from isogloss.model.provenance import Provenance
from isogloss.model.record import TrainingRecord


@dataclass(frozen=True, repr=False, eq=False)
class Contents(Parameters):
    """The parameters for inference, and what a model remembers of its training."""

    class_means: Array  # (labels, labels) of held-out fused scores, for adaptation, unless imported
    class_covariance: Array  # (labels, labels)
    provenance: Provenance
    record: TrainingRecord
