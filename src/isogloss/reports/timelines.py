"""Timelines as text, CSV, RTTM, TextGrids and pictures."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from matplotlib.axes import Axes

from isogloss.core.result import Result
from isogloss.reports.drawing import colour, legend, save, shown
from isogloss.reports.export import Rows, with_columns, write_csv, write_results_textgrids
from isogloss.reports.results import track_name
from isogloss.reports.transcripts import field
from isogloss.runtime.outputs import Kind

TIMELINES = Kind("a timeline")
SUFFIXES = (".csv", ".rttm", ".png")
_COLUMNS = ("id", "channel", "speaker", "start", "end", "dialect")
_NO_DIALECT = "(none)"


def write_timelines(
    grids: Mapping[str, Path], results: Sequence[Result], labels: Sequence[str]
) -> None:
    """Four files for each recording, named after its TextGrid."""
    write_results_textgrids(grids, results)
    by_recording = defaultdict(list)
    for result in results:
        if result.path and result.timeline is not None:
            by_recording[result.path].append(result)
    for recording, own in by_recording.items():
        path, name = grids[recording], field(Path(recording).stem)
        rows: Rows = [[*_COLUMNS, *(f"p_{label}" for label in labels)]]
        turns, pairs = [], [(segment, r) for r in own for segment in r.timeline or ()]
        pairs.sort(key=lambda pair: pair[0].start)
        for s, r in pairs:
            chances = map(s.probabilities.get, labels)
            rows.append(
                [r.id, r.channel, s.speaker or r.speaker, s.start, s.end, s.dialect, *chances]
            )
            if s.dialect:
                times = f"{(r.channel or 0) + 1} {s.start:.3f} {s.end - s.start:.3f}"
                label = f"{field(s.dialect)} {s.probabilities[s.dialect]:.3f}"
                turns.append(f"SPEAKER {name} {times} <NA> <NA> {label} <NA>\n")
        write_csv(path.with_suffix(".csv"), with_columns(rows, (r.columns for _, r in pairs)))
        path.with_suffix(".rttm").write_bytes("".join(turns).encode())
        height = min(30, 2.2 + 0.5 * len(_tracks(own)))
        save(partial(_draw, own, labels), path.with_suffix(".png"), (11, height))


def _tracks(results: Sequence[Result]) -> list[str]:
    """The names of a picture's rows: one for each side and speaker."""
    names = []
    for result in results:
        speakers = [voice.speaker for voice in result.voices or ()]
        names += [track_name(result, speaker) for speaker in speakers] or [track_name(result)]
    return list(dict.fromkeys(names))


def _draw(results: Sequence[Result], labels: Sequence[str], axes: Axes) -> None:
    """A bar's height is its dialect's probability."""
    tracks = _tracks(results)
    end = max((result.start or 0) + (result.seconds or 0) for result in results)
    end = max([end, *(segment.end for result in results for segment in result.timeline or ())])
    unit = 60 if end > 300 else 1
    spans = defaultdict(list)
    for result in results:
        for segment in result.timeline or ():
            height = 0.8 * (segment.probabilities[segment.dialect] if segment.dialect else 0.3)
            bottom = tracks.index(track_name(result, segment.speaker)) + 0.4
            bar = (segment.start / unit, -height, (segment.end - segment.start) / unit, bottom)
            spans[segment.dialect or _NO_DIALECT].append(bar)
    present = [label for label in (*labels, _NO_DIALECT) if label in spans]
    for label in present:
        shade = colour(labels.index(label)) if label in labels else "lightgrey"
        axes.plot([], [], color=shade, linewidth=8)
        axes.bar(*zip(*spans[label], strict=True), color=shade, align="edge")
    if present:
        legend(axes, present)
    axes.set_yticks(range(len(tracks)), map(shown, tracks))
    axes.set_title(shown(Path(results[0].path or "").name), loc="left")
    xlabel = f"{'Minutes' if unit > 1 else 'Seconds'}. A bar's height is its probability."
    axes.set(xlim=(0, end / unit or 1), ylim=(len(tracks) - 0.55, -0.5), xlabel=xlabel)
