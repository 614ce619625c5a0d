"""The n-grams that set each dialect apart, by the PRSVM paper's salience."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from isogloss.core.arrays import Array
from isogloss.core.utterance import Utterance
from isogloss.explanation.examples import Spot, spread_over
from isogloss.stats.contrast import Contrast
from isogloss.stats.ngrams import Bags, count_ngrams, find, ngram_keys, orders_of, vocabulary_of
from isogloss.stats.squashing import salience

_MOST_NGRAMS = 200_000
_CANDIDATES = 20  # for each row that is wanted
_EXPLAINED = 0.7  # a shorter n-gram is left out if a longer one has this share of its lead


class String(NamedTuple):
    """The tokens of one window."""

    utterance: Utterance
    window: int
    tokens: Array
    rows: Array  # (tokens, 2): the frames or raw tokens that each stands for


class Salient(NamedTuple):
    tokens: tuple[int, ...]  # keys
    salience: float
    rates: Array  # (labels,): the mean over speakers of their relative frequencies
    users: int  # the dialect's speakers who use it
    spots: list[Spot]


def salient_ngrams(
    speakers: Sequence[tuple[int, list[String]]], labels: int, order: int, top: int
) -> list[list[Salient]]:
    """The `top` n-grams of each label, given each speaker's label and strings."""

    def bags() -> Iterator[Bags]:
        return (count_ngrams([string.tokens for string in own], order) for _, own in speakers)

    vocabulary = vocabulary_of(bags(), _MOST_NGRAMS)
    contrast = Contrast.zeros(labels, len(vocabulary))
    # The rates of someone who says only a few words are mostly noise, so they count for less.
    sizes = [sum(len(string.tokens) for string in own) for _, own in speakers]
    usual = max(1.0, float(np.median(sizes)))
    for (k, _), own, size in zip(speakers, bags(), sizes, strict=True):
        if len(own.keys):
            own = own.at(find(vocabulary, own.keys))
            present, place = np.unique(own.keys, return_inverse=True)
            totals = own.totals.sum(axis=0)[orders_of(vocabulary[present])]
            rates = np.bincount(place, own.counts, len(present)) / totals
            contrast.add(k, present, rates, min(1, size / usual))
    rates, present_labels = contrast.means, contrast.speakers > 0
    merit = salience(rates[present_labels])
    found: list[list[Salient]] = [[] for _ in range(labels)]
    for label in np.flatnonzero(present_labels).tolist() if present_labels.sum() > 1 else []:
        lead, firm = contrast.lead(label)
        # Much of an n-gram's salience may be another dialect's doing.
        own_doing = 2 * lead >= rates.max(axis=0) - (rates[label] - lead)
        ranked = np.flatnonzero(firm & own_doing)
        ranked = ranked[np.argsort(-merit[ranked], kind="stable")][: _CANDIDATES * top]
        strings = [own for k, own in speakers if k == label]
        names, spots = _occurrences(strings, vocabulary[ranked], order, usual)
        leads = dict(zip(names, lead[ranked], strict=True))
        for at, name, own_spots in zip(ranked, names, spots, strict=True):
            if len(found[label]) < top and not _explained(name, leads):
                users = int(contrast.users[label, at])
                found[label].append(Salient(name, float(merit[at]), rates[:, at], users, own_spots))
    return found


def _explained(name: tuple[int, ...], leads: dict[tuple[int, ...], float]) -> bool:
    def times_in(longer: tuple[int, ...]) -> int:
        return sum(longer[i : i + len(name)] == name for i in range(len(longer)))

    longer = (other for other in leads if len(other) > len(name))
    return any(times_in(other) * leads[other] >= _EXPLAINED * leads[name] for other in longer)


def _occurrences(
    speakers: Sequence[list[String]], keys: Array, order: int, usual: float
) -> tuple[list[tuple[int, ...]], list[list[Spot]]]:
    """Each n-gram's tokens, and where the speakers who use it most have it.

    Of a speaker's occurrences, the one amid most of the other n-grams is likeliest to be typical.
    """
    by_key = np.argsort(keys)
    ordered = keys[by_key]
    names: list[tuple[int, ...]] = [()] * len(keys)
    candidates: list[list[tuple[float, Spot]]] = [[] for _ in keys]
    for strings in speakers:
        spots, uses, company = {}, np.zeros(len(keys)), np.zeros(len(keys))
        for string in strings:
            places = find(ordered, ngram_keys(string.tokens, order).ravel())
            hits = np.flatnonzero(places >= 0)
            ending = np.bincount(hits // order, minlength=len(string.tokens) + 1)
            near = ending[hits // order] + ending[hits // order + 1]
            hits, near = hits[(best := np.argsort(-near, kind="stable"))], near[best]
            present, firsts, counts = np.unique(
                by_key[places[hits]], return_index=True, return_counts=True
            )
            uses[present] += counts
            better = near[firsts] > company[present]
            for i, at in zip(present[better].tolist(), firsts[better].tolist(), strict=True):
                last, before = divmod(int(hits[at]), order)
                names[i] = tuple(string.tokens[last - before : last + 1].tolist())
                rows = int(string.rows[last - before, 0]), int(string.rows[last, 1])
                spots[i], company[i] = Spot(string.utterance, string.window, *rows), near[at]
        total = sum(len(string.tokens) for string in strings)
        for i, spot in spots.items():
            candidates[i].append((uses[i] / max(total, usual), spot))
    return names, list(map(spread_over, candidates))
