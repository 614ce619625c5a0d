"""Tests for what marks a dialect: something that it uses more, or says differently.

Each speaker counts once. What chance alone would find is learned by shuffling their labels.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from isogloss.core.arrays import Array

LEAST_SPEAKERS = 3  # who have a marker, and who are compared with them
SHUFFLES = 499
FALSE_RATE = 0.05


def false_discovery_rates(observed: Array, shuffled: Iterable[Array]) -> Array:
    """For each statistic, the share of false findings expected among those at least as high.

    `shuffled` has blocks of all the statistics under each of SHUFFLES shufflings, in any shape.
    """
    order = np.argsort(observed, axis=None, kind="stable")
    ascending, beaten = observed.ravel()[order], np.zeros(observed.size + 1)
    for block in shuffled:
        # A shuffling that happens to give the true labels must tie, despite any rounding.
        places = ascending.searchsorted(block[block > 0] * (1 + 1e-4), "right")
        beaten += np.bincount(places, minlength=len(beaten))
    # The true labelling counts as one of the shufflings, so that no rate is ever zero.
    expected = (1 + beaten[::-1].cumsum()[::-1][1:]) / (1 + SHUFFLES)
    found = observed.size - ascending.searchsorted(ascending)
    rates = np.ones(observed.size)
    rates[order] = np.minimum.accumulate(np.where(ascending > 0, expected / found, 1).clip(max=1))
    return rates.reshape(observed.shape)


def listed(false_rates: Array, questions: int) -> Array:
    """Which findings to list, in one of so many families that are tested together.

    A family's best must pass Bonferroni's test among them. Then if no label means anything, the
    chance that any family lists something is FALSE_RATE at most.
    """
    return np.asarray(
        (false_rates <= FALSE_RATE) & (false_rates.min(initial=1) <= FALSE_RATE / questions)
    )


class Usage(NamedTuple):
    """For each feature: who uses it most, and how firmly."""

    labels: Array  # (features,)
    leads: Array  # (features,) in standard errors over the nearest rival; 0 if the halves differ
    false_rates: Array  # (features,)


def used_more(rates: Any, truth: Array, weights: Array, labels: int) -> Usage:
    """Test the sparse `rates` (speakers, features), of speakers in a random order.

    The speakers are dealt into halves. What one half shows, the other must confirm: a lead
    counts for at most twice that in the weaker half.
    """
    half = np.empty(len(truth), int)
    half[np.argsort(truth, kind="stable")] = np.arange(len(truth)) % 2
    by_feature, shares = rates.T.tocsr().astype(np.float32), weights / weights.sum()
    spread = np.sqrt((by_feature.power(2) @ shares - (by_feature @ shares) ** 2).clip(1e-30))

    def means_of(groups: Array, count: int) -> tuple[Array, Array]:
        members = (groups[:, None] == np.arange(count)) * weights[:, None]
        members = (members / members.sum(axis=0).clip(1e-9)).astype(np.float32)
        return (by_feature @ members).T, (members**2).sum(axis=0)

    def leads_of(truth: Array) -> tuple[Array, Array]:
        means, variances = means_of(half * labels + truth, 2 * labels)
        means, variances = means.reshape(2, labels, -1), variances.reshape(2, labels)
        best = means.argmax(axis=1)
        features = np.flatnonzero(best[0] == best[1])
        *_, rival, top = np.sort(means[:, :, features], axis=1).swapaxes(0, 1)
        errors = np.sqrt(variances[:, best[0, features]] + variances.mean(axis=1, keepdims=True))
        leads = np.zeros(len(spread))
        halves = (top - rival) / errors / spread[features]
        leads[features] = np.sqrt(2) * np.minimum(halves.mean(axis=0), 2 * halves.min(axis=0))
        return best[0], leads

    def shufflings() -> Iterator[Array]:
        random, shuffled = np.random.default_rng(0), truth.copy()
        for _ in range(SHUFFLES):
            for side in (half == 0, half == 1):
                shuffled[side] = random.permutation(truth[side])
            yield leads_of(shuffled)[1]

    best, leads = leads_of(truth)
    false_rates = false_discovery_rates(leads, shufflings())
    return Usage(best, leads, false_rates)


class Evidence:
    """What a model makes of one word or sound, in speakers that it was not trained on."""

    def __init__(self, speakers: Array, evidence: Array) -> None:
        """`evidence` (speakers, labels) is what it gave each label in those `speakers`."""
        self.speakers, self._evidence = speakers, evidence - evidence.mean(axis=0)

    def firmness(self, members: Array) -> Array:
        """(runs, labels): by how many deviations a label's evidence is higher in its speakers.

        `members` (all speakers, runs, labels) is 1 where a speaker has a label, and else 0.
        """
        members = members[self.speakers]
        count, own = len(members), members.sum(axis=0)
        spread = self._evidence.std(axis=0) * np.sqrt(own * (count - own) / (count - 1))
        total = np.einsum("srl,sl->rl", members, self._evidence)
        return np.where(np.minimum(own, count - own) >= LEAST_SPEAKERS, total / (spread + 1e-12), 0)

    def margins(self, truth: Array, label: int) -> Array:
        """For each of its speakers, how far on the side of the label's speakers they lie."""
        return _from_midpoint(self._evidence[:, label], truth[self.speakers] == label)


class Likeness:
    """How alike each two speakers say one word or sound. It needs no model of the dialects."""

    def __init__(self, speakers: Array, vectors: Array) -> None:
        """`vectors` (speakers, dims) describe those `speakers`, of whom there must be four."""
        self.speakers, count = speakers, len(speakers)
        centred = vectors - vectors.mean(axis=0, dtype=np.float32)
        centred /= centred.std(axis=0) + 1e-6
        centred /= np.linalg.norm(centred, axis=1, keepdims=True) + 1e-6
        products = centred @ centred.T
        # U-centring (Székely and Rizzo, 2014): nobody is compared with themselves, and so the
        # likeness within any group is zero on average if it was drawn by chance.
        np.fill_diagonal(products, 0)
        rows = products.sum(axis=1) / (count - 2)
        products += rows.sum() / (count - 1) - rows - rows[:, None]
        np.fill_diagonal(products, 0)
        self._likeness = products / (np.sqrt((products**2).sum() / (count * (count - 1))) + 1e-12)

    def firmness(self, members: Array) -> Array:
        """(runs, labels): by how many deviations a label's speakers are more alike than by chance.

        `members` (all speakers, runs, labels) is 1 where a speaker has a label, and else 0.
        """
        members = members[self.speakers]
        count, own = len(members), members.sum(axis=0)
        rest = count - own
        pairs = 2 * own * (own - 1) * rest * (rest - 1) / ((count - 2) * (count - 3))
        total = (members * np.tensordot(self._likeness, members, 1)).sum(axis=0)
        return np.where(np.minimum(own, rest) >= LEAST_SPEAKERS, total / np.sqrt(pairs.clip(1)), 0)

    def margins(self, truth: Array, label: int) -> Array:
        """For each of its speakers, how much more like the label's other speakers than the rest."""
        own = truth[self.speakers] == label
        to_own, to_rest = (self._likeness @ side / (side.sum() - side) for side in (own, ~own))
        return _from_midpoint(to_own - to_rest, own)


def _from_midpoint(values: Array, own: Array) -> Array:
    return np.asarray(values - (values[own].mean() + values[~own].mean()) / 2)


def said_differently(features: Sequence[Evidence | Likeness], truth: Array, labels: int) -> Array:
    """(features, labels): the false discovery rate at which each label says each differently."""
    random = np.random.default_rng(0)
    members = np.eye(labels, dtype=np.float32)[truth]
    shuffled = np.stack([random.permutation(members) for _ in range(SHUFFLES)], axis=1)
    observed = np.array([own.firmness(members[:, None]) for own in features]).reshape(-1, labels)
    return false_discovery_rates(observed, (own.firmness(shuffled) for own in features))
