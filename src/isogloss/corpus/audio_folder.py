"""Hugging Face audio folders: a metadata file beside the audio, or split folders, or both."""

from pathlib import Path

from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus import delimited, folders, parquet
from isogloss.corpus.class_labels import card_names, name_classes
from isogloss.corpus.flags import refuse_unused
from isogloss.corpus.records import as_rows, is_json, read_records
from isogloss.corpus.splits import SPLIT_NAMES, choose_split
from isogloss.corpus.table import COLUMN_OPTIONS, read_table

NAME = "a Hugging Face audio folder"
OPTIONS = (*COLUMN_OPTIONS, "split")
_METADATA = ("metadata.csv", "metadata.jsonl", "metadata.parquet")


def recognises(path: Path) -> bool:
    if not path.is_dir():
        return path.name in _METADATA
    return bool(_metadata(path)) or any(
        not parquet.recognises(s) or _metadata(s) for s in _splits(path)
    )


def _metadata(folder: Path) -> Path | None:
    return next((folder / name for name in _METADATA if (folder / name).is_file()), None)


def _splits(folder: Path) -> list[Path]:
    inside = sorted([*folder.glob("*/"), *folder.glob("data/*/")])
    return [path for path in inside if path.name.lower() in SPLIT_NAMES]


def read(path: Path, options: CorpusOptions) -> list[Utterance]:
    if metadata := _metadata(path) if path.is_dir() else path:
        found = _read_metadata(metadata, options)
        if options.split:
            inside = tuple(
                f"{split}/"
                for split in choose_split(metadata.parent, _splits(metadata.parent), options.split)
            )
            found = [u for u in found if f"{Path(u.path)}".startswith(inside)]
        return found
    utterances = []
    for split in choose_split(path, _splits(path), options.split):
        metadata = _metadata(split)
        if metadata:
            utterances += _read_metadata(metadata, options)
        else:
            refuse_unused(options, ("split",), split)
            utterances += folders.read(split, options)
    return utterances


def _read_metadata(path: Path, options: CorpusOptions) -> list[Utterance]:
    if path.suffix == ".parquet":
        return read_table(path, parquet.read_rows(path), options, has_header=False)
    if is_json(path):
        rows, decimal_comma = as_rows(read_records(path, options.encoding)), False
    else:
        rows, decimal_comma = delimited.read_rows(path, options)
    rows = name_classes(rows, card_names(path.parent))
    return read_table(path, rows, options, decimal_comma, has_header=not is_json(path))
