"""Corpora on disk to lists of utterances. A new layout is one file and one line in `FORMATS`."""

import gc
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from isogloss.core.errors import CorpusError
from isogloss.core.options import CorpusOptions
from isogloss.corpus import (
    audio_folder,
    common_voice,
    delimited,
    excel,
    folders,
    json_lines,
    kaldi,
    lhotse,
    nemo,
    parquet,
    token_files,
)
from isogloss.corpus.corpus import Corpus
from isogloss.corpus.labels import choose_labels
from isogloss.corpus.textgrid import cut_by_tier
from isogloss.corpus.transcripts import attach

__all__ = ["FORMATS", "Corpus", "find_format", "load_corpus"]

# Each has `recognises(path)` and `read(path, options)`. The first to recognise a path reads it.
FORMATS: tuple[ModuleType, ...] = (
    kaldi,
    common_voice,
    nemo,
    lhotse,
    token_files,
    audio_folder,
    parquet,
    json_lines,
    excel,
    delimited,
    folders,
)


def find_format(path: Path) -> ModuleType | None:
    return next((layout for layout in FORMATS if layout.recognises(path)), None)


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Rows hold no cycles, and searching a million of them again and again doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_garbage_collection()
def load_corpus(path: str | os.PathLike[str], **options: Any) -> Corpus:
    """Read a manifest or a folder, without opening any audio. `options` are `CorpusOptions`."""
    source = Path(path).expanduser()
    if isinstance(merge := options.get("merge"), Mapping):
        options["merge"] = [f"{old}={new}" for old, new in merge.items()]
    if isinstance(files := options.get("transcripts"), Mapping):
        options["transcripts"] = [f"{name}={file}" for name, file in files.items()]
    parsed = CorpusOptions.parse(options)
    try:
        source.stat()
        layout = find_format(source)
        if layout is None:
            raise CorpusError(
                f"{source} is not a corpus. Give a manifest (.csv, .tsv, .xlsx, .jsonl, .parquet), "
                "a toolkit's data folder, a folder with a subfolder for each dialect, or one with "
                "a file of tokens for each, such as EGY.phones."
            )
        utterances = layout.read(source, parsed)
        if parsed.tier or layout is folders:
            utterances = cut_by_tier(utterances, parsed)
        utterances = attach(utterances, parsed)
    except OSError as error:
        raise CorpusError(f"Cannot read {error.filename or source}: {error.strerror}.") from error
    if not utterances:
        raise CorpusError(f"{source} holds no recordings.")
    return Corpus(choose_labels(utterances, parsed))
