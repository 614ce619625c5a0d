"""Answers as new tiers in copies of the user's own TextGrids and ELAN files."""

import math
import os
from collections.abc import Container, Mapping, Sequence
from pathlib import Path

from isogloss.core.result import Result
from isogloss.core.utterance import Interval
from isogloss.corpus.elan import media_offset, open_elan
from isogloss.corpus.textgrid import annotations_of, read_tiers
from isogloss.reports.export import RecordingFiles, answer_tiers, write_textgrid
from isogloss.runtime.outputs import Kind

_ANNOTATED = Kind("an annotated copy")
_TYPE = "isogloss"  # ELAN's linguistic type of the new tiers


class AnnotatedCopies:
    """An output with a copy of each recording's annotation, or else a new TextGrid."""

    def __init__(
        self, folder: Path, recordings: Sequence[str], encoding: str | None, overwrite: bool
    ) -> None:
        """The originals are read at once, so that a fault in one shows before the long work."""
        self._folder, self._encoding, self._originals = folder, encoding, annotations_of(recordings)
        for original in self._originals.values():
            read_tiers(original, encoding)
        suffixes = {
            name: ".eaf" for name, x in self._originals.items() if x.suffix.lower() == ".eaf"
        }
        self.files = RecordingFiles(_ANNOTATED, folder, recordings, (), overwrite, suffixes)

    def write(self, paths: Mapping[str, Path], results: Sequence[Result]) -> None:
        for recording, tiers in answer_tiers(results).items():
            original, path = self._originals.get(recording), paths[recording]
            if original and path.suffix == ".eaf":
                self._write_elan(original, path, tiers)
                continue
            merged: dict[str, list[Interval]] = {}
            own = read_tiers(original, self._encoding, points=True) if original else []
            for name, intervals in (*own, *tiers.items()):
                merged[_unused(name, merged)] = intervals
            write_textgrid(path, merged)

    def _write_elan(self, original: Path, path: Path, tiers: Mapping[str, list[Interval]]) -> None:
        eaf = open_elan(original)
        offset = media_offset(eaf)
        eaf.add_linguistic_type(_TYPE, timealignable=True)
        for name, intervals in tiers.items():
            eaf.add_tier(name := _unused(name, eaf.tiers), _TYPE)
            for start, end, text in intervals:
                first, last = (max(0, math.floor((x - offset) * 1000 + 0.5)) for x in (start, end))
                if first < last:
                    eaf.add_annotation(name, first, last, text)
        # ELAN must still find the recording from the copy's folder.
        for media in eaf.media_descriptors:
            if relative := media.get("RELATIVE_MEDIA_URL"):
                moved = os.path.relpath(original.parent / relative, self._folder)
                media["RELATIVE_MEDIA_URL"] = Path(moved).as_posix()
        eaf.to_file(str(path))


def _unused(name: str, taken: Container[str]) -> str:
    numbered = (f"{name} {number}" for number in range(2, 1 << 30))
    return name if name not in taken else next(x for x in numbered if x not in taken)
