"""What a system owes the workflows."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.core.options import Options, option
from isogloss.systems.data import TrainingData

Scorer = Callable[[Arrays, str | None], Array]
"""A window's features and the speaker's gender, if known, to scores (values, labels)."""


class Attribution(NamedTuple):
    """Where a window's score came from. What `parts` leave over belongs to the whole window."""

    parts: Array  # (frames or tokens, labels): what each added
    # (frames, labels), or (frames, 1) if the labels share their mixtures: each frame's best
    mixtures: Array | None = None
    size: int = 0  # the number of mixtures


Attributor = Callable[[Arrays, str | None], Attribution]

SWEPT = "swept_"
"""Parameters named with this prefix have a first axis with one entry for each swept value."""


@dataclass(frozen=True)
class SystemOptions(Options):
    augment: int = option(
        0, "Copies of each recording, through simulated channels, to train on as well.", ge=0, le=8
    )


class System(ABC):
    """Learns parameters, as plain arrays, and scores windows with them. It holds only options.

    One option may be swept: `fit` serves all its values at little more than the cost of one,
    and the workflow chooses among them on held-out speakers.
    """

    name: ClassVar[str]
    options_type: ClassVar[type[SystemOptions]]
    reads: ClassVar[str] = "frames"  # or "tokens"
    swept: ClassVar[str | None] = None
    grid: ClassVar[tuple[float, ...]] = (0.0,)  # what is tried when that option is not set

    def __init__(self, options: SystemOptions) -> None:
        self.options = options

    @abstractmethod
    def fit(self, data: TrainingData, values: Sequence[float]) -> Iterable[Arrays]:
        """Parameters for each of `data.subsets`. Large ones should come one at a time."""

    @abstractmethod
    def scorer(self, parameters: Arrays) -> Scorer:
        """Higher scores mean a likelier label. They must not grow with the window's length."""

    def attributor(self, parameters: Arrays) -> Attributor:
        """For parameters with one swept value. By default nothing is placed in time."""
        return lambda features, gender: Attribution(np.empty((0, 0)))

    def constant(self, parameters: Arrays, labels: int) -> Array:
        """The part of every score that does not depend on the window."""
        return np.asarray(parameters.get(SWEPT + "intercepts", np.zeros((1, labels)))[0])

    def divergences(self, parameters: Arrays) -> Array | None:
        """(labels, mixtures): how far each lies from other labels', if labels have their own."""
        return None


def choose(parameters: Arrays, index: int) -> Arrays:
    """The parameters for one of the swept values."""
    return {
        k: v[index : index + 1].copy() if k.startswith(SWEPT) else v for k, v in parameters.items()
    }
