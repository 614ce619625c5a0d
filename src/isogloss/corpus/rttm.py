"""RTTM files of speaker turns."""

import os
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from isogloss.core.errors import CorpusError, listing
from isogloss.core.utterance import Utterance
from isogloss.corpus.cells import required_seconds
from isogloss.corpus.ids import check_unambiguous
from isogloss.corpus.text import read_text

Spans = list[tuple[float, float]]


def read_rttm(path: Path) -> dict[str, dict[str, Spans]]:
    """When each speaker talks alone, by recording and then by speaker in order of appearance."""
    turns = defaultdict(list)
    try:
        lines = read_text(path).split("\n")
    except OSError as error:
        raise CorpusError(f"Cannot read {path}: {error.strerror}.") from error
    for number, fields in enumerate(map(str.split, lines), 1):
        if fields and fields[0].upper() == "SPEAKER":
            try:
                if not 8 <= len(fields) <= 10:
                    raise ValueError("expected: SPEAKER file channel start duration <NA> <NA> name")
                start, duration = map(required_seconds, fields[3:5])
            except ValueError as error:
                raise CorpusError(f"{path}, line {number}: {error}.") from None
            turns[fields[1]].append((start, start + duration, fields[7]))
    if not turns:
        raise CorpusError(f"{path} has no SPEAKER lines, so it is not an RTTM of speaker turns.")
    return {recording: _alone(own) for recording, own in turns.items()}


def match_turns(path: Path, utterances: list[Utterance]) -> dict[str, dict[str, Spans]]:
    """Each utterance's turns by its id. An RTTM names a recording by id or file, without spaces."""
    turns = read_rttm(path)

    def name_of(u: Utterance) -> str:
        file = Path(u.path)
        names = (u.id, u.path, os.path.splitext(u.path)[0], file.stem, file.name)
        return next((x for name in names if (x := "_".join(name.split())) in turns), "")

    check_unambiguous(path, ((name_of(u), u.path) for u in utterances))
    found = {u.id: turns.get(name_of(u), {}) for u in utterances}
    if len(turns) == len(utterances) == 1 and utterances[0].path == "-":
        return {utterances[0].id: next(iter(turns.values()))}
    if not any(found.values()):
        raise CorpusError(f"{path} has no turns for {utterances[0].id}. It has:{listing(turns, 5)}")
    return found


def _alone(turns: list[tuple[float, float, str]]) -> dict[str, Spans]:
    """When each speaker is the only one. Two voices at once say nothing about either."""
    found: dict[str, Spans] = {name: [] for *_, name in sorted(turns)}
    events = sorted(
        (time, step, name)
        for *span, name in turns
        for time, step in zip(span, (1, -1), strict=True)
    )
    talking: dict[str, int] = {}
    for (start, step, name), (end, *_) in pairwise(events):
        talking[name] = talking.get(name, 0) + step
        if not talking[name]:
            del talking[name]
        if len(talking) == 1 and end > start:
            own = found[next(iter(talking))]
            own.append((own.pop()[0] if own and own[-1][1] == start else start, end))
    return found
