"""The windows that fine-tuning learns from, decoded as they are needed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from isogloss.audio.windows import Analysis, End
from isogloss.clips.clip import Clip
from isogloss.clips.extraction import Extractor
from isogloss.core.arrays import Array
from isogloss.core.errors import AudioError
from isogloss.corpus.corpus import speaker_of
from isogloss.frontends.encoder.whisper_mel import log_mel
from isogloss.runtime.cache import Cache
from isogloss.stats.calibration import balanced_weights
from isogloss.training.sites import Site, transplanted
from isogloss.voices.reader import Reader

# How often a window is heard as it is, and as each copy: one restyled, one through a channel.
_COPIES = {0: 0.5, 1: 0.25, 2: 0.25}


class Batch(NamedTuple):
    """Windows as Whisper takes them."""

    mels: list[Array]  # each (hops, bands)
    rows: Array  # (windows,) their positions among the `Examples`


@dataclass(frozen=True)
class Examples:
    """The windows of some extracted clips. Arrays have a value for each window."""

    clips: Sequence[Clip]
    labels: tuple[str, ...]
    sites: dict[str, Site]  # if the dialects are to trade channels

    @cached_property
    def _owners(self) -> Array:
        return np.repeat(np.arange(len(self.clips)), [len(clip.spans) for clip in self.clips])

    @cached_property
    def truth(self) -> Array:
        own = [self.labels.index(clip.utterance.dialect) for clip in self.clips]
        return np.asarray(np.array(own)[self._owners])

    @cached_property
    def speakers(self) -> Array:
        names = [speaker_of(clip.utterance) for clip in self.clips]
        return np.asarray(np.unique(names, return_inverse=True)[1][self._owners])

    @cached_property
    def seconds(self) -> Array:
        """Of speech."""
        return np.concatenate([clip.speech for clip in self.clips])

    @cached_property
    def _chances(self) -> Array:
        return balanced_weights(self.truth, self.speakers, self.seconds)

    def __len__(self) -> int:
        return len(self._owners)

    def sample(self, most: int) -> dict[int, Clip]:
        """Up to `most` windows by their position, spread over the dialects and the speakers."""
        random = np.random.default_rng(0)
        rows = random.choice(len(self), min(most, len(self)), replace=False, p=self._chances)
        return self._in_sites({row: self._piece(row) for row in sorted(rows.tolist())}, 0, 0)

    def draw(self, count: int, seed: int, step: int) -> dict[int, Clip]:
        """The windows for one step of training, by their position. Dialects are equally likely."""
        random = np.random.default_rng([seed, step])
        rows = random.choice(len(self), count, p=self._chances).tolist()
        copies = random.choice(list(_COPIES), count, p=list(_COPIES.values())).tolist()
        pieces = {
            row: replace(self._piece(row), degradation=(seed, copy, step) if copy else ())
            for row, copy in zip(rows, copies, strict=True)
        }
        return self._in_sites(pieces, seed, step)

    def _piece(self, row: int) -> Clip:
        owner = int(self._owners[row])
        clip = self.clips[owner]
        first, last = clip.spans[row - self._owners.searchsorted(owner)]
        start = clip.utterance.start
        span = clip.main_voice._replace(start=start + first, end=start + last)
        return replace(clip, utterance=span, excerpt=True)

    def _in_sites(self, pieces: dict[int, Clip], seed: int, turn: int) -> dict[int, Clip]:
        """Each in the channel of any dialect, if the channel would otherwise give its own away."""
        movable = {row: x for row, x in pieces.items() if x.utterance.dialect in self.sites}
        moved = transplanted(list(movable.values()), self.sites, seed, turn)
        return pieces | dict(zip(movable, moved, strict=True))


def decoded(analysis: Analysis, bands: int, cache: Cache, pieces: dict[int, Clip]) -> Batch:
    """The spectrograms of those `pieces` in which there is speech."""
    mels, rows = [], []
    with Reader() as reader:
        extractor = Extractor(analysis, cache, reader)
        for row, piece in pieces.items():
            *steps, end = extractor.steps(piece)
            if isinstance(end, End) and end.error:
                raise AudioError(f"{piece.utterance.path}: {end.error}")
            if windows := [step for step in steps if not isinstance(step, End)]:
                window = max(windows, key=lambda window: window.speech_seconds)
                mels.append(log_mel(window.samples, window.rate, bands))
                rows.append(row)
    return Batch(mels, np.array(rows, int))
