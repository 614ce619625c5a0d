"""What `explain` found, as pages, CSV files and a summary."""

import re
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from isogloss.core.keywords import StrPath
from isogloss.explanation.corpus import Explanation
from isogloss.explanation.recording import RIVALS, STRONGEST, RecordingExplanation
from isogloss.reports.drawing import colour, legend, render
from isogloss.reports.export import write_csv
from isogloss.reports.pages import data_url, write_page
from isogloss.reports.summaries import speaker_count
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
    if abs(value) >= 10 or not value:
        return f"{value:.0f}"
    return f"{value:.1f}" if abs(value) >= 1 else f"{value:.2f}"


def write_explanation(
    explanation: Explanation, folder: StrPath, *, overwrite: bool = False
) -> Path:
    """Write pages and tables in place of any earlier explanation, and return the first page."""
    output, sections = Output.files(EXPLANATION, folder, overwrite=overwrite), explanation.sections
    pages = {
        label: f"dialect-{i}-{re.sub('[^a-z0-9]+', '-', label.lower()).strip('-')[:40]}.html"
        for i, label in enumerate(explanation.speakers, 1)
    }
    common = {"pages": pages, "sections": sections, "speakers": explanation.speakers}
    common["basis"] = explanation.speakers_from
    common["sizes"] = {
        k: speaker_count(n, explanation.speakers_from) for k, n in explanation.speakers.items()
    }
    with output.writing() as staging:
        for label, file in pages.items():
            examples = (x for s in sections for found in s.findings[label] for x in found.examples)
            has_audio = any(example.samples is not None for example in examples)
            values = common | {"label": label, "has_audio": has_audio, "short": _short}
            write_page(staging / file, "dialect.html", title=f"What sets {label} apart", **values)
        title = "What separates the dialects"
        write_page(staging / "index.html", "overview.html", title=title, **common)
        _write_tables(explanation, staging)
    return output.folder / "index.html"


def _write_tables(explanation: Explanation, folder: Path) -> None:
    findings: dict[str, list[list[object]]] = {"n-grams": [], "mixtures": []}
    examples: list[list[object]] = []
    for section, (label, speakers) in product(explanation.sections, explanation.speakers.items()):
        for rank, found in enumerate(section.findings[label], 1):
            merits = [section.merit, found.merit, found.users, speakers, *found.rates.values()]
            findings[section.kind].append([label, section.source, rank, found.name, *merits])
            for x in found.examples:
                place = [x.id, x.speaker, x.start, x.end, " ".join(x.context or ())]
                examples.append([label, section.source, section.kind, found.name, *place])
    rates = [f"rate_{label}" for label in explanation.speakers]
    for kind, noun in (("n-grams", "ngram"), ("mixtures", "mixture")):
        header = ["dialect", "source", "rank", noun, "measure", "value", "speakers", "of_speakers"]
        write_csv(folder / f"{noun}s.csv", [header + rates, *findings[kind]])
    header = ["dialect", "source", "kind", "name", "id", "speaker", "start", "end", "context"]
    write_csv(folder / "examples.csv", [header, *examples])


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


def _totals(found: RecordingExplanation) -> Table:
    totals = Table(
        "totals", ["Dialect", "Probability, %", "Stretches", "Constant", "Log-likelihood"]
    )
    for label, chance in (found.result.probabilities or {}).items():
        added = sum(stretch.evidence[label] for stretch in found.stretches)
        terms = (added, found.constant[label], found.log_likelihoods[label])
        totals.add(label, Value(chance), *(Value(term, False) for term in terms))
    return totals


def recording_summary(found: RecordingExplanation) -> str:
    totals = _totals(found)
    return table([totals.header, *totals.rows])


def write_account(
    account: RecordingExplanation, folder: StrPath, *, overwrite: bool = False
) -> Path:
    """Write one recording's page, and return it. It takes the place of any earlier explanation."""
    output = Output.files(EXPLANATION, folder, overwrite=overwrite)
    labels, stretches = list(account.result.probabilities or {}), account.stretches
    rows: list[list[object]] = [["start", "end", "tokens", *(f"evidence_{x}" for x in labels)]]
    for x, evidence in ((stretch.example, stretch.evidence) for stretch in stretches):
        rows.append([x.start, x.end, "".join(x.context or ()), *map(evidence.get, labels)])
    rows.append([None, None, "(constant)", *map(account.constant.get, labels)])
    strongest = {
        x: sorted(stretches, key=lambda s: -s.evidence[x])[:STRONGEST] for x in labels[:RIVALS]
    }
    values = {
        "title": f"What spoke for which dialect in {account.result.id}",
        "has_audio": any(stretch.example.samples is not None for stretch in stretches),
        "picture": data_url("image/svg+xml", render(partial(_draw, account), "svg", (9, 3.6))),
        "totals": _totals(account),
        "strongest": strongest,
    }
    with output.writing() as staging:
        write_csv(staging / "stretches.csv", rows)
        write_page(staging / "recording.html", "recording.html", result=account.result, **values)
    return output.folder / "recording.html"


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
