"""Which files in a folder are recordings, and which file a manifest's name stands for."""

import logging
import os
from collections import defaultdict, deque
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from isogloss.core.errors import CorpusError
from isogloss.core.locator import locate
from isogloss.core.utterance import STREAM_NAME, Utterance

log = logging.getLogger("isogloss")

# A playlist is taken for a recording, so that its user is told why it is not followed.
_AUDIO = frozenset(
    ".3gp .aac .aif .aiff .amr .au .caf .flac .m3u8 .m4a .mka .mkv .mov .mp3 .mp4 .oga .ogg .opus "
    ".sph .wav .webm .wma .wv .wv1 .wv2".split()
)
_COMPANIONS = frozenset(
    ".bak .cha .csv .ctm .db .doc .docx .eaf .gif .gz .htm .html .ini .isogloss .jpeg .jpg .json "
    ".jsonl .lab .log .md .mlf .npy .npz .parquet .pdf .pfsx .phn .png .py .rtf .rttm .sh .srt "
    ".stm .svg .tar .textgrid .toml .trs .tsv .txt .vtt .wrd .xls .xlsx .xml .yaml .yml "
    ".zip".split()
)
_CLUTTER = frozenset({"readme", "license", "licence", "__macosx", "icon\r"})
_TEXT_BYTES = 4096  # past the text header of a SPHERE file
_CONTROL_CODES = bytes(set(range(32)) - set(b"\t\n\r\f"))
_SAMPLE = 20


def audio_files(root: Path) -> tuple[list[Path], list[str]]:
    """The recordings in name order, and the links that were not followed.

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
        names = []
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            if entry.name.startswith(".") or entry.name.lower() in _CLUTTER:
                continue
            if entry.is_dir(follow_symlinks=False):
                waiting.appendleft(folder / entry.name)
            elif entry.is_symlink() and os.path.isdir(entry):
                waiting.append(folder / entry.name)
            else:
                names.append(entry.name)
        files += [folder / name for name in _recordings(folder, names)]
    return sorted(files, key=lambda path: path.parts), repeated


def _recordings(folder: Path, names: list[str]) -> list[str]:
    """Audio goes by any name or none, so a file counts unless it shows itself to be a companion."""
    split = {name: os.path.splitext(name) for name in names}
    sure = {name for name, (_, suffix) in split.items() if suffix.lower() in _AUDIO}
    stems = {split[name][0] for name in sure}

    def counts(name: str, stem: str, suffix: str) -> bool:
        if stem in sure:  # SA1.WAV.wav is a conversion of SA1.WAV, and x.wav.f0 is about x.wav
            return False
        if name in sure:
            return True
        known = suffix in _COMPANIONS or STREAM_NAME.fullmatch(suffix[1:])
        return not (known or stem in stems or _is_text(folder / name))

    return [name for name, (stem, suffix) in split.items() if counts(name, stem, suffix.lower())]


def _is_text(path: Path) -> bool:
    try:
        if not path.is_file():  # a pipe would never answer
            return False
        with path.open("rb") as file:
            head = file.read(_TEXT_BYTES)
    except OSError:
        return False  # reading it as audio will say why
    # An empty file without an extension may be a recording that failed, which must be reported.
    return bool(head or path.suffix) and len(head.translate(None, _CONTROL_CODES)) == len(head)


def _identity(folder: Path) -> tuple[int, int]:
    status = folder.stat()
    return status.st_dev, status.st_ino


def with_extensions(utterances: list[Utterance]) -> list[Utterance]:
    """Complete the names that lack their extension, if a sample shows that some do."""

    @cache
    def by_stem(folder: str) -> dict[str, list[str]]:
        found = defaultdict(list)
        if os.path.isdir(folder or "."):
            names = [entry.name for entry in os.scandir(folder or ".") if entry.is_file()]
            for name in _recordings(Path(folder), names):
                found[os.path.splitext(name)[0]].append(os.path.join(folder, name))
        return found

    def candidates(path: str) -> list[str]:
        folder, name = os.path.split(path)
        named = not path or os.path.splitext(name)[1].lower() in _AUDIO or os.path.isfile(path)
        return [] if named else by_stem(folder).get(name, [])

    if not any(candidates(u.path) for u in utterances[:: len(utterances) // (50 * _SAMPLE) + 1]):
        return utterances
    return [u._replace(path=_only(u.path, candidates(u.path))) for u in utterances]


def in_folder(utterances: list[Utterance], folder: Path) -> list[Utterance]:
    """Look for each file anywhere under `folder`: by as much of the end of its path as fits."""
    if not folder.is_dir():
        raise CorpusError(f"The audio folder {folder} does not exist.")
    index = defaultdict(list)
    for file in audio_files(folder)[0]:
        for name in {file.name, file.stem}:
            index[name].append(file)

    @cache
    def find(path: str) -> str:
        if not path or locate(path).file != path:  # inside an archive, or a Parquet file
            return path
        *folders, name = Path(path).parts
        # A corpus is often converted to another format after its manifest was written.
        found = index.get(name) or index.get(os.path.splitext(name)[0], [])
        for depth, part in enumerate(reversed(folders), 2):
            narrower = [x for x in found if x.parts[-depth:][0] == part]
            if len(found) <= 1 or not narrower:
                break
            found = narrower
        return _only(str(folder / name), map(str, found))

    return [u._replace(path=find(u.path)) for u in utterances]


def _only(path: str, candidates: Iterable[str]) -> str:
    first, *others = sorted(candidates) or [path]
    if others:
        raise CorpusError(
            f"{os.path.basename(path)!r} could be {first} or {others[0]}. Write it with its folder "
            "and its extension."
        )
    return first
