"""A file of tokens for each dialect and stream, such as EGY.phones. There is no audio."""

import logging
from collections import Counter, defaultdict
from pathlib import Path

from isogloss.core.errors import CorpusError, listing
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Stream, Utterance
from isogloss.corpus.audio_files import audio_files
from isogloss.corpus.kaldi import read_map
from isogloss.corpus.reading import current
from isogloss.corpus.splits import SPLIT_NAMES, choose_split, files_of_split
from isogloss.corpus.transcripts import read_transcripts, split_name

log = logging.getLogger("isogloss")

NAME = "files of tokens"
OPTIONS = ("split",)
_SPEAKERS = "utt2spk"


def recognises(path: Path) -> bool:
    if not path.is_dir():
        return split_name(path)[1] is not None and path.stem.lower() not in ("words", "phones")
    # Beside audio, such files are annotations.
    return any(map(_files, _folders(path))) and not any(f.suffix for f in audio_files(path)[0])


def _files(folder: Path) -> list[Path]:
    named = ((path, *split_name(path)) for path in sorted(folder.iterdir()))
    return [path for path, label, stream in named if label and stream and path.name[0] != "."]


def _folders(path: Path) -> list[Path]:
    splits = [inside for inside in sorted(path.glob("*/")) if inside.name.lower() in SPLIT_NAMES]
    return [path] if _files(path) else splits


def read(path: Path, options: CorpusOptions) -> list[Utterance]:
    if not path.is_dir():  # with its other streams
        files_of_split(path, _files, options.split)  # raises if it is of another split
        own = [file for file in _files(path.parent) if split_name(file)[0] == split_name(path)[0]]
        others = [file for file in own if split_name(file)[1] != split_name(path)[1]]
        return _read_files([path, *others], options)
    folders = choose_split(path, _folders(path), options.split)
    return [u for folder in folders for u in _read_files(_files(folder), options)]


def _read_files(files: list[Path], options: CorpusOptions) -> list[Utterance]:
    """Streams are joined by dialect and id, since an id may stand under two dialects."""
    rows: dict[tuple[str, str, int | None, int], dict[str, Stream]] = defaultdict(dict)
    sources: dict[tuple[str, str], Path] = {}
    for file in files:
        label, name = split_name(file)
        if sources.setdefault((label, str(name)), file) != file:
            raise CorpusError(f"{sources[label, str(name)]} and {file} hold the same stream.")
        repeats: Counter[tuple[str, int | None]] = Counter()
        items = read_transcripts(file, str(name), options.encoding)
        if not items:
            raise CorpusError(f"{file} is empty.")
        for item in items:
            repeats[item.id, item.channel] += 1
            rows[label, item.id, item.channel, repeats[item.id, item.channel]][str(name)] = (
                item.stream
            )
    table = files[0].with_name(_SPEAKERS)
    speakers = read_map(table, str, options) if table.exists() else {}
    current().roles |= {"dialect": "the files' names"} | (
        {"speaker": _SPEAKERS} if speakers else {}
    )
    utterances, gaps = [], []
    for (label, name, channel, _), streams in rows.items():
        for (own, stream), file in sources.items():
            if own == label and stream not in streams:
                streams[stream] = Stream(stream, "")
                gaps.append(f"{name} in {file}")
        own_streams = tuple(streams[stream] for stream in sorted(streams))
        line = Utterance(name, "", label or None, speakers.get(name), channel=channel)
        utterances.append(line._replace(streams=own_streams))
    if gaps:
        log.warning(f"These lines are missing, and count as empty:{listing(gaps, 5)}")
    return utterances
