"""A folder for each dialect, with a folder for each speaker inside it or without."""

import logging
import os
from collections import deque
from contextlib import suppress
from pathlib import Path

from isogloss.core.errors import CorpusError, listing
from isogloss.core.labels import label_key
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import STREAM_NAME, Utterance
from isogloss.corpus import delimited, excel, json_lines
from isogloss.corpus.ids import file_ids
from isogloss.runtime.outputs import tracking_files

log = logging.getLogger("isogloss")

OPTIONS = ()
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
    found, repeated = audio_files(path)
    if repeated:
        log.warning(f"These links lead to folders that are read already:{listing(repeated, 5)}")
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
    """Manifests whose labels differ from the subfolders' names, as when one is just `audio`."""
    names = {label_key(name) for name in subfolders if name}
    found = []
    for path in sorted(folder.iterdir()) if names else []:
        for layout in (
            layout for layout in (delimited, excel, json_lines) if layout.recognises(path)
        ):
            # It may be a table of something else, and a look at it does not make it an input.
            with suppress(CorpusError), tracking_files():
                labels = {label_key(u.dialect) for u in layout.read(path, options) if u.dialect}
                found += [str(path)] if labels and labels.isdisjoint(names) else []
    return found


def audio_files(root: Path) -> tuple[list[Path], list[str]]:
    """The files in name order, and the links that were not followed.

    Each folder is read once, under its own name if it has one here, and else under its first link.
    """
    files, repeated, waiting = [], [], deque([root])
    seen = {_identity(above) for above in root.resolve().parents}
    while waiting:
        folder = waiting.popleft()
        if (identity := _identity(folder)) in seen:
            repeated.append(str(folder))
            continue
        seen.add(identity)
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name.lower() in _CLUTTER:
                continue
            path = folder / entry.name
            if entry.is_dir(follow_symlinks=False):
                waiting.appendleft(path)
            elif entry.is_symlink() and os.path.isdir(path):
                waiting.append(path)
            elif not _is_companion(path.suffix.lower()):
                files.append(path)
    return sorted(files, key=lambda path: path.parts), repeated


def _is_companion(suffix: str) -> bool:
    return suffix in _COMPANIONS or bool(STREAM_NAME.fullmatch(suffix[1:]))


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino
