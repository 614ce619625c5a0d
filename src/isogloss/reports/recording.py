"""What `explain` found in one recording, as a page, CSV files and a summary."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from isogloss.core.keywords import StrPath
from isogloss.explanation.recording import RIVALS, RecordingExplanation, Stretch
from isogloss.reports.drawing import colour, legend, render
from isogloss.reports.explanation import EXPLANATION
from isogloss.reports.export import write_csv
from isogloss.reports.pages import data_url, write_page
from isogloss.reports.tables import Table, Value
from isogloss.reports.text import table
from isogloss.runtime.outputs import Output

_MOST_CURVES, _TELLING_WORDS = 8, 5


def _totals(found: RecordingExplanation) -> Table:
    totals = Table(
        "totals", ["Dialect", "Probability, %", "Stretches", "Constant", "Log-likelihood"]
    )
    for label, chance in (found.result.probabilities or {}).items():
        added = sum(stretch.evidence[label] for stretch in found.stretches)
        terms = (added, found.constant[label], found.log_likelihoods[label])
        totals.add(label, Value(chance), *(Value(term, False) for term in terms))
    return totals


def _leanings(found: RecordingExplanation) -> list[float]:
    """By how much each word spoke for the likeliest dialect, over the next."""
    first, second, *_ = found.result.probabilities or {}
    return [word.evidence[first] - word.evidence[second] for word in found.words]


def _answer(found: RecordingExplanation) -> list[str]:
    """The answer in sentences. Every second item is the user's text, such as a dialect's name."""
    (first, best), (second, next_best), *_ = (found.result.probabilities or {}).items()

    def percent(chance: float) -> str:
        return "over 99%" if chance > 0.99 else "under 1%" if chance < 0.01 else f"{chance:.0%}"

    start = "This sounds most like "
    if found.result.status == "unknown":
        start = "This does not sound like any of the model's dialects. The nearest is "
    parts = [
        start,
        first,
        f" ({percent(best)}), and next like ",
        second,
        f" ({percent(next_best)}).",
    ]
    ranked = sorted(zip(_leanings(found), range(len(found.words)), strict=True), reverse=True)
    telling = dict.fromkeys(_text(found.words[i]) for leaning, i in ranked if leaning > 0)
    for i, word in enumerate(list(telling)[:_TELLING_WORDS]):
        parts[-1:] = [
            parts[-1] + " The words that decide most between them: " if i == 0 else ", ",
            word,
            ".",
        ]
    return parts


def _text(stretch: Stretch) -> str:
    return "".join(stretch.example.context or ())


def recording_summary(found: RecordingExplanation) -> str:
    totals = _totals(found)
    answer, *notes = (table([[text]]) for text in ("".join(_answer(found)), *found.notes))
    return "\n\n".join([answer, table([totals.header, *totals.rows]), *notes])


def write_account(
    account: RecordingExplanation, folder: StrPath, *, overwrite: bool = False
) -> Path:
    """Write one recording's page, and return it. It takes the place of any earlier explanation."""
    output = Output.files(EXPLANATION, folder, overwrite=overwrite)
    labels, leanings = list(account.result.probabilities or {}), np.array(_leanings(account))
    full_colour = np.quantile(np.abs(leanings), 0.95) + 1e-12 if len(leanings) else 1
    values = {
        "title": f"What spoke for which dialect in {account.result.id}",
        "has_audio": any(
            x.example.samples is not None for x in (*account.stretches, *account.words)
        ),
        "picture": data_url("image/svg+xml", render(partial(_draw, account), "svg")),
        "answer": _answer(account),
        "labels": labels,
        "words": list(zip(account.words, (leanings / full_colour).clip(-1, 1), strict=True)),
        "totals": _totals(account),
        "strongest": {label: account.strongest(label) for label in labels[:RIVALS]},
    }

    def rows(noun: str, stretches: Sequence[Stretch]) -> list[list[object]]:
        found: list[list[object]] = [
            ["start", "end", noun, *(f"evidence_{x}" for x in labels), "stream"]
        ]
        for x in stretches:
            found.append(
                [x.example.start, x.example.end, _text(x), *map(x.evidence.get, labels), x.stream]
            )
        return found

    constant = [None, None, "(constant)", *map(account.constant.get, labels), None]
    with output.writing() as staging:
        write_csv(staging / "stretches.csv", [*rows("tokens", account.stretches), constant])
        write_csv(staging / "transcript.csv", rows("word", account.words))
        write_page(staging / "recording.html", "recording.html", account=account, **values)
    return output.folder / "recording.html"


def _draw(account: RecordingExplanation, axes: Axes) -> None:
    labels, stretches = list(account.result.probabilities or {})[:_MOST_CURVES], account.stretches
    if timed := all(stretch.example.end is not None for stretch in stretches):
        x = np.array([stretch.example.end for stretch in stretches], float)
    else:  # the streams run side by side
        x, streams = np.zeros(len(stretches)), np.array([str(each.stream) for each in stretches])
        for own in (streams == name for name in set(streams)):
            x[own] = 100 * np.arange(1, own.sum() + 1) / own.sum()
    order, origin = np.argsort(x, kind="stable"), stretches[0].example.start if timed else 0
    for i, label in enumerate(labels):
        sums = np.cumsum([account.constant[label], *(stretches[j].evidence[label] for j in order)])
        axes.plot(np.r_[origin, x[order]], sums, color=colour(i))
    axes.set(xlabel="Seconds" if timed else "Of the recording, %", ylabel="Evidence so far, nats")
    legend(axes, labels)
