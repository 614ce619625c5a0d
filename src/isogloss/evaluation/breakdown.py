"""Figures for groups of a test's recordings, by any column of the corpus."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from isogloss.core.errors import CorpusError, unknown
from isogloss.core.labels import label_key
from isogloss.core.utterance import Utterance
from isogloss.stats import metrics
from isogloss.stats.trials import Estimate, Trials

_MOST_GROUPS, _MOST_NUMBERS, _BANDS = 50, 8, 4
_BLANK, _REST = "(blank)", "(the rest)"


@dataclass(frozen=True)
class Group:
    recordings: int
    speakers: int
    balanced_accuracy: Estimate  # over the dialects that the group has
    cllr: Estimate


def groups_as_dict(by: dict[str, dict[str, Group]]) -> dict[str, dict[str, Any]]:
    return {column: {name: asdict(x) for name, x in own.items()} for column, own in by.items()}


def column_names(wanted: Iterable[str], utterances: Iterable[Utterance]) -> tuple[str, ...]:
    """The columns as the corpus spells them. Raises CorpusError for one that it lacks."""
    if not (wanted := list(wanted)):
        return ()
    present = {label_key(name): name for u in utterances for name in u.details()}
    for name in wanted:
        if label_key(name) not in present:
            raise CorpusError(unknown("column", name, present.values()))
    return tuple(dict.fromkeys(present[label_key(name)] for name in wanted))


def break_down(trials: Trials, utterances: Sequence[Utterance], column: str) -> dict[str, Group]:
    """A group for each value of the column, or for each quartile if it holds many numbers."""
    texts = [u.details().get(column, "") for u in utterances]
    names = _bands(texts) or _spellings(texts)
    grouped, groups = np.array([names.get(text, _BLANK) for text in texts]), {}
    for name in dict.fromkeys([*names.values(), _BLANK]):
        if len((own := trials.select(grouped == name)).truth):
            figures = own.estimate(metrics.balanced_accuracy), own.estimate(metrics.cllr)
            groups[name] = Group(len(own.truth), len(np.unique(own.speakers)), *figures)
    return groups


def _spellings(texts: list[str]) -> dict[str, str]:
    """Each text's group, under its commonest spelling. The rarest share one."""
    usual: dict[str, str] = {}
    for text, _ in Counter(filter(None, texts)).most_common():
        usual.setdefault(label_key(text), text)
    kept = dict(list(usual.items())[:_MOST_GROUPS])
    names = {text: kept.get(label_key(text), _REST) for text in set(texts) - {""}}
    return dict(sorted(names.items(), key=lambda item: (item[1] == _REST, item[1])))


def _bands(texts: list[str]) -> dict[str, str]:
    """Each number's band, or nothing if the texts are not many numbers."""
    try:
        numbers = {
            x: float(x.replace(",", "."))
            for x in set(texts)
            if label_key(x) not in ("", "na", "nan")
        }
    except ValueError:
        return {}
    if len(numbers) <= _MOST_NUMBERS:
        return {}
    values = np.array([numbers[text] for text in texts if text in numbers])
    edges = np.quantile(values, np.arange(1, _BANDS) / _BANDS, method="lower")
    bands = edges.searchsorted(values)
    names = {
        band: f"{values[bands == band].min():g} to {values[bands == band].max():g}"
        for band in set(bands)
    }
    return {
        x: names[edges.searchsorted(numbers[x])] for x in sorted(numbers, key=numbers.__getitem__)
    }
