"""The programme or session that a line of tokens comes from, where its id shows one."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from isogloss.core.utterance import Utterance
from isogloss.corpus.corpus import original_id

_NUMBER = re.compile(r"\d+(?:\.\d+)?(?![^\W_])")  # one that ends a part of an id
_LONGEST_ID = 300
_LEAST_PROGRAMMES = 5  # in a dialect


def with_programmes(utterances: Sequence[Utterance]) -> list[Utterance]:
    """The utterances, those with no speaker and no audio grouped by the start of their ids.

    The programme is what stands before the running number, as in `news3_0017` or `a1f_27.5_36.0`.
    Ids that are only a running number, such as `utt0017`, show none.
    """
    rows = defaultdict(list)
    for i, utterance in enumerate(utterances):
        if not (utterance.speaker or utterance.path or utterance.group):
            rows[utterance.dialect].append(i)
    grouped = list(utterances)
    for own in rows.values():
        names = _before_running_numbers([original_id(utterances[i]) for i in own])
        sizes = Counter(names)
        if _LEAST_PROGRAMMES <= len(sizes) <= len(own) / 2 and max(sizes.values()) <= len(own) / 2:
            for i, name in zip(own, names, strict=True):
                grouped[i] = utterances[i]._replace(group=f"programme {name}")
    return grouped


def _before_running_numbers(ids: list[str]) -> list[str]:
    """Each id up to its first number that differs in most of the ids which start the same way."""
    splits = [[(x[: m.start()], m[0]) for m in _NUMBER.finditer(x[:_LONGEST_ID])] for x in ids]
    numbers = defaultdict(list)
    for start, number in (split for own in splits for split in own):
        numbers[start].append(number)
    running = {start for start, own in numbers.items() if len(set(own)) > max(1, len(own) / 2)}
    return [
        next((start for start, _ in own if start in running), name)
        for name, own in zip(ids, splits, strict=True)
    ]
