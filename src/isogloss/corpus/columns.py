"""Finds a manifest's header, and which column plays which role."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from isogloss.core.errors import CorpusError, unknown
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import STREAM_NAME

HEADER_WITHIN = 50  # rows; a title and notes may stand above it

# Our own name wins over the others. Names are compared without case, spaces or punctuation.
_NAMES = {
    "path": "path filepath filename file audio audiopath audiofile audiofilepath audiofilename "
    "audioname wav wavpath wavfile wavfilename clip recording",
    "dialect": "dialect accent accents label class variety",
    "speaker": "speaker speakerid spk spkid clientid speakername participant participantid talker",
    "id": "id uttid utteranceid utt segmentid",
    "gender": "gender sex",
    "start": "start starttime startsec startseconds begin onset",
    "end": "end endtime endsec endseconds stop",
    "channel": "channel",
    "fold": "fold",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
# These get their role only if no column has one of the names above.
_LESSER_NAMES = {
    "path": "audiopaths paths files filenames wavname wavfilepath soundfile sound",
    "dialect": "speakerdialect speakeraccent dialects dialectlabel accentlabel",
    "speaker": "spkr spkrid spkname speakercode speakerids userid userids talkerid informant "
    "informantid subjectid readerid",
    "gender": "speakergender speakersex",
    "start": "segmentstart segstart uttstart utterancestart starts startt begintime sttime "
    "tstart tmin xmin segmentstarttime",
    "end": "segmentend segend uttend utteranceend ends endt stoptime entime tend tmax xmax "
    "segmentendtime",
}
_LESSER_ROLES = {name: role for role, names in _LESSER_NAMES.items() for name in names.split()}
# Words in a heading that suggest a role.
_HINTS = {
    "start": {"start", "begin", "beginning", "onset", "offset"},
    "end": {"end", "stop"},
    "speaker": {
        "speaker",
        "spk",
        "spkr",
        "talker",
        "participant",
        "informant",
        "subject",
        "user",
        "person",
        "reader",
        "respondent",
        "caller",
    },
}
_NOT_AN_ID = {"age", "gender", "sex", "dialect", "accent", "count", "region", "country", "language"}
_CHOSEN = ("path", "dialect", "speaker", "start", "end")


def plain_heading(heading: str) -> str:
    return re.sub(r"\((s|secs?|seconds)\)|[\W_]", "", heading.casefold())


def role_of(heading: str) -> str | None:
    return _ROLES.get(plain_heading(heading))


def names_audio(row: Sequence[str], options: CorpusOptions) -> bool:
    """Whether this row is a header with a column of audio files or of tokens."""
    if options.path_column:
        return plain_heading(options.path_column) in map(plain_heading, row)
    return "path" in (role_of(x) or _LESSER_ROLES.get(plain_heading(x)) for x in row) or bool(
        stream_columns(row, options)
    )


def stream_columns(header: Sequence[str], options: CorpusOptions) -> dict[str, int]:
    """The position of each column of tokens, by the name of its stream."""
    chosen = {plain_heading(name): name for name in options.token_column}
    names = [chosen.get(plain_heading(heading), heading.strip().casefold()) for heading in header]
    return {x: i for i, x in enumerate(names) if x in chosen.values() or STREAM_NAME.fullmatch(x)}


def _chosen(options: CorpusOptions) -> dict[str, str]:
    given = {role: getattr(options, f"{role}_column") for role in _CHOSEN}
    return {role: name for role, name in given.items() if name}


def header_score(row: Sequence[str], options: CorpusOptions) -> int:
    """How many of the row's cells are column names that we know."""
    names = (
        _ROLES.keys() | _LESSER_ROLES.keys() | set(map(plain_heading, _chosen(options).values()))
    )
    return sum(name in names for name in map(plain_heading, row)) + len(
        stream_columns(row, options)
    )


def assign_roles(
    source: Path, header: Sequence[str], chosen: Mapping[str, str], roles: Iterable[str]
) -> dict[str, int]:
    """The position of the column for each of `roles` that has one, by `chosen` or by its name."""
    plain, columns = [plain_heading(heading) for heading in header], {}
    for role, name in chosen.items():
        if plain_heading(name) not in plain:
            raise CorpusError(
                f"{source}: {unknown('column', name, filter(None, map(str.strip, header)))}"
            )
        columns[role] = plain.index(plain_heading(name))
    free = {i: name for i, name in enumerate(plain) if i not in columns.values()}
    for role in [role for role in roles if role not in columns]:
        found = [i for i, name in free.items() if _ROLES.get(name) == role]
        found = [i for i in found if plain[i] == role] or found
        found = found or [i for i, name in free.items() if _LESSER_ROLES.get(name) == role]
        if len(found) > 1:
            raise CorpusError(
                f"{source}: {' and '.join(repr(header[i].strip()) for i in found)} could each be "
                f"the {role}. "
                + (f"Choose with --{role}-column." if role in _CHOSEN else "Rename one of them.")
            )
        if found:
            columns[role] = found[0]
    return columns


def find_columns(source: Path, header: Sequence[str], options: CorpusOptions) -> dict[str, int]:
    """The position of each role's column. Only a manifest of tokens may lack "path"."""
    plain = [plain_heading(heading) for heading in header]
    headings = [heading.strip() for heading in header if heading.strip()]
    chosen = _chosen(options)
    if options.speakers and plain_heading(chosen.get("speaker", "")) not in plain:
        chosen.pop("speaker", None)  # it is that table's
    columns = assign_roles(source, header, chosen, _NAMES)
    for name in set(options.token_column) - set(streams := stream_columns(header, options)):
        raise CorpusError(f"{source}: {unknown('column', name, headings)}")
    if "path" not in columns and not streams and not (options.transcripts and "id" in columns):
        raise CorpusError(
            f"{source} has no column of audio files; its header reads: {', '.join(headings)[:300]}."
            " Head that column `path`, or name it with --path-column."
        )
    for i, name in enumerate(plain):
        unit = re.search("(start|end)(time)?(ms|msec|milliseconds|samples?|frames?)$", name)
        if unit and (unit.start() == 0 or i in columns.values()):
            raise CorpusError(f"{source}: {header[i]!r} is not in seconds. Give `start` and `end`.")
    # An offset is where a span starts if a duration follows it, and ends if an onset precedes it.
    if "offset" in plain and "end" not in columns and ("start" in columns or "duration" in plain):
        columns["end" if "start" in columns else "start"] = plain.index("offset")
    if "start" in columns and "end" not in columns and "duration" in plain:
        columns["duration"] = plain.index("duration")
    return columns


def overlooked(header: Sequence[str], columns: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """The headings that suggest a role which no column has, each with that role."""
    for i, heading in enumerate(header):
        words = set(re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", heading).lower()))
        for role, hints in _HINTS.items():
            lacking = role not in columns and not (role == "end" and "duration" in columns)
            if lacking and i not in columns.values() and words & hints and not words & _NOT_AN_ID:
                yield heading.strip(), role
