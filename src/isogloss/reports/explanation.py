"""What `explain` found in a corpus, as pages, CSV files and a summary."""

import heapq
import re
from collections.abc import Iterator
from pathlib import Path

from isogloss.core.keywords import StrPath
from isogloss.explanation.findings import Explanation, Finding, Section
from isogloss.reports.export import with_columns, write_csv
from isogloss.reports.pages import write_page
from isogloss.reports.summaries import speaker_count
from isogloss.reports.text import table
from isogloss.runtime.outputs import Kind, Output
from isogloss.stats.markers import FALSE_RATE, SHUFFLES

EXPLANATION = Kind(
    "an explanation",
    members=r"(index|recording|dialect-\d+-[a-z0-9-]*)\.html"
    r"|(words|sounds|ngrams|mixtures|examples|stretches|transcript)\.csv",
)
_MUCH_FROM_PAUSES = 0.2
_COUNTED = {"ids": "speakers", "voices": "voices", "programmes": "programmes"}
Row = tuple[Section, int, Finding]


def warnings(explanation: Explanation) -> list[str]:
    """What a reader must know before believing any finding."""
    found, channel = [], explanation.channel
    if explanation.pause_share >= _MUCH_FROM_PAUSES:
        verdict = channel.verdict if channel else "not run. Run isogloss audit"
        found.append(
            f"This model takes {explanation.pause_share:.0%} of its evidence from the pauses, "
            "which hold the microphone and the room. The audit's check of the pauses in "
            f"its training corpus was {verdict}."
        )
    if channel and channel.verdict == "confounded":
        found.append(
            f"The audit calls the training corpus confounded. {channel.finding} If this corpus "
            "was recorded in the same way, a finding may come from the recordings."
        )
    if (basis := explanation.speakers_from) != "ids":
        counted = (
            "each recording counts"
            if basis == "recordings"
            else f"each of its inferred {basis} counts"
        )
        found.append(
            f"The corpus has no speaker ids, so {counted} as a speaker, and one person's habit "
            "may get through."
        )
    return found


def shown(explanation: Explanation, label: str) -> list[tuple[Section, list[Finding]]]:
    """A dialect's findings by section, less the n-grams that repeat a word or a sound."""
    sections = [(section, section.findings[label]) for section in explanation.sections]
    said = {x.name for section, own in sections if section.kind != "n-grams" for x in own}
    return [
        (section, [x for x in own if section.kind != "n-grams" or x.name not in said])
        for section, own in sections
    ]


def write_explanation(
    explanation: Explanation, folder: StrPath, *, overwrite: bool = False
) -> Path:
    """Write pages and tables in place of any earlier explanation, and return the first page."""
    output, basis = (
        Output.files(EXPLANATION, folder, overwrite=overwrite),
        explanation.speakers_from,
    )
    pages = {
        label: f"dialect-{i}-{re.sub('[^a-z0-9]+', '-', label.lower()).strip('-')[:40]}.html"
        for i, label in enumerate(explanation.speakers, 1)
    }
    common = {
        "pages": pages,
        "explanation": explanation,
        "found": {label: shown(explanation, label) for label in pages},
        "sizes": {label: speaker_count(n, basis) for label, n in explanation.speakers.items()},
        "people": _COUNTED.get(basis, "recordings"),
        "warnings": warnings(explanation),
        "false_rate": FALSE_RATE,
        "shuffles": SHUFFLES,
    }
    with output.writing() as staging:
        for label, file in pages.items():
            examples = (x for _, _, found in _rows(explanation, label) for x in found.examples)
            has_audio = any(example.samples is not None for example in examples)
            values = common | {"label": label, "has_audio": has_audio}
            write_page(staging / file, "dialect.html", title=f"What sets {label} apart", **values)
        title = "What separates the dialects"
        write_page(staging / "index.html", "overview.html", title=title, **common)
        _write_tables(explanation, staging)
    return output.folder / "index.html"


def _rows(explanation: Explanation, label: str, *kinds: str) -> Iterator[Row]:
    for section in explanation.sections:
        if not kinds or section.kind in kinds:
            yield from ((section, *pair) for pair in enumerate(section.findings[label], 1))


def _others(found: Finding, label: str) -> tuple[int, int]:
    """Outside its dialect, the speakers who show a finding and those who could have."""
    showing, able = zip(*(own for name, own in found.showing.items() if name != label), strict=True)
    return sum(showing), sum(able)


def _strongest_first(explanation: Explanation, label: str, kind: str) -> Iterator[Row]:
    """The sections of a kind, each in its own order, merged by how well they part the speakers."""

    def gap(row: Row) -> float:
        (own, able), (others, rest) = row[2].showing[label], _others(row[2], label)
        return others / rest - own / able

    rows = list(_rows(explanation, label, kind))
    sections = ([row for row in rows if row[0] is section] for section in explanation.sections)
    return heapq.merge(*sections, key=gap)


def _write_tables(explanation: Explanation, folder: Path) -> None:
    labels = list(explanation.speakers)
    last = ["speakers", "of_speakers", *(f"rate_{label}" for label in labels), "salience"]
    last += ["other_speakers", "of_other_speakers", "nearest_rival", "false_discovery_rate"]

    def figures(label: str, found: Finding) -> list[object]:
        counts = [*found.showing[label], *found.rates.values(), found.salience]
        return [*counts, *_others(found, label), found.rival, found.false_rate]

    for noun, kinds in (("word", ["words"]), ("sound", ["sounds", "mixtures"])):
        rows: list[list[object]] = [
            ["dialect", noun, "measure", "value", "source", "name", "as_in", *last]
        ]
        rows += (
            [
                label,
                x.title,
                section.merit,
                x.merit,
                section.source,
                x.name,
                " ".join(x.words),
                *figures(label, x),
            ]
            for label in labels
            for kind in kinds
            for section, _, x in _strongest_first(explanation, label, kind)
        )
        write_csv(folder / f"{noun}s.csv", rows)
    for noun, kind in (("ngram", "n-grams"), ("mixture", "mixtures")):
        rows = [["dialect", "source", "rank", noun, "measure", "value", *last]]
        rows += (
            [label, section.source, rank, x.name, section.merit, x.merit, *figures(label, x)]
            for label in labels
            for section, rank, x in _rows(explanation, label, kind)
        )
        write_csv(folder / f"{noun}s.csv", rows)
    rows = [
        [
            "dialect",
            "source",
            "kind",
            "name",
            "id",
            "speaker",
            "start",
            "end",
            "context",
            "speakers_dialect",
        ]
    ]
    details = []
    for label in labels:
        for section, _, found in _rows(explanation, label):
            for x in (*found.examples, *found.contrasts):
                place = [x.id, x.speaker, x.start, x.end, "".join(x.context or ()), x.dialect]
                rows.append([label, section.source, section.kind, found.name, *place])
                details.append(dict(x.columns))
    write_csv(folder / "examples.csv", with_columns(list(rows), details))


def explanation_summary(explanation: Explanation) -> str:
    paragraphs, empty = [table([[text]]) for text in warnings(explanation)], []
    for section in explanation.sections:
        rows = [
            [
                label,
                " · ".join(x.title + f" ({x.words[0]})" if x.words else x.title for x in own[:5]),
            ]
            for label, own in section.findings.items()
            if own
        ]
        if rows:
            title = table([[f"{section.heading}, from {section.source}:"]])
            paragraphs.append(f"{title}\n{table(rows, '<<')}")
        else:
            empty.append(section.heading.lower())
    if empty:
        paragraphs.append(f"Nothing holds across speakers for: {'; '.join(dict.fromkeys(empty))}.")
    return "\n\n".join([*paragraphs, *(table([[text]]) for text in explanation.notes)])
