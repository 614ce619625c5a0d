"""Finds recordings of the same sound by their audio fingerprints, without trying every pair.

A fingerprint has a 32-bit word for every 20 ms. Only a few words a second, its landmarks, are kept
of a known recording. Another recording is a copy if, at some shift, its words nearly equal them.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from isogloss.core.arrays import Array
from isogloss.runtime.jit import kernel

_MOST_LANDMARKS, _LEAST_KEPT = 2_000_000, 32  # in all, but never fewer for one recording
_LEAST_COMPARED, _LEAST_OVERLAP = 4, 0.6  # landmarks; and the share of the shorter recording
# Of 32 bits, other speech differs in 16, and a lossy copy in up to about 6. The limit for their
# mean is stricter for a few landmarks, which could agree by chance.
_MOST_WRONG_BITS, _CHANCE_BITS = 11.0, 9.0
_MOST_WRONG_IN_HIT = 9
_ROTATIONS = (0, 8, 16, 24)  # a word is looked up by four different runs of its bits
_MOST_IN_BUCKET = 32  # a steady tone gives every recording the same word


class Fingerprint(NamedTuple):
    """The words of one recording, or only its landmarks."""

    times: Array  # (words,) int32 hops of 10 ms, rising
    words: Array  # (words,) uint32

    def thinned(self, most: int) -> Fingerprint:
        step = max(1, -(-len(self.times) // most))
        return Fingerprint(self.times[::step], self.words[::step])


class Landmarks(NamedTuple):
    """The landmarks of several recordings, end to end."""

    starts: Array  # (recordings + 1,) where each recording's begin
    times: Array
    words: Array

    @classmethod
    def of(cls, recordings: Sequence[Fingerprint]) -> Self:
        return cls(
            np.cumsum([0, *(len(own.times) for own in recordings)], dtype=np.int64),
            np.concatenate([np.empty(0, np.int32), *(own.times for own in recordings)]),
            np.concatenate([np.empty(0, np.uint32), *(own.words for own in recordings)]),
        )

    def plus(self, other: Landmarks) -> Landmarks:
        return Landmarks(
            np.concatenate([self.starts, self.starts[-1] + other.starts[1:]]),
            np.concatenate([self.times, other.times]),
            np.concatenate([self.words, other.words]),
        )


def most_landmarks(recordings: int) -> int:
    """How many to keep of each of so many recordings, so that a large corpus has few."""
    return max(_LEAST_KEPT, _MOST_LANDMARKS // max(1, recordings))


class CopyFinder:
    """Hash tables of landmarks. A search takes time in proportion to the recording's length."""

    def __init__(self, known: Landmarks) -> None:
        self._known = known
        self._owners = np.repeat(np.arange(len(known.starts) - 1), np.diff(known.starts))
        self._bits = int(np.clip(len(known.words).bit_length() + 1, 12, 24))
        keys = [_keys(known.words, rotation, self._bits) for rotation in _ROTATIONS]
        self._members = np.array([np.argsort(own, kind="stable") for own in keys], np.int32)
        sizes = [np.bincount(own + 1, minlength=2**self._bits + 1) for own in keys]
        self._buckets = np.cumsum(sizes, axis=1, dtype=np.int32)

    def originals(self, recording: Fingerprint) -> list[int]:
        """The positions of the known recordings that share most of their sound with this one."""
        if not len(recording.times):
            return []
        # A word stands for two hops, since the other recording's may fall on either.
        by_hop = np.full(recording.times[-1] + 2, -1, np.int64)
        by_hop[recording.times + 1] = by_hop[recording.times] = recording.words
        keys = np.array([_keys(recording.words, turn, self._bits) for turn in _ROTATIONS])
        tables = (self._buckets, self._members, self._owners)
        return sorted(_search(recording.times, by_hop, keys, *tables, *self._known))


def _keys(words: Array, rotation: int, bits: int) -> Array:
    wide = words.astype(np.int64)
    return np.asarray((wide >> rotation | wide << (32 - rotation)) & (2**bits - 1))


@kernel
def _wrong_bits(first: int, second: int) -> int:
    x = np.int64(first) ^ np.int64(second)
    x -= x >> 1 & 0x55555555
    x = (x & 0x33333333) + (x >> 2 & 0x33333333)
    return int((x + (x >> 4) & 0x0F0F0F0F) * 0x01010101 >> 24) & 0xFF


@kernel
def _search(
    hops: Array,
    by_hop: Array,
    keys: Array,
    buckets: Array,
    members: Array,
    owners: Array,
    starts: Array,
    times: Array,
    words: Array,
) -> set[int]:
    """A word that nearly equals a landmark proposes a recording and a shift, to compare whole."""
    found, tried = set(), set()
    for table in range(len(keys)):
        for i, key in enumerate(keys[table]):
            for hit in members[table, buckets[table, key] : buckets[table, key + 1]][
                :_MOST_IN_BUCKET
            ]:
                if _wrong_bits(by_hop[hops[i]], words[hit]) > _MOST_WRONG_IN_HIT:
                    continue
                owner, shift = owners[hit], np.int64(hops[i]) - times[hit]
                if owner not in found and (owner, shift) not in tried:
                    tried.add((owner, shift))
                    own = slice(starts[owner], starts[owner + 1])
                    if _matches(times[own], words[own], by_hop, hops[0], shift):
                        found.add(owner)
    return found


@kernel
def _matches(times: Array, words: Array, by_hop: Array, first: int, shift: int) -> bool:
    start, end = max(first - shift, times[0]), min(len(by_hop) - 1 - shift, times[-1])
    if end - start < _LEAST_OVERLAP * min(times[-1] - times[0], len(by_hop) - first):
        return False
    low, high = np.searchsorted(times, start), np.searchsorted(times, end, "right")
    if high - low < _LEAST_COMPARED:
        return False
    allowed = (high - low) * (_MOST_WRONG_BITS - _CHANCE_BITS / np.sqrt(high - low))
    for i in range(low, high):
        hop = times[i] + shift
        word = by_hop[hop] if 0 <= hop < len(by_hop) else -1
        allowed -= 16 if word < 0 else _wrong_bits(word, words[i])
        if allowed < 0:
            return False
    return True
