"""What a source of features owes the rest of the pipeline."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from isogloss.audio.windows import Window
from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import WeightsError
from isogloss.core.options import Options
from isogloss.core.utterance import Utterance

Identity = tuple[object, ...]
_PER_FRAME = ("frames", "lower", "speech", "tokens", "hops", "ngrams", "counts")
_PHONE_ORDER = 4


def mismatch(source: str) -> WeightsError:
    return WeightsError(
        f"The weights of {source} are not the ones expected: their checksum differs."
    )


def public_name(source: str) -> str:
    """A hub name as it is, and of a folder only its own name, which tells nothing of a machine."""
    return os.path.basename(source) if os.path.isabs(source) else source


def row_count(features: Arrays) -> int:
    """The number of frames or tokens in a window's features."""
    return len(features["frames" if "frames" in features else "tokens"])


def feature_shapes(features: Arrays) -> dict[str, list[int]]:
    """The shape of each of a window's arrays, were it one frame or token long."""
    named = sorted(features.items())
    return {k: [1, *v.shape[1:]] if k in _PER_FRAME else list(v.shape) for k, v in named}


class Source:
    """What a system reads: a front end's features of the audio, or tokens that the corpus brings.

    A source is small and picklable. Networks are loaded on first use, once in each process.
    """

    name: ClassVar[str]
    options_type: ClassVar[type[Options]]
    gives: ClassVar[str] = "frames"  # or "tokens", or a classifier's "scores"
    # Where the tokens are themselves the result, as for `isogloss phones`.
    transcription_defaults: ClassVar[Mapping[str, Any]] = {}

    def __init__(
        self, options: Options, weights: str | None = None, commit: str | None = None
    ) -> None:
        self.options = options
        self.weights = weights  # the checksum of its pretrained weights, once they are known
        self.commit = commit  # the revision that has them, if they are from the hub

    @classmethod
    def claims(cls, tokens: str) -> bool:
        """Whether this value of `tokens=` asks for this kind of source."""
        return False

    @classmethod
    def token_defaults(cls, values: Mapping[str, Any], soft_counts: bool) -> dict[str, Any]:
        """A token system's `values` with this source's defaults. It may take `soft_counts`."""
        return {"order": _PHONE_ORDER, **values}

    @classmethod
    def relocated(cls, values: Mapping[str, Any], place: Path) -> dict[str, str]:
        """The options that point it at its weights in `place`; none if that is not for it."""
        return {}

    def prepare(self, device: str) -> None:
        """Fetch whatever it needs, and set or verify `weights`, before the long work."""

    @property
    def identity(self) -> Identity:
        """Everything that its features depend on, besides the speech. It must be prepared."""
        return (self.name, *sorted(self.options.values().items()), self.weights)

    @property
    def title(self) -> str:
        """Its name for people, such as openai/whisper-small."""
        return self.name

    def token_names(self, utterance: Utterance) -> Sequence[str]:
        """The names of the tokens that it may give for an utterance; none if it gives frames."""
        return ()


class FrontEnd(Source, ABC):
    """Turns a window of speech into arrays. It learns nothing, so its output can be cached."""

    # If threads would mostly wait for the interpreter: the files that repay starting a process.
    files_per_process: ClassVar[float] = math.inf
    batch = 1  # windows that it would like at a time

    @abstractmethod
    def extract(self, window: Window) -> Arrays:
        """Gives "frames" (one or more, dims) or "tokens", and the window's "profile" (values,).

        A profile far from those seen in training marks a sound as unknown. Any other array with
        a varying number of rows must be named in `_PER_FRAME`.
        """

    def extract_many(self, windows: Sequence[Window]) -> list[Arrays]:
        return [self.extract(window) for window in windows]

    def frame_hops(self, window: Window, frames: int) -> Array:
        """(frames, 2): each frame's first hop in the window, and the hop after its last."""
        edges = np.linspace(0, len(window.speech), frames + 1).round().astype(int)
        return np.column_stack([edges[:-1], edges[1:]])

    def row_hops(self, window: Window, features: Arrays) -> Array:
        """(rows, 2): the first hop of each frame or token in `features`, and the hop after it."""
        if "hops" in features:
            return features["hops"]
        return self.frame_hops(window, len(features["frames"]))

    def adopt(self, checksum: str, source: str) -> None:
        """Record the checksum of its weights, or raise if a saved model expects another."""
        if self.weights not in (None, checksum):
            raise mismatch(source)
        self.weights = checksum


def moved_weights(key: str, values: Mapping[str, Any], place: Path, fits: bool) -> dict[str, str]:
    """The option `key`, set to its old name in `place`, or else to `place` if that `fits`."""
    inside = place / Path(values[key]).name
    if inside.is_dir():
        return {key: str(inside)}
    return {key: str(place)} if fits else {}
