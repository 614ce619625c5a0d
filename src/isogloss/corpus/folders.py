"""A folder for each dialect, with a folder for each speaker inside it or without."""

import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from isogloss.core.errors import CorpusError, listing
from isogloss.core.labels import label_key
from isogloss.core.options import CorpusOptions
from isogloss.core.stream import STREAM_NAME
from isogloss.core.utterance import Utterance
from isogloss.corpus import delimited, excel, json_lines
from isogloss.corpus.ids import file_ids

log = logging.getLogger("isogloss")

# Audio goes by any name or none, so it is the usual companions of audio that are listed.
_COMPANIONS = frozenset(
    ".bak .cha .csv .ctm .db .doc .docx .eaf .gif .gz .htm .html .ini .isogloss .jpeg .jpg .json "
    ".jsonl .lab .log .md .mlf .npy .npz .pdf .phn .png .py .rtf .rttm .sh .srt .stm .svg .tar "
    ".textgrid .toml .trs .tsv .txt .vtt .wrd .xls .xlsx .xml .yaml .yml .zip".split()
)
_CLUTTER = frozenset({"readme", "license", "licence", "__macosx", "icon\r"})


def recognises(path: Path) -> bool:
    return path.is_dir()


def read(path: Path, options: CorpusOptions) -> list[Utterance]:
    found = list(audio_files(path))
    utterances = []
    for file, name in zip(found, file_ids([str(f.relative_to(path)) for f in found]), strict=True):
        dialect, speaker = (*file.relative_to(path).parts[:-1], None, None)[:2]
        utterances.append(Utterance(name, str(file), dialect and dialect.strip(), speaker))
    if manifests := _contradicting_manifests(path, {u.dialect for u in utterances}, options):
        log.warning(
            f"The subfolders of {path} are not its dialects. For labels, name a manifest:"
            + listing(manifests)
        )
        return [u._replace(dialect=None, speaker=None) for u in utterances]
    return utterances


def _contradicting_manifests(
    folder: Path, subfolders: set[str | None], options: CorpusOptions
) -> list[str]:
    """Those that label the recordings otherwise, as when a subfolder is just called `audio`."""
    names = {label_key(name) for name in subfolders if name}
    found = []
    for path in sorted(folder.iterdir()) if names else []:
        for layout in (
            layout for layout in (delimited, excel, json_lines) if layout.recognises(path)
        ):
            with suppress(CorpusError):  # a table of something else
                labels = {label_key(u.dialect) for u in layout.read(path, options) if u.dialect}
                found += [str(path)] if labels and labels.isdisjoint(names) else []
    return found


def audio_files(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """In name order. Links are followed, except in a circle."""
    real = folder.resolve()
    if real in above:
        return
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.name.startswith(".") or entry.name.lower() in _CLUTTER:
            continue
        path = folder / entry.name
        if entry.is_dir():
            yield from audio_files(path, above | {real})
        elif path.suffix.lower() not in _COMPANIONS and not STREAM_NAME.fullmatch(
            path.suffix[1:].lower()
        ):
            yield path
