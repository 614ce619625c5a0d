"""The one n-gram counter.

Tokens and n-grams are known by 64-bit hashes, their keys. So any vocabulary works without a
table of names, shards agree without talking, and a model file holds nobody's words. The low
three bits of an n-gram's key are its order.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from isogloss.core.arrays import Array
from isogloss.runtime.jit import kernel

MAX_ORDER = 5
MAX_NGRAMS = 1_000_000  # beyond this, the rarest are forgotten
EMPTY = np.uint64(0)  # the key of no tokens at all
_U = np.uint64


class Bags(NamedTuple):
    """The n-gram counts of some strings, as compressed sparse rows."""

    starts: Array  # (strings + 1,)
    keys: Array  # uint64, or int32 positions in a vocabulary
    counts: Array  # float32
    totals: Array  # (strings, MAX_ORDER): the n-grams of each order, whether kept or not

    def spread(self, values: Array) -> Array:
        """Repeat each string's value for each of its n-grams."""
        return np.repeat(values, np.diff(self.starts))

    def at(self, positions: Array) -> Bags:
        """The bags with `positions` for keys. N-grams at negative positions are left out."""
        return Bags(*_keep(self.starts, positions, self.counts), self.totals)


@kernel
def _keep(starts: Array, positions: Array, counts: Array) -> tuple[Array, Array, Array]:
    new_starts = np.zeros_like(starts)
    kept, kept_counts = np.empty(len(counts), np.int32), np.empty_like(counts)
    size = 0
    for row in range(len(starts) - 1):
        for i in range(starts[row], starts[row + 1]):
            kept[size], kept_counts[size] = positions[i], counts[i]
            size += positions[i] >= 0
        new_starts[row + 1] = size
    return new_starts, kept[:size], kept_counts[:size]


@kernel
def _scramble(x: np.uint64) -> np.uint64:
    """SplitMix64's finaliser. Saved models depend on it: it must never change."""
    x = (x ^ (x >> _U(30))) * _U(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> _U(27))) * _U(0x94D049BB133111EB)
    return x ^ (x >> _U(31))


@kernel
def extend(history: np.uint64, token: np.uint64) -> np.uint64:
    """The key of an n-gram followed by one more token."""
    mixed = _scramble(history * _U(0x9E3779B97F4A7C15) + token)
    return (mixed & ~_U(7)) | ((history & _U(7)) + _U(1))


@kernel
def _hash_words(data: Array) -> Array:
    """FNV-1a of each run of bytes that ends in a space or a control code."""
    keys, size, start = np.empty(len(data) // 2 + 1, np.uint64), 0, _U(0xCBF29CE484222325)
    key = start
    for byte in data:
        if byte > 32:
            key = (key ^ _U(byte)) * _U(0x100000001B3)
        elif key != start:
            keys[size], key, size = _scramble(key), start, size + 1
    return keys[:size].copy()


def token_keys(text: str) -> Array:
    """A key for each token between spaces. Case matters; how an accent is encoded does not."""
    if not text.isascii():
        text = " ".join(unicodedata.normalize("NFC", text).split())
    return _hash_words(np.frombuffer(f"{text} ".encode(errors="surrogatepass"), np.uint8))


def orders_of(keys: Array) -> Array:
    """Each n-gram's order less one, so 0 for unigrams."""
    return np.asarray((keys & _U(7)).astype(np.int8) - 1)


@kernel
def ngram_keys(tokens: Array, order: int) -> Array:
    """(tokens, order): the n-grams that end at each token, or EMPTY where too few precede it."""
    keys = np.zeros((len(tokens), order), np.uint64)
    for t in range(len(tokens)):
        keys[t, 0] = extend(EMPTY, tokens[t])
        for n in range(1, min(order, t + 1)):
            keys[t, n] = extend(keys[t - 1, n - 1], tokens[t])
    return keys


@kernel
def _count(tokens: Array, ends: Array, order: int) -> tuple[Array, Array, Array]:
    keys, counts = (
        np.empty(len(tokens) * order, np.uint64),
        np.ones(len(tokens) * order, np.float32),
    )
    starts, size = np.zeros(len(ends), np.int64), 0
    for row in range(len(ends) - 1):
        found = ngram_keys(tokens[ends[row] : ends[row + 1]], order).ravel()
        mask = (4 << int(np.log2(len(found) + 1))) - 1
        table = np.full(mask + 1, -1, np.int64)
        for key in found:
            if key != EMPTY:
                slot = np.int64(key >> _U(3)) & mask
                while table[slot] >= 0 and keys[table[slot]] != key:
                    slot = (slot + 1) & mask
                if table[slot] >= 0:
                    counts[table[slot]] += 1
                else:
                    table[slot], keys[size], size = size, key, size + 1
        starts[row + 1] = size
    return starts, keys[:size], counts[:size]


def count_ngrams(strings: Sequence[Array], order: int) -> Bags:
    """Count the n-grams of orders 1 to `order` in each string of token keys."""
    lengths = np.array([0, *map(len, strings)])
    totals = np.zeros((len(strings), MAX_ORDER), np.float32)
    totals[:, :order] = np.maximum(lengths[1:, None] - np.arange(order), 0)
    return Bags(*_count(np.concatenate(strings, dtype=_U), np.cumsum(lengths), order), totals)


def bags_of(counted: Sequence[tuple[Array, Array]]) -> Bags:
    """Bags from each string's n-gram keys and counts, such as a lattice's expected ones."""
    keys, counts = zip(*counted, strict=True)
    totals = [np.bincount(orders_of(k), c, MAX_ORDER) for k, c in counted]
    starts = np.cumsum([0, *map(len, keys)])
    return Bags(starts, np.concatenate(keys), np.concatenate(counts), np.array(totals, np.float32))


@kernel
def find(vocabulary: Array, keys: Array) -> Array:
    """Each key's position among the sorted keys of `vocabulary`, or -1.

    Hashes are usually spread evenly, so a key's value tells nearly where it stands. From there the
    search doubles its stride, and so takes logarithmic time however the keys are spread.
    """
    positions, last = np.full(len(keys), -1, np.int32), len(vocabulary) - 1
    if last < 0:
        return positions
    density = len(vocabulary) / 2.0**64
    for i, key in enumerate(keys):
        positions[i] = min(last, int(key * density))
    for _ in range(2):  # a round at a time, so that the processor overlaps the cache misses
        for i, key in enumerate(keys):
            step = (np.float64(key) - np.float64(vocabulary[positions[i]])) * density
            positions[i] = min(last, max(0, positions[i] + int(step)))
    for i, key in enumerate(keys):
        low = high = int(positions[i])
        stride = 1
        while high < last and vocabulary[high] < key:
            low, high, stride = high + 1, min(last, high + stride), 2 * stride
        while low > 0 and vocabulary[low] > key:
            low, high, stride = max(0, low - stride), low - 1, 2 * stride
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if vocabulary[middle] < key else (low, middle)
        positions[i] = low if vocabulary[low] == key else -1
    return positions


def vocabulary_of(blocks: Iterable[Bags], most: int = MAX_NGRAMS) -> Array:
    """The sorted keys that occur, or the `most` that the most strings have, in bounded memory."""
    known, strings = np.empty(0, _U), np.empty(0, np.float32)
    waiting: list[Array] = []

    def merge() -> None:
        nonlocal known, strings
        keys, repeats = np.unique(np.concatenate([known, *waiting]), return_counts=True)
        waiting.clear()
        counts = repeats.astype(np.float32)
        counts[find(keys, known)] += strings - 1
        if len(keys) > most:
            # Ties go by the keys' middle bits, which leaves their values spread evenly for `find`.
            kept = np.sort(np.argpartition((keys << _U(40)) / 2.0**65 - counts, most)[:most])
            keys, counts = keys[kept], counts[kept]
        known, strings = keys, counts

    for bags in blocks:
        waiting.append(bags.keys)
        if sum(map(len, waiting)) > most:
            merge()
    merge()
    return known
