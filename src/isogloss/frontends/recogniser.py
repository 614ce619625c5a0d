"""What the front ends that turn speech into tokens have in common."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache

import numpy as np

from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.windows import Analysis, Window, Windower
from isogloss.core.arrays import Array, Arrays
from isogloss.core.utterance import Interval, Utterance
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.mfcc import Mfcc, MfccOptions
from isogloss.runtime.jit import kernel
from isogloss.stats.ngrams import token_keys
from isogloss.stats.phone_loop import NOISE, PAUSE, SPEECH

Read = Callable[[int], Iterable[Array]]
"""From a sample rate to a recording's blocks of samples."""

_NOISES, _PAUSES = "int spk +NSN+ +SPN+", "pau sil SIL"


class Recogniser(FrontEnd):
    """Gives "tokens" (n,), the keys of its units, and the "hops" (n, 2) of each in the window."""

    gives = "tokens"

    @property
    @abstractmethod
    def units(self) -> Sequence[str]:
        """The names of its phones or letters, which hold no spaces."""

    @abstractmethod
    def recognise(self, window: Window) -> tuple[Array, Array]:
        """The best path: (n,) positions in `units`, and (n, 2) the hops that each spans."""

    @property
    def title(self) -> str:
        return str(self.options.values().get("tokens", self.name))

    def token_names(self, utterance: Utterance) -> Sequence[str]:
        return self.units

    def extract(self, window: Window) -> Arrays:
        return self.features(window, *self.recognise(window))

    def features(self, window: Window, units: Array, hops: Array) -> Arrays:
        return {
            "tokens": token_keys(" ".join(self.units))[units],
            "hops": hops.astype(np.int16).reshape(-1, 2),
            "profile": Mfcc(MfccOptions()).extract(window)["profile"],
        }

    def transcribe(self, read: Read) -> Iterator[Interval]:
        """A whole recording's units, in seconds from its start."""
        for window in Windower(Analysis(16_000)).run(read(16_000)):
            units, hops = self.recognise(window)
            yield from timed([self.units[unit] for unit in units], hops, window.positions)


def runs(best: Array, hops: Array) -> tuple[Array, Array]:
    """Repeats merged: each run's value, and its first hop and the hop after its last."""
    starts = np.flatnonzero(np.diff(best, prepend=-1))
    return best[starts], np.column_stack([hops[starts, 0], hops[np.r_[starts[1:], 0] - 1, 1]])


def timed(names: Sequence[str], hops: Array, positions: Array) -> Iterator[Interval]:
    """Tokens with times in seconds, from their hops in a window whose pauses were shortened."""
    for name, (first, after) in zip(names, hops.reshape(-1, 2).tolist(), strict=True):
        if first < min(after, len(positions)):
            start, last = positions[[first, min(after, len(positions)) - 1]].tolist()
            yield Interval(start / HOPS_PER_SECOND, (last + 1) / HOPS_PER_SECOND, name)


@cache
def _special() -> tuple[Array, Array]:
    return token_keys(_NOISES), token_keys(_PAUSES)


def roles_of(tokens: Array) -> Array:
    noises, pauses = _special()
    return np.select([np.isin(tokens, noises), np.isin(tokens, pauses)], [NOISE, PAUSE], SPEECH)


def counted(tokens: Array) -> Array:
    """The positions of the tokens that n-grams are made of: no noise, and no pause after one."""
    return _counted(tokens, *_special())


@kernel
def _counted(tokens: Array, noises: Array, pauses: Array) -> Array:
    kept, size, paused = np.empty(len(tokens), np.int64), 0, False
    for i, token in enumerate(tokens):
        if token not in noises and not (paused and token in pauses):
            kept[size], size, paused = i, size + 1, token in pauses
    return kept[:size]
