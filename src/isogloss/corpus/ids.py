"""Ids for utterances that come without one."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from isogloss.core.errors import CorpusError


def file_ids(paths: Sequence[str]) -> list[str]:
    """Each file's name without its extension, or its whole path where two files share that."""
    distinct = dict.fromkeys(paths)
    names = [path.rpartition(os.sep)[2] for path in distinct]
    ids = [name.rpartition(".")[0] or name for name in names]
    if len(set(ids)) < len(ids):
        users = Counter(ids)
        ids = [stem if users[stem] == 1 else path for stem, path in zip(ids, distinct, strict=True)]
    if len(ids) == len(paths):
        return ids
    return list(map(dict(zip(distinct, ids, strict=True)).__getitem__, paths))


def check_unambiguous(source: Path, matches: Iterable[tuple[str | None, str]]) -> None:
    """Refuse a name in `source` that was matched to several files. `matches` are (name, file)."""
    files: dict[str, str] = {}
    for name, file in matches:
        first = files.setdefault(name, file) if name else file
        if first != file and os.path.realpath(first) != os.path.realpath(file):
            raise CorpusError(
                f"{source}: {name!r} could be {first} or {file}. Call each by an id of its own, "
                "or run them one at a time."
            )


def span_id(name: str, start: float, end: float | None, channel: int | None) -> str:
    if channel is not None:
        name += f"_ch{channel}"
    if start or end is not None:
        name += f"_{start:.2f}-" + ("end" if end is None else f"{end:.2f}")
    return name
