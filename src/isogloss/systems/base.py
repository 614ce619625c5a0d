"""What a system owes training, inference and explanation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.core.options import Options, option
from isogloss.frontends.base import Source
from isogloss.frontends.mfcc import Mfcc
from isogloss.systems.data import TrainingData

ScoreFunction = Callable[[Arrays, str | None], Array]
"""From a window's features and the speaker's gender, if known, to scores (swept values, labels)."""

BatchScoreFunction = Callable[[Sequence[Arrays]], Array]
"""From several windows' features to scores (windows, swept values, labels)."""


class Attribution(NamedTuple):
    """Where a window's score came from. What `parts` leave over belongs to the whole window."""

    parts: Array  # (frames or tokens, labels): what each added
    # (frames, labels), or (frames, 1) if the labels share their mixtures: each frame's best,
    # or -1 if it does not count
    mixtures: Array | None = None
    size: int = 0  # the number of mixtures
    residuals: Array | None = None  # (frames, dims): how each differs from its mixtures' usual one


Attributor = Callable[[Arrays, str | None], Attribution]


@dataclass(frozen=True)
class SystemOptions(Options):
    augment: int = option(
        0,
        "Copies of each recording to train on as well. They go through simulated channels, but "
        "half of each of the first two has another tempo and pitch instead.",
        ge=0,
        le=8,
    )


class System(ABC):
    """Learns parameters, as plain arrays, and scores windows with them. It holds only options.

    A subclass needs a `name`, `fit` and `scorer`. One option may be `swept`: `fit` serves all its
    values at little more than the cost of one, and training chooses on held-out speakers.
    """

    name: ClassVar[str]
    options_type: ClassVar[type[SystemOptions]] = SystemOptions
    reads: ClassVar[str] = "frames"  # or "tokens"
    # What `explain` can rank in a corpus. For mixtures, the attributor names each frame's.
    explains: ClassVar[Literal["mixtures", "tokens"] | None] = None
    own_mixtures: ClassVar[bool] = False  # if each label has its own, with `divergences`
    # If a dialect's score is learned against the others'. Some subsets then lack a dialect, and
    # some clips may be in none, so that training sees what it makes of one that it never heard.
    discriminative: ClassVar[bool] = False
    learns_from_excerpts: ClassVar[bool] = False  # as well as from whole recordings
    swept: ClassVar[str | None] = None
    grid: ClassVar[tuple[float, ...]] = (0.0,)  # what is tried when that option is not set
    swept_arrays: ClassVar[tuple[str, ...]] = ()  # parameters with a first axis of swept values

    def __init__(self, options: SystemOptions) -> None:
        self.options = options

    @property
    def ignores_channel(self) -> bool:
        """Whether it should learn nothing of the microphone, even if that gives a dialect away."""
        return False

    @abstractmethod
    def fit(self, data: TrainingData, values: Sequence[float]) -> Iterable[Arrays]:
        """Parameters for each of `data.subsets`. Large ones should come one at a time."""

    @abstractmethod
    def scorer(self, parameters: Arrays) -> ScoreFunction:
        """Higher scores mean a likelier label. They must not grow with the window's length."""

    def device_scorer(self, parameters: Arrays, device: str) -> BatchScoreFunction | None:
        """The same scores for a batch on a PyTorch device, if that is worth the transfer."""
        return None

    @classmethod
    def default_source(cls, values: Mapping[str, Any]) -> str:
        """The name of the source to read, where the options' `values` have no `frames`."""
        return Mfcc.name

    @classmethod
    def with_defaults(cls, values: Mapping[str, Any], source: type[Source]) -> Mapping[str, Any]:
        """The options' `values`, with any defaults that depend on the source."""
        return values

    def input_title(self, source: Source) -> str:
        """What the system makes its scores from, for people."""
        return source.title

    def chosen(self, parameters: Arrays, index: int) -> Arrays:
        """The parameters for one of the swept values."""
        return parameters | {x: parameters[x][index : index + 1].copy() for x in self.swept_arrays}

    def attributor(self, parameters: Arrays) -> Attributor:
        """Says which frames or tokens gave a window's score. By default none is singled out."""
        return lambda features, gender: Attribution(np.empty((0, 0)))

    def constant(self, parameters: Arrays, labels: int) -> Array:
        """(labels,): the part of every score that does not depend on the window."""
        return np.zeros(labels)

    def divergences(self, parameters: Arrays) -> Array | None:
        """(labels, mixtures): how far each lies from other labels', if labels have their own."""
        return None

    def overlap(self, parameters: Arrays, others: Mapping[SystemOptions, Arrays]) -> float | None:
        """The share of its selected features that a rival selection among `others` kept too."""
        return None
