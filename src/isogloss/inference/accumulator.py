"""The one accumulator: from the rows of windows to a row for each recording."""

from collections.abc import Sequence

import numpy as np

from isogloss.clips.clip import Clip
from isogloss.core.arrays import Array
from isogloss.inference.scorer import Rows
from isogloss.stats.novelty import Gate

# Less than this could be a scrap of another language, or of music, that passed by chance.
_LEAST_IN_DOMAIN_SECONDS, _LEAST_IN_DOMAIN_SHARE = 3.0, 0.1


class Accumulator:
    """Running means of rows, weighted by their speech, in memory that does not grow.

    A jingle or a ring tone lies so far out that it would outweigh minutes of speech. So rows that
    the `gate` finds out of domain are left out of a recording, provided that enough remains.
    """

    def __init__(self, gate: Gate | None, recordings: int = 1) -> None:
        self._gate, self._shape = gate, (0, 0)
        # Of all rows, and of those in domain: the scores, distance, window length and seconds.
        self._sums = np.zeros((2, recordings, 1))

    def add(self, rows: Rows, owners: Array | None = None) -> None:
        """Take rows, each of the recording that `owners` (rows,) numbers: by default the first."""
        count = len(rows.seconds)
        values = np.ones((count, rows.scores[0].size + 3))
        values[:, :-3] = rows.scores.reshape(count, -1)
        values[:, -3], values[:, -2] = rows.distances, rows.window_seconds
        weights = np.array([rows.seconds, rows.seconds * self._in_domain(rows)])
        if self._shape == (0, 0):
            self._shape = rows.scores.shape[1:]
            self._sums = np.zeros((*self._sums.shape[:2], values.shape[1]))
        if owners is None:
            self._sums[:, 0] += weights @ values
        else:
            for sums, own in zip(self._sums, weights, strict=True):
                np.add.at(sums, owners, own[:, None] * values)

    def merge(self, other: Accumulator) -> None:
        """Take all the rows that another has been given, which must be some."""
        self._shape, self._sums = other._shape, self._sums + other._sums

    @property
    def seconds(self) -> float:
        """All the speech that was added to the first recording, whether left out or not."""
        return float(self._sums[0, 0, -1])

    def means(self) -> Rows:
        """A row for each recording. Each must have had some speech added."""
        sums = np.where(self._filtered()[:, None], self._sums[1], self._sums[0])
        means = sums / sums[:, -1:]
        return Rows(
            means[:, :-3].reshape(-1, *self._shape), means[:, -3], means[:, -2], sums[:, -1]
        )

    def shares(self, rows: Rows) -> Array:
        """(rows,): the weight that each of these has in the first recording's mean."""
        counted = self._in_domain(rows) | ~self._filtered()[0]
        return np.asarray(counted * rows.seconds / self.means().seconds[0])

    def _in_domain(self, rows: Rows) -> Array:
        if self._gate is None:
            return np.ones(len(rows.seconds), bool)
        return self._gate.in_domain(rows.distances, rows.window_seconds)

    def _filtered(self) -> Array:
        """(recordings,): whether enough is in domain for the rest to be left out."""
        total, kept = self._sums[:, :, -1]
        return np.asarray(
            kept >= np.maximum(_LEAST_IN_DOMAIN_SECONDS, _LEAST_IN_DOMAIN_SHARE * total)
        )


def accumulate(rows: Rows, owners: Array, gate: Gate | None) -> Rows:
    """A row for each recording, from `rows` whose recordings `owners` numbers from 0."""
    accumulator = Accumulator(gate, int(owners.max()) + 1)
    accumulator.add(rows, owners)
    return accumulator.means()


def accumulate_clips(scored: Sequence[Array], clips: Sequence[Clip], gate: Gate | None) -> Rows:
    """A row for each clip, from `score_clips` of a model's parts and, last, of its distance."""
    windows = Rows.of_windows(scored, np.concatenate([clip.speech for clip in clips]))
    owners = np.repeat(np.arange(len(clips)), [len(clip.speech) for clip in clips])
    return accumulate(windows, owners, gate)
