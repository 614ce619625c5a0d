"""Tables in memory: a pandas or Polars frame, or a Hugging Face Dataset."""

import atexit
import shutil
import tempfile
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from isogloss.core.errors import CorpusError
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus import parquet
from isogloss.corpus.records import as_cell
from isogloss.corpus.table import COLUMN_OPTIONS, read_table
from isogloss.runtime.cache import cache_folder

OPTIONS = COLUMN_OPTIONS
NAME = "a table in memory"


@runtime_checkable
class Frame(Protocol):
    """What the three have in common. None of their libraries is imported here."""

    @property
    def shape(self) -> Any: ...


def is_frame(value: object) -> bool:
    return isinstance(value, Frame) and any(hasattr(value, x) for x in ("columns", "column_names"))


def read(frame: Any, options: CorpusOptions) -> list[Utterance]:
    """Relative paths start from the working folder."""
    if hasattr(frame, "features"):
        return _read_dataset(frame, options)
    if isinstance(frame, dict):
        raise CorpusError(f"Choose one split of the data set: {', '.join(map(str, frame))}.")
    if hasattr(frame, "reset_index"):
        frame = frame.reset_index() if any(frame.index.names) else frame
        columns = [(str(name), own.astype(object).tolist()) for name, own in frame.items()]
    else:
        columns = [(name, frame.get_column(name).to_list()) for name in frame.columns]
    cells = ([name, *(as_cell(name, _named(x)) for x in own)] for name, own in columns)
    return read_table(Path("the table"), list(zip(*cells, strict=True)), options, has_header=False)


def _named(cell: Any) -> Any:
    """A cell of audio, as a frame holds one that came from Parquet, by its file."""
    if not isinstance(cell, dict) or "path" not in cell:
        return cell
    if cell.get("bytes"):
        raise CorpusError("The table holds the audio itself. Give its Parquet file instead.")
    return cell["path"]


def _read_dataset(dataset: Any, options: CorpusOptions) -> list[Utterance]:
    """Through Parquet, from which any audio inside is read in place while the program runs."""
    folder = tempfile.mkdtemp(dir=cache_folder("datasets"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    dataset.to_parquet(file := Path(folder, "dataset.parquet"))
    return parquet.read(file, options)
