"""Tiers: a recording's words, phones or mixtures, each as a string of tokens with their times."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

import numpy as np

from isogloss.core.arrays import Array
from isogloss.core.utterance import Interval, Stream

WORDS, PHONES = "words", "phones"
TierKey = str | tuple[int, int]
"""WORDS, PHONES, or a part's number and a column of its mixtures, which is 0 for its tokens."""

PAUSE = "sil"
# What aligners and recognisers write for pauses and noises. CTC models put | between words.
NOT_SPEECH = frozenset("sil SIL pau spn SPN int spk h# epi +NSN+ +SPN+ | <unk> <UNK> <eps>".split())
_INNER_CAPITALS = 0.1


class Tier(NamedTuple):
    text: str  # the tokens, with spaces between
    times: Array | None  # (tokens, 2) seconds into the file

    @classmethod
    def of(cls, intervals: Iterable[Interval]) -> Self:
        found = list(intervals)
        times = np.array([(x.start, x.end) for x in found]).reshape(-1, 2)
        return cls(" ".join(x.text for x in found), times)

    @classmethod
    def of_stream(cls, stream: Stream) -> Self:
        text = unicodedata.normalize("NFC", " ".join(stream.text.split()))
        return cls(text, np.array(stream.times) if stream.times else None)

    @property
    def tokens(self) -> list[str]:
        return self.text.split()

    def until(self, seconds: float) -> Tier:
        """The tokens that start by then."""
        if self.times is None:
            return self
        count = self.times[:, 0].searchsorted(seconds, "right")
        return Tier(" ".join(self.tokens[:count]), self.times[:count])

    def holding(self, moments: Array) -> Array:
        """For each moment in seconds, the token that it falls in, or -1."""
        if self.times is None or not len(self.times):
            return np.full(len(moments), -1)
        latest = self.times[:, 0].searchsorted(moments, "right") - 1
        return np.where((latest >= 0) & (moments < self.times[latest, 1]), latest, -1)


def plain_words(words: Sequence[str]) -> list[str]:
    """The words without capitals or outer punctuation, unless those are letters of their own.

    They are in Buckwalter's transliteration of Arabic, which shows by its capitals within words.
    """
    inner = sum(word[1:] != word[1:].lower() and not word.isupper() for word in words)
    return list(words if inner > _INNER_CAPITALS * len(words) else map(plain_word, words))


def plain_word(word: str) -> str:
    if word[0] + word[-1] in ("<>", "[]", "{}"):  # how transcripts mark what is not a word
        return PAUSE
    marks = "".join(x for x in word if unicodedata.category(x).startswith("P"))
    return unicodedata.normalize("NFC", "".join(word.strip(marks).lower().split())) or PAUSE
