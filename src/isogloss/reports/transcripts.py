"""Token strings as text, CTM, HTK master label files and TextGrids."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from isogloss.core.errors import IsoglossError
from isogloss.core.text import printable
from isogloss.core.utterance import Interval
from isogloss.reports.export import free_tier, write_textgrid
from isogloss.runtime.outputs import Kind
from isogloss.transcription import Transcription

TRANSCRIPTS = Kind("a transcript")


def field(text: str) -> str:
    """Text as one field of a format whose fields end at any space."""
    return printable("_".join(text.split()))


def _timed(item: Transcription) -> list[Interval]:
    if item.tokens and item.times is None:
        raise IsoglossError(f"The tokens of {item.utterance.id} have no times. Write text or MLF.")
    return [
        Interval(*span, token) for span, token in zip(item.times or [], item.tokens, strict=True)
    ]


def text_lines(items: Iterable[Transcription]) -> Iterator[str]:
    return (" ".join(map(field, [item.utterance.id, *item.tokens])) for item in items)


def ctm_lines(items: Iterable[Transcription]) -> Iterator[str]:
    for item in items:
        name, side = field(item.utterance.id), (item.utterance.channel or 0) + 1
        for start, end, token in _timed(item):
            yield f"{name} {side} {start:.3f} {end - start:.3f} {field(token)}"


def mlf_lines(items: Iterable[Transcription]) -> Iterator[str]:
    yield "#!MLF!#"
    for item in items:
        yield '"*/' + re.sub(r'["*?/\\]', "_", field(item.utterance.id)) + '.rec"'
        for i, token in enumerate(item.tokens):
            name = re.sub(r"""\\|^["']""", r"\\\g<0>", field(token))
            name = f'"{name}"' if name in (".", "///") else name
            times = [str(round(time * 10_000_000)) for time in item.times[i]] if item.times else []
            yield " ".join([*times, name])
        yield "."


WRITERS = {"text": text_lines, "ctm": ctm_lines, "mlf": mlf_lines}


def write_textgrids(paths: Mapping[str, Path], items: Iterable[Transcription]) -> None:
    """Write a TextGrid of tokens to each of `paths`: by recording, or without audio by id."""
    grids: dict[str, dict[str, list[Interval]]] = defaultdict(lambda: defaultdict(list))
    for item in sorted(items, key=lambda item: item.utterance.start):
        tiers = grids[item.utterance.path or item.utterance.id]
        for interval in _timed(item):
            free_tier(tiers, "phones", item.utterance.channel, interval.start).append(interval)
    for recording, tiers in grids.items():
        if tiers:
            write_textgrid(paths[recording], tiers)
