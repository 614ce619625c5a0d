"""A training set as systems see it: cached features with their labels, read as a stream."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import batched, chain
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from isogloss.clips.clip import Features
from isogloss.core.arrays import Array, Arrays
from isogloss.runtime.cache import Cache
from isogloss.runtime.table import Table
from isogloss.runtime.workers import Workers

RowsOf = Callable[[Arrays], Array]
"""A picklable function from a window's features to (rows, width)."""

_WINDOWS_PER_SHARD = 64
_SAMPLE_CLIPS = 2000
_MOST_SLIP = 0.05  # of a window's frames: a copy may be cut by another detector


class CopyPair(NamedTuple):
    """A recording and a degraded copy of it, by their positions among the clips."""

    original: int
    copy: int
    restyled: Sequence[bool]  # for each of the copy's windows: if it has another tempo and pitch


@dataclass(frozen=True)
class TrainingData:
    """What a system is fitted on. `entries` and the arrays have an element for each clip."""

    entries: list[Features]
    labels: tuple[str, ...]
    truth: Array  # positions in `labels`; for a discriminative system, one more for `other`
    speakers: Array  # numbers
    genders: Array  # "female", "male" or ""
    subsets: Array  # (subsets, clips) bool: each is trained on apart. The last has every clip.
    seed: int
    cache: Cache
    workers: Workers
    copies: Sequence[CopyPair] = ()

    @classmethod
    def plain(cls, entries: list[Features], cache: Cache, workers: Workers) -> TrainingData:
        """Clips without labels, each by a speaker of its own, as a single subset."""
        count = len(entries)
        truth, genders = np.zeros(count, int), np.full(count, "")
        subsets = np.ones((1, count), bool)
        return cls(entries, ("",), truth, np.arange(count), genders, subsets, 0, cache, workers)

    @property
    def frame_counts(self) -> Array:
        return np.array([entry.frames.sum() for entry in self.entries])

    @property
    def window_counts(self) -> Array:
        return np.array([len(entry.frames) for entry in self.entries])

    def window_pairs(self) -> list[tuple[int, int]]:
        """Among all the clips' windows: each one's position, with that of a degraded copy of it."""
        starts = (np.cumsum(self.window_counts) - self.window_counts).tolist()
        return [
            (starts[pair.original] + i, starts[pair.copy] + i)
            for pair in self.copies
            for i in range(self._windows_cut_alike(pair))
        ]

    def moved_by_style(self, rows_of: RowsOf, size: int) -> Array:
        """(width,): the sum of squares by which restyling changed about `size` windows' rows."""
        chosen = [
            (self.entries[pair.original], self.entries[pair.copy], restyled)
            for pair in self.copies
            if any(restyled := pair.restyled[: self._windows_cut_alike(pair)])
        ]
        step = sum(sum(restyled) for *_, restyled in chosen) // size + 1
        shards = batched(chosen[::step], _WINDOWS_PER_SHARD // 4)
        sums = self.workers.map(partial(_squared_changes, rows_of, self.cache), shards)
        return np.asarray(sum(sums, np.zeros(1)))

    def _windows_cut_alike(self, pair: CopyPair) -> int:
        """How many windows, from the first, are of the same moments in both."""
        ours, theirs = self.entries[pair.original].frames, self.entries[pair.copy].frames
        for i, (length, other) in enumerate(zip(ours, theirs, strict=False)):
            retimed = pair.restyled[i] and len(ours) == len(theirs)
            if not retimed and abs(length - other) > _MOST_SLIP * length:
                return i
        return min(len(ours), len(theirs))

    def first_window(self) -> Arrays:
        return next(self.entries[0].read(self.cache))

    def sample(self, rows_of: RowsOf, counts: Array, size: int) -> Array:
        """About `size` rows, spread evenly over a bounded choice of clips.

        `counts` are the rows that each clip gives.
        """
        return np.concatenate(list(self._draw(rows_of, counts, size).values()))

    def sample_subsets(self, rows_of: RowsOf, counts: Array, size: int) -> Iterator[Array]:
        """For each subset, its part of the sample that `sample` would give."""
        drawn = self._draw(rows_of, counts, size)
        for subset in self.subsets:
            yield np.concatenate([rows for clip, rows in drawn.items() if subset[clip]])

    def _draw(self, rows_of: RowsOf, counts: Array, size: int) -> dict[int, Array]:
        picked = np.sort(np.random.default_rng(self.seed).permutation(len(counts))[:_SAMPLE_CLIPS])
        chosen = [self.entries[i] for i in picked]
        draw = partial(_draw_shard, rows_of, self.cache, size / counts[picked].sum())
        shards = [
            ((self.seed, span.start), chosen[span])
            for span in window_shards(self.window_counts[picked])
        ]
        parts = chain.from_iterable(self.workers.map(draw, shards))
        return dict(zip(picked.tolist(), parts, strict=True))

    def tabulate(self, stage: str, rows_of: RowsOf, counts: Array) -> Table:
        """A table on disk of `rows_of` every window, in order. `counts` are each clip's rows."""
        width = rows_of(self.first_window()).shape[1]
        table = Table.create(self.cache.scratch, int(counts.sum()), width)
        starts = np.cumsum(counts) - counts
        shards = [
            (int(starts[s.start]), self.entries[s]) for s in window_shards(self.window_counts)
        ]
        for _ in self.workers.stage(stage, partial(_fill, table, rows_of, self.cache), shards):
            pass
        return table


def window_shards(counts: ArrayLike, size: int = _WINDOWS_PER_SHARD) -> list[slice]:
    """Runs of clips with about `size` windows in each, given each clip's count of windows."""
    shard = np.cumsum(counts) // size
    starts = np.flatnonzero(np.diff(shard, prepend=-1)).tolist()
    return list(map(slice, starts, [*starts[1:], len(shard)], strict=False))


def _draw_shard(
    rows_of: RowsOf, cache: Cache, share: float, shard: tuple[tuple[int, int], list[Features]]
) -> list[Array]:
    seed, entries = shard
    random = np.random.default_rng(seed)
    return [
        np.concatenate([x[random.random(len(x)) < share] for x in map(rows_of, entry.read(cache))])
        for entry in entries
    ]


def _squared_changes(
    rows_of: RowsOf, cache: Cache, pairs: Sequence[tuple[Features, Features, Sequence[bool]]]
) -> Array:
    changes = (
        np.square(rows_of(after) - rows_of(before)).sum(axis=0)
        for original, copy, counted in pairs
        for before, after, counts in zip(
            original.read(cache), copy.read(cache), counted, strict=False
        )
        if counts
    )
    return np.asarray(sum(changes))


def _fill(table: Table, rows_of: RowsOf, cache: Cache, shard: tuple[int, list[Features]]) -> None:
    position, entries = shard
    for entry in entries:
        for window in entry.read(cache):
            rows = rows_of(window)
            table.write(position, rows)
            position += len(rows)
