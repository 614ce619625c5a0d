"""What `explain` found, as pages, CSV files and a summary."""

import re
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from isogloss.core.keywords import StrPath
from isogloss.explanation.corpus import Explanation
from isogloss.explanation.recording import RIVALS, STRONGEST, RecordingExplanation
from isogloss.reports.drawing import colour, legend, render
from isogloss.reports.export import write_csv
from isogloss.reports.pages import data_url, write_page
from isogloss.reports.tables import Table, Value
from isogloss.reports.text import table
from isogloss.runtime.outputs import Kind, Output

EXPLANATION = Kind(
    "an explanation",
    members=r"(index|recording|dialect-\d+-[a-z0-9-]*)\.html"
    r"|(ngrams|mixtures|examples|stretches)\.csv",
)
_MOST_CURVES = 8


def _short(value: float) -> str:
    return (
        f"{value:.0f}"
        if abs(value) >= 10 or not value
        else f"{value:.1f}"
        if abs(value) >= 1
        else f"{value:.2f}"
    )


def write_explanation(
    explanation: Explanation, folder: StrPath, *, overwrite: bool = False
) -> Path:
    """Write pages and tables in place of any earlier explanation, and return the first page."""
    output = Output.files(EXPLANATION, folder, overwrite=overwrite)
    with output.writing() as staging:
        _write_explanation(explanation, staging)
    return output.folder / "index.html"


def _write_explanation(explanation: Explanation, folder: Path) -> None:
    labels, sections = list(explanation.speakers), explanation.sections
    pages = {
        label: f"dialect-{i}-{re.sub('[^a-z0-9]+', '-', label.lower()).strip('-')[:40]}.html"
        for i, label in enumerate(labels, 1)
    }
    common = {"pages": pages, "sections": sections, "speakers": explanation.speakers}
    for label, file in pages.items():
        examples = (x for s in sections for found in s.findings[label] for x in found.examples)
        has_audio = any(example.samples is not None for example in examples)
        values = common | {"label": label, "has_audio": has_audio, "short": _short}
        write_page(folder / file, "dialect.html", title=f"What sets {label} apart", **values)

    ranked = [
        (section, label, rank, found)
        for section in sections
        for label in labels
        for rank, found in enumerate(section.findings[label], 1)
    ]
    for kind, noun in (("n-grams", "ngram"), ("mixtures", "mixture")):
        header = ["dialect", "source", "rank", noun, "measure", "value", "speakers", "of_speakers"]
        rows = (
            [
                label,
                s.source,
                rank,
                x.name,
                s.merit,
                x.merit,
                x.users,
                explanation.speakers[label],
                *x.rates.values(),
            ]
            for s, label, rank, x in ranked
            if s.kind == kind
        )
        write_csv(folder / f"{noun}s.csv", [[*header, *(f"rate_{x}" for x in labels)], *rows])
    header = ["dialect", "source", "kind", "name", "id", "speaker", "start", "end", "context"]
    rows = (
        [
            label,
            s.source,
            s.kind,
            x.name,
            e.id,
            e.speaker,
            e.start,
            e.end,
            " ".join(e.context or ()),
        ]
        for s, label, _, x in ranked
        for e in x.examples
    )
    write_csv(folder / "examples.csv", [header, *rows])
    write_page(
        folder / "index.html", "overview.html", title="What separates the dialects", **common
    )


def explanation_summary(explanation: Explanation) -> str:
    paragraphs = []
    for section in explanation.sections:
        rows = [
            [label, " · ".join(x.name for x in own[:5]) or "(none)"]
            for label, own in section.findings.items()
        ]
        heading = table([[f"{section.kind.capitalize()} of {section.source}, by {section.merit}:"]])
        paragraphs.append(f"{heading}\n{table(rows, '<<')}")
    return "\n\n".join(paragraphs)


def _totals(account: RecordingExplanation) -> Table:
    return Table(
        "totals",
        ["Dialect", "Probability, %", "Stretches", "Constant", "Log-likelihood"],
        [
            [
                label,
                Value(chance),
                Value(sum(stretch.evidence[label] for stretch in account.stretches), False),
                Value(account.constant[label], False),
                Value(account.log_likelihoods[label], False),
            ]
            for label, chance in (account.result.probabilities or {}).items()
        ],
    )


def account_summary(account: RecordingExplanation) -> str:
    totals = _totals(account)
    return table([totals.header, *totals.rows])


def write_account(
    account: RecordingExplanation, folder: StrPath, *, overwrite: bool = False
) -> Path:
    """Write one recording's page, and return it. It takes the place of any earlier explanation."""
    output = Output.files(EXPLANATION, folder, overwrite=overwrite)
    with output.writing() as staging:
        _write_account(account, staging)
    return output.folder / "recording.html"


def _write_account(account: RecordingExplanation, folder: Path) -> None:
    labels, stretches = list(account.result.probabilities or {}), account.stretches
    rows = [
        [
            s.example.start,
            s.example.end,
            "".join(s.example.context or ()),
            *map(s.evidence.get, labels),
        ]
        for s in stretches
    ]
    header = ["start", "end", "tokens", *(f"evidence_{label}" for label in labels)]
    write_csv(
        folder / "stretches.csv",
        [header, *rows, [None, None, "(constant)", *map(account.constant.get, labels)]],
    )
    write_page(
        folder / "recording.html",
        "recording.html",
        title=f"What spoke for which dialect in {account.result.id}",
        result=account.result,
        totals=_totals(account),
        has_audio=any(stretch.example.samples is not None for stretch in stretches),
        picture=data_url("image/svg+xml", render(partial(_draw, account), "svg", (9, 3.6))),
        strongest={
            x: sorted(stretches, key=lambda s: -s.evidence[x])[:STRONGEST] for x in labels[:RIVALS]
        },
    )


def _draw(account: RecordingExplanation, axes: Axes) -> None:
    labels, stretches = list(account.result.probabilities or {})[:_MOST_CURVES], account.stretches
    timed = all(stretch.example.end is not None for stretch in stretches)
    x = np.array([stretch.example.end if timed else i for i, stretch in enumerate(stretches, 1)])
    order, origin = np.argsort(x, kind="stable"), stretches[0].example.start if timed else 0
    for i, label in enumerate(labels):
        sums = np.cumsum([account.constant[label], *(stretches[j].evidence[label] for j in order)])
        axes.plot(np.r_[origin, x[order]], sums, color=colour(i))
    axes.set(xlabel="Seconds" if timed else "Stretches", ylabel="Evidence so far, nats")
    legend(axes, labels)
