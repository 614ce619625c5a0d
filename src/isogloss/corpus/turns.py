"""Who speaks when, as RTTM files, TextGrids and ELAN files give it."""

import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

from isogloss.core.errors import CorpusError, OptionError, listing
from isogloss.core.labels import label_key
from isogloss.core.options import TURNS_OR_MIX, VoiceOptions
from isogloss.core.utterance import THROUGHOUT, Interval, Spans, Utterance
from isogloss.corpus.cells import required_seconds
from isogloss.corpus.columns import role_of
from isogloss.corpus.corpus import Corpus
from isogloss.corpus.ids import check_unambiguous
from isogloss.corpus.text import read_text
from isogloss.corpus.textgrid import SUFFIXES, read_tiers, spoken

log = logging.getLogger("isogloss")

_TURN_TIERS = ("turns", "turn", "speakers", "diarization", "diarisation")
_WORDS_IN_A_NAME = 4
# Programs write names with their spaces. The two unused fields after the times show where they end.
_RTTM = re.compile(
    r"SPEAKER (?P<file>.+?) \S+ (?P<start>\S+) (?P<duration>\S+) [^\d\s]\S* [^\d\s]\S* "
    r"(?P<name>(?:(?!<NA>).)+?)"
    r"(?: (?:<?NA>?|\d\.\d+)(?: <?NA>?| [\d.]+)?| \d <NA>)?",
    re.IGNORECASE,
)
_Turn = tuple[float, float, str]
Turns = dict[str, Spans]
"""When each speaker talks alone, in order of appearance."""


def read_rttm(path: Path) -> dict[str, Turns]:
    """The turns of each recording in an RTTM file."""
    turns = defaultdict(list)
    lines = read_text(path).split("\n")
    for number, line in enumerate(lines, 1):
        if line.upper().split()[:1] == ["SPEAKER"]:
            try:
                if not (match := _RTTM.fullmatch(" ".join(line.split())[:2000])):
                    raise ValueError("expected: SPEAKER file channel start duration <NA> <NA> name")
                start, duration = map(required_seconds, match.group("start", "duration"))
            except ValueError as error:
                raise CorpusError(f"{path}, line {number}: {error}.") from None
            turns[match["file"].replace(" ", "_")].append((start, start + duration, match["name"]))
    if not turns:
        raise CorpusError(f"{path} has no SPEAKER lines, so it is not an RTTM of speaker turns.")
    return {recording: _alone(own) for recording, own in turns.items()}


def _read_textgrid(path: Path) -> dict[str, Turns]:
    """A tier for each speaker; or, in a tier called speaker or turns, a name for each turn."""
    tiers = [(name.strip(), spoken(intervals)) for name, intervals in read_tiers(path)]
    marked = [(start, end, _tier_speaker(name)) for name, own in tiers for start, end, _ in own]
    naming = [own for name, own in tiers if _names_turns(name, own, marked)]
    turns = [(start, end, text.strip()) for start, end, text in naming[0]] if naming else marked
    alone = _alone(turns)
    if sum(map(_length, alone.values())) < _covered(turns) / 2:
        raise CorpusError(
            f"{path}: these mark mostly the same speech, so they cannot be speakers who take "
            f"turns. Keep one tier for each speaker:{listing(alone)}"
        )
    return {"_".join(path.stem.split()): alone}


def _tier_speaker(name: str) -> str:
    """The Montreal Forced Aligner writes "Ann - words", or for a lone speaker just "words"."""
    return re.sub(r"(?i)(^| - )(words?|phones?)$", "", name) or "speaker"


def _names_turns(name: str, own: list[Interval], marked: list[_Turn]) -> bool:
    """Whether a tier says who speaks in all that is `marked`, and is not one speaker's own."""
    if role_of(name) != "speaker" and label_key(name) not in _TURN_TIERS:
        return False
    if len(own) == len(marked):
        return True
    is_prose = any(len(text.split()) > _WORDS_IN_A_NAME for *_, text in own)
    others = [turn for turn in marked if turn[2] != _tier_speaker(name)]
    return not is_prose and _covered(marked) - _covered(own) <= _covered(others) / 2


def _covered(turns: Iterable[_Turn]) -> float:
    """The seconds in which anyone speaks."""
    return _length(_alone([(start, end, "") for start, end, _ in turns]).get("", ()))


def _length(spans: Spans) -> float:
    return sum(end - start for start, end in spans)


def _read_turns(path: Path) -> dict[str, Turns]:
    """The turns in a file, or in a folder of them, by the names of their recordings."""
    turns: dict[str, Turns] = {}
    try:
        inside = (x for x in path.rglob("*") if x.suffix.lower() in (".rttm", *SUFFIXES))
        for file in sorted(x for x in inside if x.name[0] != ".") if path.is_dir() else [path]:
            own = (_read_textgrid if file.suffix.lower() in SUFFIXES else read_rttm)(file)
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
        chosen.append(max(own or versions.values(), key=lambda x: _length(x.spans()), default=u))
    return Corpus(chosen)


def _alone(turns: list[_Turn]) -> Turns:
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
