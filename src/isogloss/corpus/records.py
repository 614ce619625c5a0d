"""Manifests that are lists of records: JSON lines, and what else can be seen as such."""

import gzip
import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

from isogloss.core.errors import CorpusError
from isogloss.corpus.columns import role_of
from isogloss.corpus.text import read_text

Record = Mapping[str, Any]
_SUFFIXES = (".json", ".jsonl", ".json.gz", ".jsonl.gz", ".ndjson")
_PEEK_BYTES = 1 << 16


def is_json(path: Path) -> bool:
    return path.name.lower().endswith(_SUFFIXES) and path.is_file()


def mentions(path: Path, *keys: str) -> bool:
    """Whether the start of a JSON file has one of these keys, which tells layouts apart."""
    if is_json(path):
        with (
            suppress(EOFError, zlib.error, gzip.BadGzipFile),
            (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file,
        ):
            head = file.read(_PEEK_BYTES).replace(b"\0", b"")
            return any(f'"{key}"'.encode() in head for key in keys)
    return False


def read_records(path: Path, encoding: str | None) -> list[Record]:
    """An object a line, with a blank line as an empty one, or a single list of objects."""
    text = read_text(path, encoding)
    whole = text.lstrip().startswith("[")
    records: list[Any] = []
    for number, line in enumerate([text] if whole else text.split("\n"), 1):
        try:
            records.append(json.loads(line) if line.strip() else {})
        except (ValueError, RecursionError) as error:
            where = getattr(error, "lineno", 1) if whole else number
            raise CorpusError(
                f"{path}, line {where}: not JSON ({getattr(error, 'msg', error)})."
            ) from None
    records = records[0] if whole else records
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise CorpusError(f"{path}, row {number}: not a JSON object.")
    return records


def as_text(value: Any) -> str:
    """A value as a spreadsheet would show it."""
    if type(value) is str:
        return value
    value = value.tolist() if hasattr(value, "tolist") else value  # NumPy's
    if isinstance(value, list | tuple):  # of tokens
        return " ".join(map(as_text, value))
    if _is_missing(value):
        return ""
    value = value.total_seconds() if isinstance(value, timedelta) else value
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _is_missing(value: Any) -> bool:
    """None, NaN, or pandas's NA and NaT, none of which is plainly equal to itself."""
    return value is None or (value == value) is not True


def as_cell(heading: str, value: Any) -> str:
    """As `as_text`, but a time that is NaN stays so: an empty cell would mean the whole file."""
    lost_time = isinstance(value, float) and value != value and role_of(heading) in ("start", "end")
    return "NaN" if lost_time else as_text(value)


def as_rows(records: Sequence[Record]) -> list[list[str]]:
    """A header of every key, then a row for each record."""
    header = list(dict.fromkeys(key for record in records for key in record))
    return [header, *([as_cell(key, record.get(key)) for key in header] for record in records)]
