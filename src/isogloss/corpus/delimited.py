"""CSV and TSV manifests, as programs and spreadsheets save them."""

import csv
import io
from contextlib import suppress
from itertools import islice
from pathlib import Path

from isogloss.core.errors import CorpusError
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus.columns import HEADER_WITHIN, header_score
from isogloss.corpus.table import COLUMN_OPTIONS, read_table
from isogloss.corpus.text import MAX_MANIFEST_BYTES, read_text

NAME = "a manifest"
OPTIONS = COLUMN_OPTIONS
_DELIMITERS = ",\t;|"


def recognises(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt") and not path.is_dir()


def read(path: Path, options: CorpusOptions) -> list[Utterance]:
    rows, decimal_comma = read_rows(path, options)
    return read_table(path, rows, options, decimal_comma)


def read_rows(path: Path, options: CorpusOptions) -> tuple[list[list[str]], bool]:
    """The cells, and whether a comma in one may be a decimal mark."""
    text = read_text(path, options.encoding)
    csv.field_size_limit(MAX_MANIFEST_BYTES)  # a cell may hold the tokens of a whole interview
    delimiter = max(_DELIMITERS, key=lambda mark: _best_header(text[:100_000], mark, options))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    try:
        rows = list(reader)
    except csv.Error as error:
        raise CorpusError(f"{path}, line {reader.line_num}: {error}.") from error
    if reader.line_num != len(rows):
        _refuse_swallowed_rows(path, rows, delimiter)
    return rows, delimiter != ","


def _best_header(head: str, delimiter: str, options: CorpusOptions) -> tuple[int, int]:
    """The right delimiter is the one that shows a header, or else the most columns."""
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
    best = (0, 0)
    with suppress(csv.Error):
        for row in islice(reader, HEADER_WITHIN):
            best = max(best, (header_score(row, options), len(row)))
    return best


def _refuse_swallowed_rows(path: Path, rows: list[list[str]], delimiter: str) -> None:
    """A cell may hold line breaks, but one that holds whole rows comes from a stray quote."""
    marks = max(1, max(map(len, rows[:HEADER_WITHIN])) - 1)
    for number, row in enumerate(rows, 1):
        for cell in row:
            if any(line.count(delimiter) >= marks for line in cell.splitlines()[1:]):
                raise CorpusError(
                    f"{path}, row {number}: a quote is not closed, and swallows the rows after it."
                )
