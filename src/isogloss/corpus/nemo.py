"""NeMo manifests."""

from pathlib import Path

from isogloss.core.errors import CorpusError
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus.cells import required_seconds
from isogloss.corpus.columns import role_of
from isogloss.corpus.paths import recipe_folder
from isogloss.corpus.records import as_rows, as_text, mentions, read_records
from isogloss.corpus.table import COLUMN_OPTIONS, read_table

NAME = "a NeMo manifest"
OPTIONS = COLUMN_OPTIONS
_PATH_KEYS = ("audio_filepath", "audio_filename")


def recognises(path: Path) -> bool:
    return mentions(path, *_PATH_KEYS)


def read(path: Path, options: CorpusOptions) -> list[Utterance]:
    records = []
    for number, record in enumerate(read_records(path, options.encoding), 1):
        row = {k: v for k, v in record.items() if k not in (*_PATH_KEYS, "offset", "duration")}
        if record:
            try:
                start, duration = (
                    required_seconds(str(record.get(key) or 0)) for key in ("offset", "duration")
                )
            except ValueError:
                raise CorpusError(
                    f"{path}, row {number}: offset and duration must be seconds."
                ) from None
            row["path"] = record.get(_PATH_KEYS[0]) or record.get(_PATH_KEYS[1])
            row["start"], row["end"] = start, round(start + duration, 6) if duration else None
        records.append(row)
    rows = as_rows(records)
    # Recognition manifests have no label, only a language.
    if not options.dialect_column and "dialect" not in map(role_of, rows[0]):
        rows[0] = ["dialect" if key == "lang" else key for key in rows[0]]
    folder = recipe_folder([as_text(record["path"]) for record in records if record], path.parent)
    return read_table(path, rows, options, audio_folder=folder, has_header=False)
