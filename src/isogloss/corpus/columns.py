"""Finds a manifest's header, and which column plays which role."""

import re
from collections.abc import Sequence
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


def _plain(heading: str) -> str:
    return re.sub(r"\((s|secs?|seconds)\)|[\W_]", "", heading.casefold())


def role_of(heading: str) -> str | None:
    return _ROLES.get(_plain(heading))


def names_audio(row: Sequence[str], options: CorpusOptions) -> bool:
    """Whether this row is a header with a column of audio files or of tokens."""
    if options.path_column:
        return _plain(options.path_column) in map(_plain, row)
    return "path" in map(role_of, row) or bool(stream_columns(row, options))


def stream_columns(header: Sequence[str], options: CorpusOptions) -> dict[str, int]:
    """The position of each column of tokens, by the name of its stream."""
    chosen = {_plain(name): name for name in options.token_column}
    names = [chosen.get(_plain(heading), heading.strip().casefold()) for heading in header]
    return {x: i for i, x in enumerate(names) if x in chosen.values() or STREAM_NAME.fullmatch(x)}


def _chosen(options: CorpusOptions) -> dict[str, str]:
    given = {role: getattr(options, f"{role}_column") for role in ("path", "dialect", "speaker")}
    return {role: name for role, name in given.items() if name}


def header_score(row: Sequence[str], options: CorpusOptions) -> int:
    """How many of the row's cells are column names that we know."""
    chosen = {_plain(name) for name in _chosen(options).values()}
    known = sum(name in _ROLES or name in chosen for name in map(_plain, row))
    return known + len(stream_columns(row, options))


def find_columns(source: Path, header: Sequence[str], options: CorpusOptions) -> dict[str, int]:
    """The position of each role's column. Only a manifest of tokens may lack "path"."""
    plain = [_plain(heading) for heading in header]
    headings = [heading.strip() for heading in header if heading.strip()]
    columns = {}
    for role, name in _chosen(options).items():
        if _plain(name) not in plain:
            raise CorpusError(f"{source}: {unknown('column', name, headings)}")
        columns[role] = plain.index(_plain(name))
    taken = set(columns.values())
    for role in [role for role in _NAMES if role not in columns]:
        found = [i for i, name in enumerate(plain) if _ROLES.get(name) == role and i not in taken]
        found = [i for i in found if plain[i] == role] or found
        if len(found) > 1:
            flag = f"--{role}-column" if hasattr(options, f"{role}_column") else None
            raise CorpusError(
                f"{source}: {' and '.join(repr(header[i].strip()) for i in found)} could each be "
                f"the {role}. " + (f"Choose with {flag}." if flag else "Rename one of them.")
            )
        if found:
            columns[role] = found[0]
    for name in set(options.token_column) - set(streams := stream_columns(header, options)):
        raise CorpusError(f"{source}: {unknown('column', name, headings)}")
    if "path" not in columns and not streams and not (options.transcripts and "id" in columns):
        raise CorpusError(
            f"{source} has no column of audio files; its header reads: {', '.join(headings)[:300]}."
            " Head that column `path`, or name it with --path-column."
        )
    for heading, name in zip(header, plain, strict=True):
        if re.fullmatch("(start|end)(time)?(ms|msec|milliseconds|samples?|frames?)", name):
            raise CorpusError(f"{source}: {heading!r} is not in seconds. Give `start` and `end`.")
    return columns
