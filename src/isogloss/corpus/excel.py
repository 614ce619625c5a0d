"""Excel workbooks."""

import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from isogloss.core.errors import CorpusError, unknown
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus.columns import HEADER_WITHIN, header_score, names_audio
from isogloss.corpus.records import as_text
from isogloss.corpus.table import COLUMN_OPTIONS, read_table
from isogloss.corpus.text import check_size
from isogloss.runtime.outputs import note_inputs

NAME = "a workbook"
OPTIONS = (*COLUMN_OPTIONS, "sheet")
_READABLE, _OTHERS = (".xlsx", ".xlsm"), (".xls", ".xlsb", ".ods", ".numbers")


def recognises(path: Path) -> bool:
    return path.suffix.lower() in _READABLE + _OTHERS


def read(path: Path, options: CorpusOptions) -> list[Utterance]:
    return read_table(path, read_rows(path, options), options)


def read_rows(path: Path, options: CorpusOptions) -> list[list[str]]:
    """The cells of the sheet that is a manifest, or else of the first, under its headings."""
    if path.suffix.lower() in _OTHERS:
        raise CorpusError(f"{path} cannot be read in that format. Save it as .xlsx or .csv.")
    note_inputs([path])
    sheets = _sheets(path)
    if options.sheet is not None and options.sheet not in sheets:
        raise CorpusError(f"{path}: {unknown('sheet', options.sheet, sheets)}")
    tables = [
        name
        for name, rows in sheets.items()
        if any(names_audio(row, options) for row in rows[:HEADER_WITHIN])
    ]
    if len(tables) > 1 and options.sheet is None:
        raise CorpusError(
            f"{path} has several manifests: {', '.join(tables)}. Choose with --sheet."
        )
    rows = sheets.get(options.sheet or next(iter(tables or sheets), ""), [])
    # A note may stand anywhere on a sheet, even in its last column.
    header = max(rows[:HEADER_WITHIN], key=lambda row: header_score(row, options), default=[])
    headed = [i for i, heading in enumerate(header) if heading.strip()]
    return [[row[i] if i < len(row) else "" for i in headed] for row in rows]


def _sheets(path: Path) -> dict[str, list[list[str]]]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            check_size(path, sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # about styles
            sheets = {}
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # programs state them wrongly
                sheets[sheet.title] = [[_text(cell) for cell in row] for row in sheet.iter_rows()]
            return sheets
    except CorpusError, FileNotFoundError, PermissionError:
        raise
    except Exception as error:  # openpyxl passes on whatever its zip and XML readers raise
        raise CorpusError(
            f"{path} is not a workbook, or is damaged or encrypted ({error})."
        ) from error


def _text(cell: Any) -> str:
    """What the cell shows, where that differs from what it stores."""
    value = cell.value
    if isinstance(value, int) and re.fullmatch("0+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))
    return as_text(value)
