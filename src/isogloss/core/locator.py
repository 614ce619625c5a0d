"""Paths of recordings that lie inside another file."""

import os
import re
from contextvars import ContextVar
from typing import NamedTuple

# Where relative paths start. On a worker, that is the folder of the process that sent the work.
working_folder = ContextVar("working_folder", default="")

_IN_ARCHIVE = re.compile(r"(.+):(\d{1,18})", re.DOTALL)
_IN_PARQUET = re.compile(r"(.+?\.parquet)#(.+)\[(\d{1,18})\]", re.DOTALL | re.IGNORECASE)


class Locator(NamedTuple):
    file: str
    offset: int | None = None  # bytes into a Kaldi archive
    column: str | None = None  # of a Parquet file
    row: int = 0


def parquet_path(file: str, column: str, row: int) -> str:
    """Padded, so that sorted paths read the file from front to back."""
    return f"{file}#{column}[{row:07}]"


def locate(path: str) -> Locator:
    """A file that really has such a name comes first."""
    path = os.path.join(working_folder.get(), path)
    if not os.path.exists(path):
        if match := _IN_PARQUET.fullmatch(path):
            return Locator(match[1], column=match[2], row=int(match[3]))
        if match := _IN_ARCHIVE.fullmatch(path):
            return Locator(match[1], offset=int(match[2]))
    return Locator(path)
