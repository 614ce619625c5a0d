"""Parquet files, as Hugging Face datasets are published: the audio is inside, or named."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from isogloss.core.errors import CorpusError
from isogloss.core.extras import require_extra
from isogloss.core.locator import parquet_path
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus.class_labels import UNREADABLE, card_names, name_classes
from isogloss.corpus.columns import role_of
from isogloss.corpus.records import as_cell
from isogloss.corpus.splits import SPLIT_NAMES, files_of_split
from isogloss.corpus.table import COLUMN_OPTIONS, read_table
from isogloss.runtime.outputs import note_inputs

NAME = "Parquet"
OPTIONS = (*COLUMN_OPTIONS, "split")
_DEEPEST = 4


def recognises(path: Path) -> bool:
    return bool(_shards(path)) if path.is_dir() else path.suffix.lower() == ".parquet"


def _shards(folder: Path) -> list[Path]:
    """Those near the top, and deeper ones if their path names a split, as the hub's do."""
    found = (path for depth in range(_DEEPEST) for path in folder.glob("*/" * depth + "*.parquet"))

    def is_shard(inside: Path) -> bool:
        in_split = SPLIT_NAMES.intersection(re.split(r"[\W_]+", str(inside).lower()))
        hidden = any(part.startswith(".") for part in inside.parts)
        return not hidden and bool(in_split or len(inside.parts) <= 2)

    return sorted(path for path in found if is_shard(path.relative_to(folder)))


def read(path: Path, options: CorpusOptions) -> list[Utterance]:
    files = files_of_split(path, _shards, options.split)
    return [
        u for file in files for u in read_table(file, read_rows(file), options, has_header=False)
    ]


def read_rows(path: Path) -> list[list[str]]:
    """A header and the rows, as text. The audio itself is not read."""
    require_extra("parquet", f"Reading {path}", "pyarrow")
    import pyarrow
    from pyarrow import parquet

    note_inputs([path])
    try:
        with path.open("rb") as file:
            reader = parquet.ParquetFile(file)
            schema = reader.schema_arrow
            plain = [f.name for f in schema if _is_text(f.type)]
            columns = reader.read(plain).to_pydict()
            for field in schema:
                if pyarrow.types.is_struct(field.type) and {"bytes", "path"} <= set(
                    field.type.names
                ):
                    columns = _with_audio(columns, reader, path, field.name)
                    break
    except pyarrow.ArrowException as error:
        raise CorpusError(f"{path} is not a readable Parquet file: {error}") from error
    rows = [
        list(columns),
        *(
            list(map(as_cell, columns, row, strict=True))
            for row in zip(*columns.values(), strict=True)
        ),
    ]
    return name_classes(rows, card_names(path.parent) | _schema_names(schema))


def _is_text(kind: Any) -> bool:
    """Whether a column holds single values, or lists of words such as phones."""
    if kind.num_fields:
        return "list" in str(kind) and str(kind.field(0).type).endswith(("string", "string_view"))
    return "binary" not in str(kind)


def _with_audio(columns: dict[str, Any], reader: Any, path: Path, audio: str) -> dict[str, Any]:
    """The columns with each row's path: its own cell if the audio is there, or else its name."""
    names = [
        (cell or {}).get("path") for cell in reader.read([f"{audio}.path"]).column(0).to_pylist()
    ]
    leaf = [reader.schema.column(i).path for i in range(len(reader.schema))].index(f"{audio}.bytes")
    inside: list[bool] = []
    for group in range(reader.num_row_groups):
        layout = reader.metadata.row_group(group)
        stats = layout.column(leaf).statistics
        if stats is not None and stats.has_null_count and stats.null_count in (0, layout.num_rows):
            inside += [stats.null_count == 0] * layout.num_rows
        else:
            cells = reader.read_row_group(group, [f"{audio}.bytes"]).flatten().column(0)
            inside += cells.is_valid().to_pylist()
    paths = [
        parquet_path(path.name, audio, i) if inside[i] else name for i, name in enumerate(names)
    ]
    kept = {name: values for name, values in columns.items() if role_of(name) != "path"}
    if "id" not in map(role_of, kept):
        kept["id"] = [
            Path(name).stem if name else f"{path.stem}-{i}" for i, name in enumerate(names)
        ]
    return kept | {"path": paths}


def _schema_names(schema: Any) -> dict[str, list[str]]:
    with suppress(*UNREADABLE):
        features = json.loads(schema.metadata[b"huggingface"])["info"]["features"]
        return {column: kind["names"] for column, kind in features.items() if "names" in kind}
    return {}
