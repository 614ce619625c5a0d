"""Results as files for other programs: CSV for spreadsheets and R, TextGrids for Praat."""

import csv
import io
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from isogloss.core.errors import IsoglossError, listing
from isogloss.core.result import Result
from isogloss.corpus.textgrid import Interval
from isogloss.runtime.files import atomic_write


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Text is quoted, and text that a spreadsheet would run as a formula gets an apostrophe."""

    def inert(cell: object) -> object:
        runs = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if runs else cell

    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(map(inert, row) for row in rows)
    with atomic_write(path) as file:
        file.write(text.getvalue().encode("utf-8-sig", "backslashreplace"))  # Excel needs the mark


def write_results_csv(path: Path, results: Sequence[Result], labels: Sequence[str]) -> None:
    fields = (
        "id",
        "path",
        "start",
        "end",
        "channel",
        *["speaker"] * any(result.speaker for result in results),
        "status",
        "dialect",
        "seconds",
        "speech_seconds",
    )
    scored = [x for x in labels if any(x in (result.probabilities or ()) for result in results)]
    rows = (
        [
            *(getattr(result, field) for field in fields),
            *((result.probabilities or {}).get(label) for label in scored),
            result.message or "; ".join(result.notes),
        ]
        for result in results
    )
    write_csv(path, [[*fields, *(f"p_{label}" for label in scored), "message"], *rows])


def textgrid(tiers: Mapping[str, Sequence[Interval]]) -> str:
    """Praat's long text format. A tier's intervals must be in order, and gaps are filled."""

    def quoted(text: str) -> str:
        return '"' + text.replace('"', '""') + '"'

    end = max(intervals[-1].end for intervals in tiers.values())
    lines = [
        'File type = "ooTextFile"',
        'Object class = "TextGrid"',
        "",
        "xmin = 0",
        f"xmax = {end}",
    ]
    lines += ["tiers? <exists>", f"size = {len(tiers)}", "item []:"]
    for number, (name, intervals) in enumerate(tiers.items(), 1):
        tiled, time = [], 0.0
        for interval in [*intervals, Interval(end, end, "")]:
            tiled += [x for x in (Interval(time, interval.start, ""), interval) if x.end > x.start]
            time = interval.end
        lines += [
            f"    item [{number}]:",
            '        class = "IntervalTier"',
            f"        name = {quoted(name)}",
        ]
        lines += [
            "        xmin = 0",
            f"        xmax = {end}",
            f"        intervals: size = {len(tiled)}",
        ]
        for i, (start, stop, text) in enumerate(tiled, 1):
            values = (f"xmin = {start}", f"xmax = {stop}", f"text = {quoted(text)}")
            lines += [f"        intervals [{i}]:", *(" " * 12 + value for value in values)]
    return "\n".join(lines) + "\n"


def textgrid_paths(
    folder: Path, recordings: Iterable[str], suffixes: Sequence[str] = ()
) -> dict[str, Path]:
    """Where each recording's answers go. A linguist's own annotations are never overwritten."""
    paths, taken = {}, set()
    for recording in dict.fromkeys(recordings):
        stem = name = "stdin" if recording == "-" else Path(recording).stem
        copies = 1
        while name.casefold() in taken:
            copies += 1
            name = f"{stem}-{copies}"
        taken.add(name.casefold())
        paths[recording] = folder / f"{name}.TextGrid"
    if len(paths) == 1 and folder.suffix.lower() == ".textgrid":
        paths, folder = dict.fromkeys(paths, folder), folder.parent
    files = (p.with_suffix(x) for p in paths.values() for x in suffixes or [p.suffix])
    if existing := [str(path) for path in files if path.exists()]:
        raise IsoglossError(
            f"These files exist already. Choose another folder.{listing(existing, 5)}"
        )
    folder.mkdir(parents=True, exist_ok=True)
    return paths


def write_results_textgrids(paths: Mapping[str, Path], results: Iterable[Result]) -> None:
    """A tier for each channel, and further tiers where spans overlap."""
    grids: dict[str, dict[str, list[Interval]]] = defaultdict(lambda: defaultdict(list))
    for result in sorted(results, key=lambda result: result.start or 0):
        if result.path and result.seconds:
            start, tiers = result.start or 0.0, grids[result.path]
            end = min(result.end or float("inf"), round(start + result.seconds, 6))
            answers = [Interval(start, end, result.dialect or f"({result.status})")]
            if result.timeline:
                answers = [Interval(x.start, x.end, x.dialect or "(none)") for x in result.timeline]
            elif result.speaker:
                continue  # only a timeline knows when they spoke
            name = f"dialect of {result.speaker}" if result.speaker else "dialect"
            free_tier(tiers, name, result.channel, answers[0].start).extend(answers)
    for recording, tiers in grids.items():
        if tiers:
            write_textgrid(paths[recording], tiers)


def free_tier(
    tiers: dict[str, list[Interval]], name: str, channel: int | None, start: float
) -> list[Interval]:
    """The channel's first tier that has nothing after `start`."""
    name += "" if channel is None else f", channel {channel}"
    while tiers.setdefault(name, []) and tiers[name][-1].end > start:
        name += "+"
    return tiers[name]


def write_textgrid(path: Path, tiers: Mapping[str, Sequence[Interval]]) -> None:
    with atomic_write(path) as file:
        file.write(textgrid(tiers).encode("utf-8", "backslashreplace"))
