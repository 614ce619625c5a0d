"""Equal error rates laid out as in the PRSVM paper: token sources down, settings across."""

from collections import defaultdict
from statistics import fmean

from isogloss.evaluation.comparison import Comparison
from isogloss.reports.text import number
from isogloss.systems.spec import Choice

OVERLAP = "N-grams that both keep, %"


def varied_option(comparison: Comparison) -> str | None:
    """The number that a grid varies, if there is one."""
    choices = comparison.choices
    for key in choices[0].values if choices else ():
        values = [choice.values.get(key) for choice in choices]
        if all(type(value) in (int, float) for value in values) and len(set(values)) > 1:
            return key
    return None


def setting_of(choice: Choice, option: str | None) -> str:
    """What a choice is called, whatever its tokens and its value of `option`."""
    return choice.label or choice.without("tokens", option or "").title


def mean_eers(comparison: Comparison) -> tuple[list[str], dict[str, list[float | None]]]:
    """Columns, and rows by name. With a grid, its values run down, as means over the sources."""
    option = varied_option(comparison)
    cells: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for choice in comparison.choices:
        row = f"{choice.values[option]:g}" if option else choice.parts[0].input_title
        cells[row][setting_of(choice, option)].append(comparison.raw_eers[choice.title])
        if choice.title in comparison.overlaps:
            cells[row][OVERLAP].append(comparison.overlaps[choice.title])
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    means = {
        name: [fmean(row[c]) if c in row else None for c in columns] for name, row in cells.items()
    }
    if not option and len(means) > 1:
        filled = [
            [x for x in column if x is not None] for column in zip(*means.values(), strict=True)
        ]
        means |= {"minEER": list(map(min, filled)), "avgEER": list(map(fmean, filled))}
    return columns, means


def eer_table(comparison: Comparison) -> list[list[str]]:
    columns, means = mean_eers(comparison)
    rows = ([name, *map(number, row)] for name, row in means.items())
    return [[varied_option(comparison) or "", *columns], *rows]
