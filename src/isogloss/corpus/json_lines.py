"""JSON lines, or a JSON list, with the same fields as a CSV manifest."""

from pathlib import Path

from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus.records import as_rows, is_json, read_records
from isogloss.corpus.table import COLUMN_OPTIONS, read_table

NAME = "JSON lines"
OPTIONS = COLUMN_OPTIONS


def recognises(path: Path) -> bool:
    return is_json(path)


def read(path: Path, options: CorpusOptions) -> list[Utterance]:
    return read_table(
        path, as_rows(read_records(path, options.encoding)), options, has_header=False
    )
