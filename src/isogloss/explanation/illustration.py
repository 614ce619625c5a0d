"""Chooses where to hear a marker: in three of its dialect's speakers, and in three others."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from isogloss.core.arrays import Array
from isogloss.core.utterance import Utterance
from isogloss.explanation.examples import Place
from isogloss.explanation.listener import Heard, Speaker
from isogloss.explanation.markers import Marker
from isogloss.explanation.tiers import NOT_SPEECH, WORDS, TierKey
from isogloss.frontends.token_stream import WORD_EDGE

EXAMPLES = 3
_CONTEXT, _TIMED_CONTEXT = 6, 2  # tokens
_SHORT_LIST = 3 * EXAMPLES  # speakers, among whom a word in common is looked for
_LONGEST_WORD = 1.2  # seconds; a longer one has swallowed a hesitation


class Spot(NamedTuple):
    utterance: Utterance
    place: Place


class _Occurrence(NamedTuple):
    spot: Spot
    word: str | None  # that holds it; for a word, with its neighbours
    seconds: float


def illustrate(
    marker: Marker, key: TierKey, speakers: Sequence[Speaker], truth: Array, quote: bool
) -> tuple[list[Spot], list[Spot]]:
    """Examples and contrasts. With `quote`, they have the tokens around them as text.

    A sound is heard in its whole word, and as far as can be in the same word throughout.
    """
    own = [i for i in marker.speakers if truth[i] == marker.label]
    own = own[: marker.showing[marker.label, 0]][:_SHORT_LIST]
    others = [i for i in marker.speakers if truth[i] != marker.label]
    # Ordinary speakers of the other dialects come first, not those at the far end.
    others = others[len(others) // 2 :] + others[: len(others) // 2][::-1]
    seen: Counter[int] = Counter()
    turns = {}
    for i in others:
        turns[i], seen[truth[i]] = seen[truth[i]], seen[truth[i]] + 1
    others = sorted(others, key=turns.__getitem__)[:_SHORT_LIST]
    found = {
        i: [
            x
            for heard in speakers[i].recordings
            for x in _occurrences(heard, key, marker.tokens, quote)
        ]
        for i in own + others
    }
    seconds: dict[str | None, float] = {}
    for i in own:
        for word in dict.fromkeys(x.word for x in found[i] if x.word):
            seconds[word] = seconds.get(word, 0) + max(
                x.seconds for x in found[i] if x.word == word
            )
    shared = Counter(word for i in others for word in {x.word for x in found[i]})

    def worth(word: str | None) -> tuple[int, float, str]:
        users = sum(any(x.word == word for x in found[i]) for i in own)
        return min(EXAMPLES, users, shared[word]) if word else -1, seconds.get(word, 0), word or ""

    worths = {word: worth(word) for word in {x.word for each in found.values() for x in each}}

    def choose(side: list[int]) -> list[Spot]:
        best = [
            max(found[i], key=lambda x: (worths[x.word], x.seconds * (x.seconds < _LONGEST_WORD)))
            for i in side
            if found[i]
        ]
        return [x.spot for x in sorted(best, key=lambda x: worths[x.word], reverse=True)[:EXAMPLES]]

    return choose(own), choose(others)


def _occurrences(
    heard: Heard, key: TierKey, wanted: tuple[str, ...], quote: bool
) -> Iterator[_Occurrence]:
    if (tier := heard.tiers.get(key)) is None or " ".join(wanted) not in tier.text:
        return
    tokens, words = tier.tokens, heard.tiers.get(WORDS) if key != WORDS else None
    for first in (i for i, x in enumerate(tokens) if x == wanted[0]):
        if tuple(tokens[first : (after := first + len(wanted))]) != wanted:
            continue
        if tier.times is None:
            place = Place(None, None, quoted(tokens, first, after, _CONTEXT))
            # One in the middle of a line reads best.
            yield _Occurrence(
                Spot(heard.utterance, place), None, min(first, len(tokens) - after, _CONTEXT) / 10
            )
            continue
        start, end = float(tier.times[first, 0]), float(tier.times[after - 1, 1])
        place, word = (
            Place(start, end, quoted(tokens, first, after, _TIMED_CONTEXT) if quote else None),
            None,
        )
        if key == WORDS:  # between its usual neighbours, it is least likely to be misheard
            word = " ".join(tokens[max(0, first - 1) : after + 1])
        elif words and words.times is not None:
            holders = words.holding(tier.times[[first, after - 1]].mean(axis=1))
            held = words.tokens[holders[0] : holders[1] + 1] if holders.min() >= 0 else []
            if held and not NOT_SPEECH.intersection(held):
                word = " ".join(held)
                edges = words.times[holders[0], 0], words.times[holders[1], 1]
                place = Place(
                    min(start, float(edges[0])), max(end, float(edges[1])), ("", word, "")
                )
        yield _Occurrence(Spot(heard.utterance, place), word, end - start)


def quoted(tokens: Sequence[str], first: int, after: int, reach: int) -> tuple[str, str, str]:
    """Some tokens, and the text on each side. Characters are joined again into their words."""
    if tokens[0] == WORD_EDGE:
        reach *= 4
        parts = tokens[max(0, first - reach) : first], tokens[first:after], tokens[after:][:reach]
        before, own, rest = ("".join(part).replace(WORD_EDGE, " ") for part in parts)
        return (
            before.partition(" ")[2] if " " in before else before,
            own,
            rest.rpartition(" ")[0] if " " in rest else rest,
        )
    earlier, later = tokens[max(0, first - reach) : first], tokens[after:][:reach]
    return " ".join([*earlier, ""]), " ".join(tokens[first:after]), " ".join(["", *later])
