"""The PRSVM paper's pre-processing: select, normalise, squash, then MAP-adapt.

No supervector is ever dense. An absent n-gram's squashed value is either the same in every
string, and then cancels against the background, or (ad-mvn) the same throughout one string. So
a supervector less the background is a sparse vector, plus multiples of two shared ones.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import OptionError
from isogloss.core.options import Options, option
from isogloss.runtime.jit import kernel
from isogloss.stats.ngrams import MAX_ORDER, Bags, orders_of
from isogloss.stats.svm import SparseRows

Store = Callable[[Iterator[SparseRows]], Sequence[SparseRows]]
"""Keeps blocks of rows so that they can be read many times: `list`, or a file."""


@dataclass(frozen=True)
class Preprocessing(Options):
    select: Literal["frequency", "salience"] = option(
        "frequency", "Keep the most frequent n-grams, or those whose rates differ most by dialect."
    )
    reduction: float = option(0.0, "The share of training n-grams that is dropped.", ge=0, lt=1)
    prior: Literal["train", "uniform", "none"] = option(
        "none",
        "Divide by the square root of each n-gram's training frequency, or of one over the number "
        "of possible n-grams of its order.",
    )
    norm: Literal["none", "wd-mvn", "ad-mvn"] = option(
        "none", "Normalise mean and variance within each dimension, or across each supervector."
    )
    alpha: float = option(0.16, "ad-mvn divides by the root of alpha times the variance.", gt=0)
    squash: Literal["log", "hard-limit", "sigmoid", "none", "tf-idf"] = option(
        "tf-idf",
        "The paper's three functions; none, which with prior=train is TFLLR; or sublinear tf-idf "
        "at unit length. hard-limit and tf-idf use counts, and take no prior.",
    )
    floor: float | None = option(
        None,
        "log raises smaller values, zeros included, to this. By default zeros stay zero.",
        gt=0,
    )
    relevance: float = option(
        0.0, "MAP: the number of n-grams at which a string counts as much as the background.", ge=0
    )

    def __post_init__(self) -> None:
        if self.norm != "none" and self.squash not in ("sigmoid", "none"):
            reason = "makes values negative" if self.squash == "log" else "would change nothing"
            raise OptionError(
                f"norm={self.norm} {reason} for squash={self.squash}. Use squash=sigmoid with it."
            )


class NgramTotals(NamedTuple):
    """What some strings hold of each n-gram in a vocabulary."""

    counts: Array  # (groups, n-grams)
    totals: Array  # (groups, MAX_ORDER)
    strings: Array  # (n-grams,) how many have it

    @classmethod
    def of(cls, blocks: Iterable[Bags], size: int, group: Array) -> NgramTotals:
        """Total the counts by `group`, which numbers the strings' dialects; -1 is left out."""
        groups = max(1, int(group.max()) + 1)
        counted = cls(np.zeros((groups, size)), np.zeros((groups, MAX_ORDER)), np.zeros(size))
        for bags, own in with_rows(blocks):
            _add(*bags, group[own], *counted)
        return counted

    def rates(self, keys: Array) -> Array:
        """(groups, n-grams) relative frequencies, within each order."""
        return np.asarray(self.counts / np.maximum(self.totals[:, orders_of(keys)], 1e-12))


@kernel
def _add(
    starts: Array,
    positions: Array,
    counts: Array,
    totals: Array,
    group: Array,
    all_counts: Array,
    all_totals: Array,
    strings: Array,
) -> None:
    for row in range(len(group)):
        if group[row] >= 0:
            own = all_counts[group[row]]
            all_totals[group[row]] += totals[row]
            for i in range(starts[row], starts[row + 1]):
                own[positions[i]] += counts[i]
                strings[positions[i]] += min(counts[i], 1)


@kernel
def _add_rows(total: Array, starts: Array, positions: Array, values: Array, chosen: Array) -> None:
    for row in np.flatnonzero(chosen):
        for i in range(starts[row], starts[row + 1]):
            total[positions[i]] += values[i]


def with_rows(blocks: Iterable[Bags]) -> Iterator[tuple[Bags, slice]]:
    start = 0
    for bags in blocks:
        yield bags, slice(start, start := start + len(bags.totals))


def salience(rates: Array) -> Array:
    """The sum over all pairs of dialects of the absolute difference between their `rates`."""
    ranks = 2 * np.arange(len(rates)) - len(rates) + 1
    return np.asarray(ranks @ np.sort(rates, axis=0))


def fit_supervectors(
    options: Preprocessing, vocabulary: Array, blocks: Iterable[Bags], truth: Array, store: Store
) -> tuple[Arrays, Array, Sequence[SparseRows]]:
    """The parameters for `supervectors`, the basis (dims, 2), and the rows of all the strings.

    `blocks` hold positions in `vocabulary`. Strings whose `truth` is -1 are not learned from.
    """
    by_dialect = options.select == "salience"
    counted = NgramTotals.of(blocks, len(vocabulary), truth if by_dialect else np.minimum(truth, 0))
    counts, orders = counted.counts.sum(axis=0), orders_of(vocabulary)
    kept = np.flatnonzero(counts > 0)
    unigrams = int((orders[kept] == 0).sum())
    if options.reduction:
        merit = salience(counted.rates(vocabulary)) if by_dialect else counts
        size = max(1, round((1 - options.reduction) * len(kept)))
        kept = np.sort(kept[np.argsort(-merit[kept], kind="stable")[:size]])
    position = np.full(len(vocabulary), -1, np.int32)
    position[kept] = np.arange(len(kept))
    used = (truth >= 0) & np.concatenate([bags.totals[:, 0] > 0 for bags in blocks])
    strings = max(1, int(used.sum()))

    if options.squash == "tf-idf":
        weights = 1 + np.log((1 + strings) / (1 + counted.strings[kept]))
    elif options.prior == "train":
        weights = (counts[kept] / counted.totals.sum(axis=0)[orders[kept]]) ** -0.5
    else:
        possible = unigrams ** (orders[kept] + 1.0)
        weights = np.sqrt(possible) if options.prior == "uniform" else np.ones(len(kept))
    parameters = {"keys": vocabulary[kept], "weights": weights.astype(np.float32)}

    def selected() -> Iterator[tuple[Bags, Array]]:
        return ((b.at(position[b.keys]), used[own]) for b, own in with_rows(blocks))

    if options.norm == "wd-mvn":
        first, second = np.zeros((2, len(kept)))
        for bags, own in selected():
            x = _normalised(parameters, bags)
            _add_rows(first, bags.starts, bags.keys, x / strings, own)
            _add_rows(second, bags.starts, bags.keys, x * x / strings, own)
        deviations = np.sqrt(np.maximum(second - first**2, 1e-6 * second))
        parameters |= {"means": first.astype(np.float32), "spreads": deviations.astype(np.float32)}

    basis = np.column_stack([np.ones(len(kept)), np.zeros(len(kept))])
    background, level = np.zeros(len(kept)), 0.0

    def rows() -> Iterator[SparseRows]:
        nonlocal level
        for bags, own in selected():
            sparse, absent = _squashed(options, parameters, bags)
            _add_rows(background, bags.starts, bags.keys, sparse, own)
            level += absent @ own
            yield _adapted(options, bags, sparse, absent)

    stored = store(rows())
    basis[:, 1] = (background + level) / strings
    return parameters, basis, stored


def supervectors(options: Preprocessing, parameters: Arrays, bags: Bags) -> SparseRows:
    """Each bag's supervector less the background. `bags` hold positions in the vocabulary."""
    return _adapted(options, bags, *_squashed(options, parameters, bags))


def _adapted(options: Preprocessing, bags: Bags, sparse: Array, absent: Array) -> SparseRows:
    amounts = bags.totals.sum(axis=1, dtype=np.float64)
    share = amounts / np.maximum(amounts + options.relevance, 1e-12)
    values = (sparse * bags.spread(share)).astype(np.float32)
    return SparseRows(bags.starts, bags.keys, values, np.column_stack([share * absent, -share]))


def _normalised(parameters: Arrays, bags: Bags) -> Array:
    return _rates(*bags, parameters["keys"], parameters["weights"])


@kernel
def _rates(
    starts: Array, positions: Array, counts: Array, totals: Array, keys: Array, weights: Array
) -> Array:
    out = np.empty(len(counts))
    for row in range(len(totals)):
        for i in range(starts[row], starts[row + 1]):
            total = totals[row, np.int64(keys[positions[i]] & np.uint64(7)) - 1]
            out[i] = np.float64(counts[i]) / total * weights[positions[i]]
    return out


def _row_sums(bags: Bags, values: Array) -> Array:
    sums, filled = np.zeros(len(bags.totals)), bags.starts[1:] > bags.starts[:-1]
    sums[filled] = np.add.reduceat(values, bags.starts[:-1][filled])
    return sums


def _squashed(options: Preprocessing, parameters: Arrays, bags: Bags) -> tuple[Array, Array]:
    """How far each present n-gram lies above an absent one, and each string's absent value."""
    level, counts = np.zeros(len(bags.totals)), bags.counts
    # An expected count under one is the chance that the n-gram occurs at all.
    if options.squash == "hard-limit":
        return np.minimum(counts, 1, dtype=np.float64), level
    if options.squash == "tf-idf":
        x = np.minimum(counts, 1) + np.log(np.maximum(counts, 1))
        x = (x * parameters["weights"][bags.keys]).astype(np.float64)
        return x / bags.spread(np.sqrt(_row_sums(bags, x * x))), level
    x = _normalised(parameters, bags)
    if options.squash == "log":
        floor = options.floor
        return (np.log(np.maximum(x / floor, 1)) if floor else np.log(x) + 1), level

    def squash(values: Array) -> Array:
        # The sigmoid less one half, which the background would cancel anyway.
        return np.tanh(values / 2) / 2 if options.squash == "sigmoid" else values

    if options.norm == "wd-mvn":
        mean, spread = parameters["means"][bags.keys], parameters["spreads"][bags.keys]
        return squash((x - mean) / spread) - squash(-mean.astype(np.float64) / spread), level
    if options.norm == "ad-mvn":
        mean, square = (_row_sums(bags, v) / max(1, len(parameters["keys"])) for v in (x, x * x))
        spread = np.sqrt(options.alpha * np.maximum(square - mean**2, 1e-30))
        level = squash(-mean / spread)
        return squash((x - bags.spread(mean)) / bags.spread(spread)) - bags.spread(level), level
    return squash(x), level
