"""Who speaks when, as RTTM files and TextGrids give it."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from isogloss.core.errors import CorpusError, OptionError, listing
from isogloss.core.labels import label_key
from isogloss.core.options import TURNS_OR_MIX, VoiceOptions
from isogloss.core.utterance import THROUGHOUT, Spans, Utterance
from isogloss.corpus.cells import required_seconds
from isogloss.corpus.columns import role_of
from isogloss.corpus.corpus import Corpus
from isogloss.corpus.ids import check_unambiguous
from isogloss.corpus.text import read_text
from isogloss.corpus.textgrid import read_tiers, spoken

log = logging.getLogger("isogloss")

_TURN_TIERS = ("turns", "turn", "speakers", "diarization", "diarisation")
Turns = dict[str, Spans]
"""When each speaker talks alone, in order of appearance."""


def read_rttm(path: Path) -> dict[str, Turns]:
    """The turns of each recording in an RTTM file."""
    turns = defaultdict(list)
    lines = read_text(path).split("\n")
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


def _read_textgrid(path: Path) -> dict[str, Turns]:
    """A tier for each speaker; or, in a lone tier called speaker or turns, a name for each turn."""
    tiers = read_tiers(path)
    named = [x for x in tiers if role_of(x[0]) == "speaker" or label_key(x[0]) in _TURN_TIERS]
    turns = [
        # The Montreal Forced Aligner writes "Ann - words" and "Ann - phones".
        (start, end, text.strip() if named else re.sub(r" - (words|phones)$", "", name.strip()))
        for name, intervals in named[:1] or tiers
        for start, end, text in spoken(intervals)
    ]
    return {"_".join(path.stem.split()): _alone(turns)}


def _read_turns(path: Path) -> dict[str, Turns]:
    """The turns in a file, or in a folder of them, by the names of their recordings."""
    turns: dict[str, Turns] = {}
    try:
        inside = (x for x in path.rglob("*") if x.suffix.lower() in (".rttm", ".textgrid"))
        for file in sorted(x for x in inside if x.name[0] != ".") if path.is_dir() else [path]:
            own = (_read_textgrid if file.suffix.lower() == ".textgrid" else read_rttm)(file)
            if twice := own.keys() & turns.keys():
                raise CorpusError(f"{file} is not the only file in {path} for {min(twice)!r}.")
            turns |= own
    except OSError as error:
        raise CorpusError(f"Cannot read {error.filename or path}: {error.strerror}.") from error
    return turns


def match_turns(path: Path, utterances: list[Utterance]) -> dict[str, Turns]:
    """Each utterance's turns by its id. A recording is named by id or file, without spaces."""
    turns = _read_turns(path)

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


def split_voice_options(keywords: Mapping[str, Any]) -> tuple[VoiceOptions, dict[str, Any]]:
    """The options among a public function's keywords that say whose speech counts, and the rest."""
    own = {key: keywords[key] for key in keywords if key in VoiceOptions.describe()}
    return VoiceOptions.parse(own), {key: keywords[key] for key in keywords if key not in own}


def choose_voices(corpus: Corpus, options: VoiceOptions) -> Corpus:
    """The corpus with the turns of the speaker whom each row's label is about.

    That is the one with the row's speaker id, or else the one who speaks most. A recording without
    turns is left to the detector.
    """
    if (options.voices or options.turns) and not any(u.path for u in corpus):
        raise OptionError("The corpus has no audio, which `voices` and `turns` are for.")
    if options.voices == "each":
        raise OptionError("A label is about one voice, so `voices` must be main or mix here.")
    if options.voices == "mix":
        if options.turns:
            raise OptionError(TURNS_OR_MIX)
        return Corpus(u._replace(turns=THROUGHOUT) for u in corpus)
    if not options.turns:
        return corpus
    found, chosen = match_turns(options.turns, list(corpus)), []
    if lacking := [name for name, own in found.items() if not own]:
        log.warning(f"{options.turns} has no turns for {len(lacking)} rows:{listing(lacking, 5)}")
    for u in corpus:
        versions = {name: u._replace(turns=spans) for name, spans in found[u.id].items()}
        own = [x for name, x in versions.items() if label_key(name) == label_key(u.speaker or "")]
        chosen.append(max(own or versions.values(), key=_seconds, default=u))
    return Corpus(chosen)


def _seconds(utterance: Utterance) -> float:
    return sum(end - start for start, end in utterance.spans())


def _alone(turns: list[tuple[float, float, str]]) -> Turns:
    """When each speaker is the only one. Two voices at once say nothing about either."""
    found: dict[str, list[tuple[float, float]]] = {name: [] for *_, name in sorted(turns)}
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
    return {name: tuple(spans) for name, spans in found.items()}
