"""What a front end owes the rest of the pipeline."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from isogloss.audio.windows import Window
from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import WeightsError
from isogloss.core.options import Options

PER_FRAME = ("frames", "lower", "tokens", "hops", "ngrams", "counts")


def mismatch(source: str) -> WeightsError:
    return WeightsError(
        f"The weights of {source} are not the ones expected: their checksum differs."
    )


class FrontEnd(ABC):
    """Turns a window of speech into arrays. It learns nothing, so its output can be cached.

    A front end is small and picklable. Networks are loaded on first use, once in each process.
    """

    name: ClassVar[str]
    options_type: ClassVar[type[Options]]
    gives: ClassVar[str] = "frames"  # or "tokens"
    # If threads would mostly wait for the interpreter: the files that repay starting a process.
    files_per_process: ClassVar[float] = math.inf

    def __init__(
        self, options: Options, weights: str | None = None, commit: str | None = None
    ) -> None:
        self.options = options
        self.weights = weights  # the checksum of its pretrained weights, once they are known
        self.commit = commit  # the revision that has them, if they are from the hub
        self.batch = 1  # steps that it would like at a time

    def prepare(self, device: str) -> None:  # noqa: B027  (most front ends need nothing)
        """Fetch whatever `extract` needs, and set or verify `weights`, before the long work."""

    def adopt(self, checksum: str, source: str) -> None:
        if self.weights not in (None, checksum):
            raise mismatch(source)
        self.weights = checksum

    @abstractmethod
    def extract(self, window: Window) -> Arrays:
        """Gives "frames" (one or more, dims) or "tokens", and the window's "profile" (values,).

        A profile far from those seen in training marks a sound as unknown. Any other array with
        a varying number of rows must be named in `PER_FRAME`.
        """

    def extract_many(self, windows: Sequence[Window]) -> list[Arrays]:
        return [self.extract(window) for window in windows]

    def frame_hops(self, window: Window, frames: int) -> Array:
        """(frames, 2): each frame's first hop in the window, and the hop after its last."""
        edges = np.linspace(0, len(window.speech), frames + 1).round().astype(int)
        return np.column_stack([edges[:-1], edges[1:]])

    @property
    def identity(self) -> tuple[object, ...]:
        """Everything that its output depends on, besides the window."""
        return (self.name, *sorted(self.options.values().items()), self.weights)
