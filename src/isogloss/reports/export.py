"""Results as files for other programs: CSV for spreadsheets and R, TextGrids for Praat."""

import csv
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from isogloss.core.result import Result
from isogloss.corpus.textgrid import Interval
from isogloss.runtime.outputs import Kind, Output

ANSWERS = Kind(
    "a table of answers",
    signature=rb'\xef\xbb\xbf"id","path","start","end","channel",("speaker",)?"status","dialect",'
    rb'"seconds","speech_seconds",("p_[^\r]*",)?"message"(,"other")?\r\n',
)
TEXTGRIDS = Kind("a TextGrid of answers")


def write_csv(path: Path, rows: Iterable[Sequence[object]]) -> None:
    """Text is quoted, and text that a spreadsheet would run as a formula gets an apostrophe."""

    def inert(cell: object) -> object:
        runs = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{cell}" if runs else cell

    # Excel needs the byte-order mark.
    with path.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(map(inert, row) for row in rows)


def write_results_csv(path: Path, results: Sequence[Result], labels: Sequence[str]) -> None:
    speaker = ["speaker"] if any(result.speaker for result in results) else []
    fields = ["id", "path", "start", "end", "channel", *speaker]
    fields += ["status", "dialect", "seconds", "speech_seconds"]
    scored = [x for x in labels if any(x in (result.probabilities or ()) for result in results)]
    other = ["other"] if any(result.other is not None for result in results) else []
    rows = (
        [
            *(getattr(result, field) for field in fields),
            *((result.probabilities or {}).get(label) for label in scored),
            result.message or "; ".join([*_other_voices(result), *result.notes]),
            *(result.other for _ in other),
        ]
        for result in results
    )
    write_csv(path, [[*fields, *(f"p_{label}" for label in scored), "message", *other], *rows])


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
    ) -> None:
        self._names, taken = {}, set()
        for recording in dict.fromkeys(recordings):
            stem = name = "stdin" if recording == "-" else Path(recording).stem
            copies = 1
            while name.casefold() in taken:
                copies += 1
                name = f"{stem}-{copies}"
            taken.add(name.casefold())
            self._names[recording] = f"{name}.TextGrid"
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
    """A tier for each channel and speaker, and further tiers where spans overlap."""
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
    """Write Praat's long text format. A tier's intervals must not overlap; gaps are filled."""
    from praatio import textgrid

    def encodable(text: str) -> str:
        return text.encode(errors="backslashreplace").decode()

    grid, end = textgrid.Textgrid(), max(intervals[-1].end for intervals in tiers.values())
    for name, intervals in tiers.items():
        entries = [(x.start, x.end, encodable(x.text)) for x in intervals if x.end > x.start]
        grid.addTier(textgrid.IntervalTier(encodable(name), entries, 0, end))
    grid.save(str(path), "long_textgrid", includeBlankSpaces=True, minimumIntervalLength=0)
