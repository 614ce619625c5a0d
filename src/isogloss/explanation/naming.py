"""Names for mixtures and phones, from the phones, letters and words that they fall in."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from isogloss.explanation.listener import Heard
from isogloss.explanation.tiers import NOT_SPEECH, PHONES, WORDS, TierKey

_SAMPLE_WORDS, _MOST_PHONES, _LEAST_SHARE = 3, 3, 0.15
_MOST_LETTERS = 3
_NEAR = 0.35  # of a word's length. Letters are taken to be evenly spread, which they are not.
_FOR_A_LETTER_MORE = 0.2


class Cover:
    """The seconds that each token of a tier spends in each word, phone and group of letters."""

    def __init__(self, recordings: Iterable[Heard], key: TierKey) -> None:
        self._seconds: dict[TierKey, dict[str, dict[str, float]]] = {WORDS: {}, PHONES: {}}
        self._places: dict[str, dict[tuple[str, int], float]] = defaultdict(
            lambda: defaultdict(float)
        )
        for heard in recordings:
            if (tier := heard.tiers.get(key)) is None or tier.times is None:
                continue
            names, middles, lengths = (
                tier.tokens,
                tier.times.mean(axis=1),
                np.ptp(tier.times, axis=1),
            )
            for kind, seconds in self._seconds.items():
                if (outer := heard.tiers.get(kind)) is None or outer.times is None:
                    continue
                holders, texts, times = outer.holding(middles), outer.tokens, outer.times.tolist()
                for i in np.flatnonzero(holders >= 0).tolist():
                    if (text := texts[holders[i]]) not in NOT_SPEECH:
                        seconds.setdefault(names[i], defaultdict(float))[text] += lengths[i]
                        if kind == WORDS:
                            start, end = times[holders[i]]
                            tenths = int(10 * (middles[i] - start) / (end - start))
                            self._places[names[i]][text, tenths] += lengths[i]
        everywhere: dict[tuple[str, int], float] = defaultdict(float)
        for own in self._places.values():
            for place, length in own.items():
                everywhere[place] += length
        self._usual_letters = _letter_shares(everywhere)

    def words(self, name: str) -> list[str]:
        """The words that it is heard in most."""
        own = self._seconds[WORDS].get(name, {})
        return sorted(own, key=lambda word: -own[word])[:_SAMPLE_WORDS]

    def phones(self, name: str) -> list[str]:
        """The phones that it covers most."""
        own = self._seconds[PHONES].get(name, {})
        first, least = (
            sorted(own, key=lambda x: -own[x])[:_MOST_PHONES],
            _LEAST_SHARE * sum(own.values()),
        )
        return [phone for phone in first if own[phone] >= least] or first[:1]

    def letters(self, name: str) -> str | None:
        """The letters that stand near it most often, beyond their share everywhere."""
        shares = _letter_shares(self._places.get(name, {}))

        def merit(letters: str) -> float:
            lead = shares[letters] - self._usual_letters[letters]
            return lead * (1 + _FOR_A_LETTER_MORE * len(letters))

        return max(shares, key=merit, default=None)


def _letter_shares(places: Mapping[tuple[str, int], float]) -> dict[str, float]:
    """Of the seconds at each word and tenth of it: the share that has some letters near."""
    shares: dict[str, float] = defaultdict(float)
    total = sum(places.values())
    for (word, tenths), seconds in places.items():
        near = {
            word[i : i + size]
            for size in range(1, _MOST_LETTERS + 1)
            for i in range(len(word) - size + 1)
            if abs((i + size / 2) / len(word) - (tenths + 0.5) / 10) <= _NEAR
        }
        for letters in sorted(near):
            shares[letters] += seconds / total
    return shares
