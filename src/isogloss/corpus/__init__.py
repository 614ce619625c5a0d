"""Corpora on disk to lists of utterances. A new layout is one file and one line in `FORMATS`."""

import gc
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from types import ModuleType
from typing import Any, Unpack, cast

from isogloss.core.errors import CorpusError
from isogloss.core.keywords import CorpusKeywords, StrPath
from isogloss.core.locator import locate
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus import (
    audio_folder,
    common_voice,
    delimited,
    excel,
    folders,
    frames,
    json_lines,
    kaldi,
    lhotse,
    nemo,
    parquet,
    token_files,
)
from isogloss.corpus.audio_files import in_folder, with_extensions
from isogloss.corpus.corpus import Corpus
from isogloss.corpus.flags import refuse_unused
from isogloss.corpus.frames import Frame, is_frame
from isogloss.corpus.ids import file_ids
from isogloss.corpus.labels import choose_labels
from isogloss.corpus.pattern import apply_pattern
from isogloss.corpus.reading import Reading, reading_as
from isogloss.corpus.speaker_ids import settle_ids
from isogloss.corpus.speaker_table import SpeakerTable
from isogloss.corpus.textgrid import cut_by_tier
from isogloss.corpus.transcripts import attach
from isogloss.runtime.outputs import note_inputs

__all__ = [
    "FORMATS",
    "Corpus",
    "CorpusLike",
    "Input",
    "as_corpus",
    "load_corpora",
    "load_corpus",
    "load_inputs",
]

Input = Utterance | StrPath | Frame
CorpusLike = Corpus | Iterable[Utterance] | StrPath | Frame

# Each has a `NAME`, `recognises(path)`, `read(path, options)`, and `OPTIONS`: those that it heeds
# beyond the general ones. The first to recognise a path reads it.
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


def load_corpus(path: StrPath | Frame, **options: Unpack[CorpusKeywords]) -> Corpus:
    """Read a manifest or a folder in any known layout, without decoding any audio.

    A pandas or Polars frame, or a Hugging Face `Dataset`, is read as a manifest.

    Raises:
        CorpusError: If it cannot be read. The message names the file and the row.

    Examples:
        >>> corpus = isogloss.load_corpus("corpus.csv", merge={"Scottish": "British"})
        >>> training, test = corpus.split(test=0.2)
    """
    if isinstance(path, str | os.PathLike):
        return load_corpora([path], **options)[0]
    refuse_unused(parsed := _parse(options), frames.OPTIONS, frames.NAME)
    return _read(path, frames, parsed)


@_without_garbage_collection()
def load_corpora(paths: Sequence[StrPath], **options: Unpack[CorpusKeywords]) -> list[Corpus]:
    """Read several corpora with one set of options, each of which must apply to some of them."""
    sources, parsed = [Path(path).expanduser() for path in paths], _parse(options)
    layouts = [_layout_of(source) for source in sources]
    refuse_unused(parsed, [name for layout in layouts for name in layout.OPTIONS], sources[0])
    return [_read(source, layout, parsed) for source, layout in zip(sources, layouts, strict=True)]


def load_inputs(inputs: Input | Iterable[Input], **options: Unpack[CorpusKeywords]) -> Corpus:
    """Audio files, folders, manifests and utterances, in order, as one corpus."""
    if isinstance(inputs, Corpus) and not options:
        return inputs
    if is_frame(inputs):
        return load_corpus(cast(Frame, inputs), **options)
    single = isinstance(inputs, Utterance | str | os.PathLike)
    items = cast(Iterable[Utterance | StrPath], [inputs] if single else inputs)
    named = [item if isinstance(item, Utterance) else os.fspath(item) for item in items]
    parsed, paths = _parse(options), [item for item in named if isinstance(item, str)]
    with _reporting(Path()):
        layouts = {p: x for p in paths if os.path.exists(p) and (x := find_format(Path(p)))}
    used = [name for layout in layouts.values() for name in layout.OPTIONS]
    refuse_unused(parsed, used, paths[0] if paths else "this input")
    loose = [path for path in paths if path not in layouts]
    ids = dict(zip(loose, file_ids(loose), strict=True))

    if len(named) == len(layouts) == 1:
        return _read(Path(paths[0]), layouts[paths[0]], parsed)

    utterances: list[Utterance] = []
    for corpus, run in groupby(named, lambda x: x if isinstance(x, str) and x in layouts else None):
        if isinstance(corpus, str):
            utterances += list(_read(Path(corpus), layouts[corpus], parsed)) * len(list(run))
        else:
            own = [Utterance(ids[item], item) if isinstance(item, str) else item for item in run]
            with _reporting(Path(own[0].path)), reading_as("files") as reading:
                utterances += _annotated(own, parsed, _speaker_table(parsed), reading, False)
    return Corpus(utterances)


def as_corpus(corpus: CorpusLike) -> Corpus:
    """A corpus from any of the forms that the public functions take."""
    if isinstance(corpus, str | os.PathLike) or is_frame(corpus):
        corpus = load_corpus(cast(StrPath | Frame, corpus))
    corpus = corpus if isinstance(corpus, Corpus) else Corpus(cast(Iterable[Utterance], corpus))
    corpus.require_settled()
    return corpus


def _parse(options: Mapping[str, Any]) -> CorpusOptions:
    """Check the options. From Python, a mapping may stand for a flag's KEY=VALUE settings."""
    spelt = {
        name: [f"{key}={value}" for key, value in options[name].items()]
        for name in ("merge", "transcripts")
        if isinstance(options.get(name), Mapping)
    }
    return CorpusOptions.parse({**options, **spelt})


@contextmanager
def _reporting(source: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = str(error.filename or source)[:300]
        raise CorpusError(f"Cannot read {name}: {error.strerror}.") from error


def _layout_of(source: Path) -> ModuleType:
    with _reporting(source):
        source.stat()
        layout = find_format(source)
    if layout is None:
        raise CorpusError(
            f"{source} is not a corpus. Give a manifest (.csv, .tsv, .xlsx, .jsonl, .parquet), "
            "a toolkit's data folder, a folder with a subfolder for each dialect, or one with "
            "a file of tokens for each, such as EGY.phones."
        )
    return layout


@_without_garbage_collection()
def _read(source: Path | Frame, layout: ModuleType, options: CorpusOptions) -> Corpus:
    path = source if isinstance(source, Path) else Path("The table")
    with _reporting(path), reading_as(layout.NAME) as reading:
        if (folder := options.audio_folder) and not folder.exists():  # then beside the manifest
            beside = (path if path.is_dir() else path.parent) / folder
            options = replace(options, audio_folder=beside if beside.exists() else folder)
        table = _speaker_table(options)
        utterances: list[Utterance] = layout.read(
            source, table.corpus_options if table else options
        )
        corpus = utterances and _annotated(utterances, options, table, reading, layout is folders)
    if not corpus:
        raise CorpusError(f"{path} holds no recordings.")
    # Its folder tells one test.csv from another. The whole path might name the user.
    name = "/".join(Path(os.path.abspath(path)).parts[1:][-2:]) if path is source else ""
    corpus.name, corpus.reading = name, reading
    return corpus


def _speaker_table(options: CorpusOptions) -> SpeakerTable | None:
    return SpeakerTable.read(options.speakers.expanduser(), options) if options.speakers else None


def _annotated(
    utterances: list[Utterance],
    options: CorpusOptions,
    table: SpeakerTable | None,
    reading: Reading,
    cut: bool,
) -> Corpus:
    """Apply the options that every layout takes. With `cut`, TextGrids choose the spans."""
    by_folders = reading.roles.get("dialect", "folders").startswith("folders")
    if options.audio_folder:
        utterances = in_folder(utterances, options.audio_folder.expanduser())
    elif not cut:
        utterances = with_extensions(utterances)
    if options.pattern:
        utterances = apply_pattern(utterances, options.pattern)
    if table:
        utterances = table.join(utterances, overrule=by_folders and "dialect" in reading.roles)
    if cut or options.tier:
        utterances = cut_by_tier(utterances, options)
    in_paths = reading.roles.get("speaker", "").startswith(("folders", "the pattern"))
    utterances = settle_ids(utterances, options.speaker_ids, in_paths)
    note_inputs(locate(path).file for path in map(attrgetter("path"), utterances) if path)
    return choose_labels(attach(utterances, options), options)
