"""Mozilla Common Voice, scripted or spontaneous: a locale's folder, or one of its .tsv files."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

from isogloss.core.errors import CorpusError
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus.splits import choose_split
from isogloss.corpus.table import COLUMN_OPTIONS, read_table
from isogloss.corpus.text import read_text

NAME = "Common Voice"
OPTIONS = (*COLUMN_OPTIONS, "split")
_SPLITS = ("train.tsv", "dev.tsv", "test.tsv")
# A comma separates accents, except inside the brackets of one.
_BETWEEN_ACCENTS = re.compile(r"\||,(?![^()]{0,200}\))")


def recognises(path: Path) -> bool:
    return bool(_manifests(path)) if path.is_dir() else _is_manifest(path)


def _is_manifest(path: Path) -> bool:
    if path.suffix != ".tsv" or not path.is_file():
        return False
    with path.open("rb") as file:
        header = file.readline(10_000).replace(b"\0", b"")
    return b"client_id\t" in header and any(x in header for x in (b"up_votes", b"transcription"))


def _manifests(folder: Path) -> list[Path]:
    """Every validated clip if they are listed, else whichever splits there are."""
    for names in (["validated.tsv"], ["ss-corpus-*.tsv"], _SPLITS):
        if found := [path for name in names for path in folder.glob(name) if _is_manifest(path)]:
            return sorted(found)
    return []


def read(path: Path, options: CorpusOptions) -> list[Utterance]:
    manifests = _manifests(path) if path.is_dir() else [path]
    if options.split and path.is_dir() and not manifests[0].name.startswith("ss-corpus"):
        manifests = choose_split(
            path, sorted(filter(_is_manifest, path.glob("*.tsv"))), options.split
        )
    return [utterance for manifest in manifests for utterance in _read_one(manifest, options)]


def _read_one(path: Path, options: CorpusOptions) -> list[Utterance]:
    # Fields are never quoted, and sentences hold stray quotes that would mislead a CSV reader.
    header, *rows = (line.split("\t") for line in read_text(path, options.encoding).split("\n"))

    def column(name: str) -> list[str]:
        at = header.index(name)
        return [row[at] if at < len(row) else "" for row in rows]

    if options.split and "split" in header:
        if options.split not in (splits := column("split")):
            raise CorpusError(f"{path} has no split {options.split!r}.")
        rows = [
            row if split == options.split else [] for row, split in zip(rows, splits, strict=True)
        ]
    elif options.split:
        choose_split(path.parent, [path], options.split)  # raises unless it is that split's file
    filled = (
        name for name in ("accents", "accent", "variant") if name in header and any(column(name))
    )
    options = replace(options, dialect_column=options.dialect_column or next(filled, None))
    clips = path.parent / ("audios" if "audio_file" in header else "clips")
    tidy = cache(_accents)
    found = read_table(path, [header, *rows], options, audio_folder=clips)
    return [u._replace(dialect=tidy(u.dialect)) if u.dialect else u for u in found]


def _accents(text: str) -> str | None:
    """Several accents are one label, the same however a release joined them."""
    return "|".join(sorted({part.strip() for part in _BETWEEN_ACCENTS.split(text)} - {""})) or None
