"""An option that cannot apply to a corpus is refused, since its user expects it to matter."""

from collections.abc import Collection
from pathlib import Path

from isogloss.core.errors import OptionError
from isogloss.core.options import CorpusOptions

_NEEDS = {
    "path_column": "a manifest with columns",
    "dialect_column": "a manifest",
    "speaker_column": "a manifest with columns",
    "start_column": "a manifest with columns",
    "end_column": "a manifest with columns",
    "token_column": "a manifest with columns",
    "split": "a corpus whose splits are files or folders of their own",
    "sheet": "a workbook",
}


def refuse_unused(options: CorpusOptions, heeded: Collection[str], source: Path | str) -> None:
    """Raise OptionError for a layout's option that is set, and is not among those `heeded`."""
    for name, need in _NEEDS.items():
        in_table = options.speakers and name in ("dialect_column", "speaker_column")
        if getattr(options, name) and name not in heeded and not in_table:
            raise OptionError(f"--{name.replace('_', '-')} is for {need}, which {source} is not.")
