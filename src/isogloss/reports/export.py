"""Results as files for other programs: CSV for spreadsheets and R, TextGrids for Praat."""

import csv
import json
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import chain
from pathlib import Path

from isogloss.core.result import Result
from isogloss.core.utterance import Interval
from isogloss.runtime.outputs import Kind, Output

ANSWERS = Kind(
    "a table of answers",
    signature=rb'\xef\xbb\xbf"id","path","start","end","channel",("speaker",)?"status","dialect",'
    rb'"seconds","speech_seconds",("p_[^\r]*",)?"message"[,\r]',
)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]{1,15})?")
# Quoted text, or else a time with an exponent, which praatio writes and cannot read.
_EXPONENT = re.compile(r'"[^"]*"|(?<== )(-?[0-9.]+e-[0-9]+)')
Rows = list[Sequence[object]]
TEXTGRIDS = Kind("a TextGrid of answers")


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Text is quoted, and text that a spreadsheet would run as a formula gets an apostrophe."""

    def inert(cell: object) -> object:
        runs = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if runs else cell

    # Excel needs the byte-order mark.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(map(inert, row) for row in rows)


def with_columns(
    rows: Rows,
    details: Iterable[Mapping[str, str] | None],
    taken: Iterable[str] = (),
    omit: Iterable[str] = (),
) -> Rows:
    """A header and rows, each followed by what the corpus says of it.

    A heading that is there already, or among those `taken`, gets corpus_ before it.
    """
    described = [own or {} for own in details]
    names = [x for x in dict.fromkeys(chain.from_iterable(described)) if x not in omit]
    header, columns = list(rows[0]), []
    for name in names:
        cells = [own.get(name) or None for own in described]
        # Ids are names, even if they look like numbers.
        is_number = name not in ("speaker", "dialect", "fold") and all(
            map(_NUMBER.fullmatch, filter(None, cells))
        )
        columns.append([x and json.loads(x) for x in cells] if is_number else cells)
        while name in header or name in taken:
            name = f"corpus_{name}"
        header.append(name)
    return [header, *([*row, *more] for row, *more in zip(rows[1:], *columns, strict=True))]


def result_rows(results: Sequence[Result], labels: Sequence[str]) -> Rows:
    def held(name: str) -> list[str]:
        return [name] if any(getattr(result, name) is not None for result in results) else []

    fields = ["id", "path", "start", "end", "channel", *held("speaker")]
    fields += ["status", "dialect", "seconds", "speech_seconds"]
    scored = [x for x in labels if any(x in (result.probabilities or ()) for result in results)]
    last, logs = [*held("other"), *held("recordings")], labels if held("log_likelihoods") else []
    rows: Rows = [
        [*fields, *(f"p_{x}" for x in scored), "message", *last, *(f"ll_{x}" for x in logs)]
    ]
    rows += (
        [
            *(getattr(result, field) for field in fields),
            *((result.probabilities or {}).get(label) for label in scored),
            result.message or "; ".join([*_other_voices(result), *result.notes]),
            *(getattr(result, field) for field in last),
            *((result.log_likelihoods or {}).get(label) for label in logs),
        ]
        for result in results
    )
    return with_columns(rows, (result.columns for result in results))


def _other_voices(result: Result) -> list[str]:
    return [
        f"{x.speaker} also speaks, for {x.speech_seconds:.0f} s: {x.dialect or x.status}"
        for x in (result.voices or ())[1:]
    ]


class RecordingFiles:
    """An output with a TextGrid for each recording, and perhaps files with other `suffixes`."""

    def __init__(
        self,
        kind: Kind,
        folder: Path,
        recordings: Iterable[str],
        suffixes: Sequence[str] = (),
        overwrite: bool = False,
        instead: Mapping[str, str] | None = None,
    ) -> None:
        """`instead` has the suffix of any recording's file that is not a TextGrid."""
        self._names, taken = {}, set()
        for recording in dict.fromkeys(recordings):
            stem = name = "stdin" if recording == "-" else Path(recording).stem
            copies = 1
            while name.casefold() in taken:
                copies += 1
                name = f"{stem}-{copies}"
            taken.add(name.casefold())
            self._names[recording] = name + (instead or {}).get(recording, ".TextGrid")
        if len(self._names) == 1 and folder.suffix.lower() == ".textgrid":
            self._names, folder = dict.fromkeys(self._names, folder.name), folder.parent
        grids = list(self._names.values())
        others = [Path(name).with_suffix(suffix).name for name in grids for suffix in suffixes]
        self._output = Output.files(kind, folder, grids + others, overwrite)

    @contextmanager
    def writing(self) -> Iterator[dict[str, Path]]:
        """Gives the path to write each recording's TextGrid to."""
        with self._output.writing() as folder:
            yield {recording: folder / name for recording, name in self._names.items()}


def write_results_textgrids(paths: Mapping[str, Path], results: Iterable[Result]) -> None:
    for recording, tiers in answer_tiers(results).items():
        write_textgrid(paths[recording], tiers)


def answer_tiers(results: Iterable[Result]) -> dict[str, dict[str, list[Interval]]]:
    """By recording: a tier for each channel and speaker, and further ones where spans overlap."""
    grids: dict[str, dict[str, list[Interval]]] = defaultdict(lambda: defaultdict(list))
    for result in sorted(results, key=lambda result: result.start or 0):
        if result.path and result.seconds:
            start, tiers = result.start or 0.0, grids[result.path]
            end = min(result.end or float("inf"), round(start + result.seconds, 6))
            answers = defaultdict(list)
            for x in result.timeline or ():
                answers[x.speaker or result.speaker].append(
                    Interval(x.start, x.end, x.dialect or "(none)")
                )
            if not answers and not result.speaker:  # only a timeline knows when a speaker spoke
                answers[None].append(Interval(start, end, result.dialect or f"({result.status})"))
            for speaker, own in answers.items():
                name = f"dialect of {speaker}" if speaker else "dialect"
                free_tier(tiers, name, result.channel, own[0].start).extend(own)
    return {recording: tiers for recording, tiers in grids.items() if tiers}


def free_tier(
    tiers: dict[str, list[Interval]], name: str, channel: int | None, start: float
) -> list[Interval]:
    """The channel's first tier that has nothing after `start`."""
    name += "" if channel is None else f", channel {channel}"
    while tiers.setdefault(name, []) and tiers[name][-1].end > start:
        name += "+"
    return tiers[name]


def write_textgrid(path: Path, tiers: Mapping[str, Sequence[Interval]]) -> None:
    """Write Praat's long text format. A tier's intervals must not overlap; gaps are filled.

    Those whose end is NaN are points.
    """
    from praatio import textgrid

    def encodable(text: str) -> str:
        return text.encode(errors="backslashreplace").decode()

    times = [t for own in tiers.values() for x in own for t in x[:2] if not math.isnan(t)]
    grid, limits = textgrid.Textgrid(), (min(0, *times), max(times))
    for name, own in tiers.items():
        entries = [(x.start, x.end, encodable(x.text)) for x in own]
        if own and not math.isnan(own[0].end):
            marked = [(start, end, text) for start, end, text in entries if end > start and text]
            grid.addTier(textgrid.IntervalTier(encodable(name), marked, *limits))
        else:
            points = [(start, text) for start, _, text in entries]
            grid.addTier(textgrid.PointTier(encodable(name), points, *limits))
    grid.save(str(path), "long_textgrid", includeBlankSpaces=True, minimumIntervalLength=0)
    text = path.read_bytes().decode()
    path.write_bytes(_EXPONENT.sub(lambda x: f"{Decimal(x[1]):f}" if x[1] else x[0], text).encode())
