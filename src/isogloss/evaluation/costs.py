"""What a wrong route, a fallback and a second of waiting cost the user."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from isogloss.core.errors import OptionError, unknown
from isogloss.core.keywords import StrPath
from isogloss.core.labels import label_key
from isogloss.core.options import CorpusOptions
from isogloss.corpus.delimited import read_rows

CostsLike = StrPath | Mapping[str, float]
_OUTCOMES = ("wrong", "fallback", "second")
_COLUMNS = ("outcome", "cost", "dialect", "answer")
_LARGEST = 1e12
_Case = tuple[str, str, str]  # an outcome, and label keys of the dialect and the answer, or blanks


@dataclass(frozen=True)
class Costs:
    """A right answer is free. A price for the caller's dialect comes first, then the answer's."""

    prices: Mapping[_Case, float]

    def of(self, dialect: str, answer: str | None, seconds: float = 0.0) -> float:
        """The cost of one caller who got `answer` after `seconds`. None is the fallback."""
        dialect = label_key(dialect)
        waiting = seconds * self._price("second", dialect)
        if answer is None:
            return waiting + self._price("fallback", dialect)
        answer = label_key(answer)
        return waiting + (0 if answer == dialect else self._price("wrong", dialect, answer))

    def _price(self, outcome: str, dialect: str, answer: str = "") -> float:
        cases = [(outcome, who, what) for who in (dialect, "") for what in (answer, "")]
        return next((self.prices[case] for case in cases if case in self.prices), 0.0)


def as_costs(source: CostsLike, dialects: Sequence[str], answers: Sequence[str]) -> Costs:
    """Check a CSV file of costs, or a cost for each outcome, against the labels that can occur."""
    if isinstance(source, Mapping):
        name = "costs"
        rows = [(name, {"outcome": key, "cost": str(cost)}) for key, cost in source.items()]
    else:
        name, rows = os.fspath(source), _read(Path(source))
    prices: dict[_Case, float] = {}
    for place, row in rows:
        try:
            case = _case(row, dialects, answers)
            if case in prices:
                raise OptionError("An earlier row is for the same case.")
            prices[case] = _cost(row.get("cost", ""))
        except OptionError as error:
            raise OptionError(f"{place}: {error}") from None
    for outcome in ("wrong", "fallback"):
        if (outcome, "", "") not in prices:
            raise OptionError(f"{name} needs a cost for {outcome} that holds for any dialect.")
    return Costs(prices)


def _read(path: Path) -> list[tuple[str, dict[str, str]]]:
    """Each row's place, for messages, and its cells by heading."""
    try:
        table, decimal_comma = read_rows(path, CorpusOptions())
    except OSError as error:
        raise OptionError(f"Cannot read {path}: {error.strerror}.") from error
    numbered = [(number, row) for number, row in enumerate(table, 1) if "".join(row).strip()]
    header = [label_key(cell) for cell in numbered[0][1]] if numbered else []
    # A column of notes is harmless, but a misspelt one would make its row hold for everyone.
    misspelt = [x for x in header if x not in _COLUMNS and get_close_matches(x, _COLUMNS)]
    repeated = any(header.count(name) > 1 for name in _COLUMNS)
    if misspelt or repeated or not set(_COLUMNS[:2]) <= set(header):
        found = ", ".join(map(repr, filter(None, header[:10]))) or "nothing"
        raise OptionError(
            f"{path} needs the columns outcome and cost, and may also have dialect and answer, but "
            f"its first row has {found}. An outcome is one of: {', '.join(_OUTCOMES)}."
        )
    rows = []
    for number, row in numbered[1:]:
        if "".join(row[len(header) :]).strip():
            raise OptionError(f"{path}, row {number}: it has more cells than there are columns.")
        cells = dict(zip(header, map(str.strip, row), strict=False))
        if decimal_comma:
            cells["cost"] = cells.get("cost", "").replace(",", ".")
        rows.append((f"{path}, row {number}", cells))
    return rows


def _case(row: Mapping[str, str], dialects: Sequence[str], answers: Sequence[str]) -> _Case:
    outcome = label_key(row.get("outcome", ""))
    if outcome not in _OUTCOMES:
        raise OptionError(unknown("outcome", outcome, _OUTCOMES))
    keys = set(map(label_key, [*dialects, *answers]))
    for heading in row.keys() - _COLUMNS:
        if label_key(row[heading]) in keys:
            raise OptionError(f"The column {heading!r} has a dialect: call it dialect or answer.")
    dialect, answer = _label(row.get("dialect"), dialects), _label(row.get("answer"), answers)
    if answer and (outcome != "wrong" or answer == dialect):
        raise OptionError("Only a wrong outcome has an answer, which is not the dialect itself.")
    return outcome, dialect, answer


def _label(name: str | None, labels: Iterable[str]) -> str:
    spellings = {label_key(label): label for label in labels}
    if name and label_key(name) not in spellings:
        raise OptionError(unknown("dialect", name, spellings.values()))
    return label_key(name or "")


def _cost(text: str) -> float:
    try:
        cost = float(text)
    except ValueError:
        cost = math.nan
    if not 0 <= cost <= _LARGEST:
        raise OptionError(f"A cost is a number from 0 to {_LARGEST:g}, not {text!r}.")
    return cost
