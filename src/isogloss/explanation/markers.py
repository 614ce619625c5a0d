"""The tokens of a tier that a dialect uses more, or says differently, across its speakers."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.core.arrays import Array
from isogloss.explanation.listener import Speaker
from isogloss.explanation.tiers import NOT_SPEECH, Tier, TierKey
from isogloss.stats import markers
from isogloss.stats.markers import LEAST_SPEAKERS, Evidence, Likeness, listed
from isogloss.stats.ngrams import EMPTY, find, ngram_keys, orders_of, token_keys

_MOST_NGRAMS, _MOST_SOUNDS = 30_000, 400  # those that the most speakers have are tested
_CANDIDATES = 20  # for each n-gram that is wanted
_EXPLAINED = 0.7  # a shorter n-gram is left out if a longer one has this share of its lead
_NO_FIRMER = 0.8  # and a longer one if a shorter one within it has this share of its merit
_BURST = 5  # times the rate in the whole corpus
_RECORDING_SECONDS = 10  # evidence is given in nats, for a recording with this much speech
_NOT_SPEECH_KEYS = token_keys(" ".join(NOT_SPEECH))


class Marker(NamedTuple):
    label: int
    tokens: tuple[str, ...]
    merit: float
    false_rate: float
    rates: Array  # (labels,)
    showing: Array  # (labels, 2): the speakers who show it, and those who could have
    rival: int
    speakers: list[int]  # who have it, from the one who shows it most to the one who does least


class Study:
    """One tier of all the speakers, whose labels are `truth`."""

    def __init__(
        self,
        speakers: Sequence[Speaker],
        truth: Array,
        key: TierKey,
        order: int = 1,
        by_time: bool = False,
    ) -> None:
        """With `by_time`, a token counts once for each of its hops."""
        self._speakers, self._truth, self._key, self._order = speakers, truth, key, order
        self._labels = int(truth.max()) + 1
        bags = [_bag(self._tiers(i), order, by_time) for i in range(len(speakers))]
        keys, users = np.unique(np.concatenate([own for own, _ in bags]), return_counts=True)
        users[keys == EMPTY] = 0
        widest = np.argsort(-users, kind="stable")[:_MOST_NGRAMS]
        self._vocabulary = np.sort(keys[widest[users[widest] >= LEAST_SPEAKERS]])
        rates, columns, sizes = [], [], []
        for own, counts in bags:
            orders, places = orders_of(own), find(self._vocabulary, own)
            totals = np.bincount(orders + 1, counts, order + 1)[1:]
            rates.append(counts[places >= 0] / totals[orders[places >= 0]])
            columns.append(places[places >= 0])
            sizes.append(totals[0])
        rows = np.repeat(np.arange(len(bags)), list(map(len, columns)))
        shape = len(bags), len(self._vocabulary)
        self._rates = csc_array((np.concatenate(rates), (rows, np.concatenate(columns))), shape)
        # The rates of someone who says only a few words are mostly noise, so they count for less.
        self._sizes = np.array(sizes)
        self._weights = np.minimum(1, self._sizes / max(1, np.median(sizes)))

    def used_more(self, questions: int, top: int) -> list[Marker]:
        """Each label's `top` n-grams by their lead over the nearest rival. See `listed`."""
        if not len(self._vocabulary):
            return []
        usage = markers.used_more(self._tempered(), self._truth, self._weights, self._labels)
        means = self._means(self._rates)
        firm = listed(usage.false_rates, questions) & (means.argmax(axis=0) == usage.labels)
        found = []
        for label in range(self._labels):
            ranked = np.flatnonzero(firm & (usage.labels == label))
            ranked = ranked[np.argsort(-usage.leads[ranked], kind="stable")][: _CANDIDATES * top]
            own = [
                self._usage_marker(label, column, usage, means[:, column])
                for column in ranked.tolist()
            ]
            own = [x for x in own if x.showing[label, 0] >= LEAST_SPEAKERS]
            found += _distinct(own)[:top]
        return found

    def said_differently(
        self, questions: int, top: int, columns: Array, unheard: bool
    ) -> list[Marker]:
        """Each label's `top` tokens by the evidence that they give for it. See `listed`.

        `columns` are the labels' places in the evidence. Unless the speakers are `unheard` by the
        model, it would find its own labels in anything, so their frames are tested in its place.
        """
        sounds = [speaker.sounds.get(self._key, {}) for speaker in self._speakers]
        common = Counter(name for own in sounds for name in sorted(own)).most_common(_MOST_SOUNDS)
        names = [name for name, count in common if count >= 2 * LEAST_SPEAKERS]
        features: list[Evidence | Likeness] = []
        for name in names:
            users = np.flatnonzero([name in own for own in sounds])
            frames, added = map(np.array, zip(*(sounds[i][name] for i in users), strict=True))
            added = added[:, columns] - added[:, columns].mean(axis=1, keepdims=True)
            added /= _RECORDING_SECONDS
            features.append(
                Evidence(users, added) if unheard and added.any() else Likeness(users, frames)
            )
        false_rates = markers.said_differently(features, self._truth, self._labels)
        found = []
        for label in range(self._labels):
            own = [
                self._sound_marker(label, names[i], features[i], false_rates[i, label])
                for i in np.flatnonzero(listed(false_rates, questions)[:, label])
            ]
            own = [x for x in own if x.merit > 0 and x.showing[label, 0] >= LEAST_SPEAKERS]
            found += sorted(own, key=lambda marker: -marker.merit)[:top]
        return found

    def _tempered(self) -> csc_array:
        """The rates, less the bursts that one topic or one habit gives to a rare n-gram."""
        rates, sizes = self._rates.copy(), self._sizes
        usual = np.repeat(sizes @ rates / sizes.sum(), np.diff(rates.indptr))
        rates.data = np.minimum(rates.data, 1 / sizes[rates.indices] + _BURST * usual)
        return rates

    def _means(self, rates: csc_array) -> Array:
        """(labels, n-grams): the mean over each label's speakers."""
        members = (self._truth == np.arange(self._labels)[:, None]) * self._weights
        return np.asarray(members @ rates / members.sum(axis=1, keepdims=True).clip(1e-9))

    def _tiers(self, speaker: int) -> list[Tier]:
        return [x.tiers.get(self._key, Tier("", None)) for x in self._speakers[speaker].recordings]

    def _counts(self, speakers: Array) -> Array:
        return np.bincount(self._truth[speakers], minlength=self._labels)

    def _column(self, column: int) -> tuple[Array, Array]:
        """The speakers who have an n-gram, and their rates."""
        own = slice(*self._rates.indptr[column : column + 2])
        return self._rates.indices[own], self._rates.data[own]

    def _usage_marker(self, label: int, column: int, usage: markers.Usage, means: Array) -> Marker:
        (users, rates), key = self._column(column), self._vocabulary[column]
        users = users[np.argsort(-rates * self._weights[users], kind="stable")]
        for tier in self._tiers(users[0]):
            if len(places := np.argwhere(_ngrams(tier, self._order) == key)):
                last, before = places[0]
                break
        return Marker(
            label,
            tuple(tier.tokens[last - before : last + 1]),
            float(usage.leads[column]),
            float(usage.false_rates[column]),
            means,
            np.c_[self._counts(users), np.bincount(self._truth)],
            _rival(means, label),
            users.tolist(),
        )

    def _sound_marker(
        self, label: int, name: str, said: Evidence | Likeness, false_rate: float
    ) -> Marker:
        margins, own = said.margins(self._truth, label), self._truth[said.speakers] == label
        showing = np.c_[self._counts(said.speakers[margins > 0]), self._counts(said.speakers)]
        merit = margins[own].mean() - margins[~own].mean()
        means = self._means(
            self._rates[:, find(self._vocabulary, _ngrams(Tier(name, None), 1)[0])]
        )[:, 0]
        rival = _rival(showing[:, 0] / (showing[:, 1] + 1), label)
        ordered = said.speakers[np.argsort(-margins, kind="stable")].tolist()
        return Marker(
            label, (name,), float(merit), float(false_rate), means, showing, rival, ordered
        )


def _bag(tiers: Sequence[Tier], order: int, by_time: bool) -> tuple[Array, Array]:
    """The distinct n-grams' keys, and their counts."""
    ngrams = np.concatenate([_ngrams(tier, order) for tier in tiers])
    keys, which = np.unique(ngrams.ravel(), return_inverse=True)
    if not by_time:
        return keys, np.bincount(which)
    seconds = np.concatenate([np.ptp(x.times, axis=1) for x in tiers if x.times is not None])
    return keys, np.bincount(which, np.repeat(seconds * HOPS_PER_SECOND, order))


def _ngrams(tier: Tier, order: int) -> Array:
    """(tokens, order): the n-grams that end at each token, or EMPTY if they hold a pause."""
    tokens = token_keys(tier.text)
    keys, places = ngram_keys(tokens, order), np.arange(len(tokens))
    pauses = np.where((tokens[:, None] == _NOT_SPEECH_KEYS).any(axis=1), places, -1)
    keys[(places - np.maximum.accumulate(pauses))[:, None] <= np.arange(order)] = EMPTY
    return keys


def _rival(values: Array, label: int) -> int:
    return int(np.where(np.arange(len(values)) == label, -np.inf, values).argmax())


def _distinct(found: list[Marker]) -> list[Marker]:
    """One dialect's n-grams, less those that only repeat a longer or a shorter one."""
    leads = {x.tokens: x.rates[x.label] - x.rates[x.rival] for x in found}
    explained = {
        part
        for longer, lead in leads.items()
        for part, times in _parts(longer).items()
        if part in leads and times * lead >= _EXPLAINED * leads[part]
    }
    merits = {x.tokens: x.merit for x in found if x.tokens not in explained}
    return [
        x
        for x in found
        if x.tokens in merits
        and all(merits.get(part, 0) < _NO_FIRMER * x.merit for part in _parts(x.tokens))
    ]


def _parts(tokens: tuple[str, ...]) -> Counter[tuple[str, ...]]:
    """The shorter n-grams within one."""
    count = len(tokens)
    return Counter(tokens[i : i + n] for n in range(1, count) for i in range(count - n + 1))
