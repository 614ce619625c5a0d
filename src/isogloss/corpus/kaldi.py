"""Kaldi data folders."""

import re
from collections.abc import Callable
from pathlib import Path

from isogloss.core.errors import CorpusError
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus import cells
from isogloss.corpus.commands import file_of_command
from isogloss.corpus.paths import recipe_folder, resolve_paths
from isogloss.corpus.text import read_text

OPTIONS = ("dialect_column",)
_LABEL_FILES = [f"{by}2{what}" for what in ("dialect", "accent", "lang") for by in ("utt", "spk")]
Segment = tuple[str, float, float | None, int | None]  # recording, start, end, channel


def recognises(path: Path) -> bool:
    return path.name == "wav.scp" or (path / "wav.scp").is_file()


def read(path: Path, options: CorpusOptions) -> list[Utterance]:
    folder = path if path.is_dir() else path.parent

    def optional[T](name: str, parse: Callable[[str], T]) -> dict[str, T]:
        return read_map(folder / name, parse, options) if (folder / name).exists() else {}

    sources = read_map(folder / "wav.scp", _source, options)
    names = [name for name, _ in sources.values()]
    files = dict(zip(sources, resolve_paths(names, recipe_folder(names, folder)), strict=True))
    segments = optional("segments", _segment) or {name: (name, 0.0, None, None) for name in sources}
    speakers, genders = optional("utt2spk", str), optional("spk2gender", cells.gender)
    present = (name for name in _LABEL_FILES if (folder / name).exists())
    label_file = options.dialect_column or next(present, "")
    labels = read_map(folder / label_file, str, options) if label_file else {}
    # Kaldi's way of saying that speakers are unknown.
    nameless = all(name == speaker for name, speaker in speakers.items())

    utterances = []
    for name, (recording, start, end, channel) in segments.items():
        if recording not in sources:
            raise CorpusError(
                f"{folder / 'segments'}: {name} is in {recording}, which wav.scp lacks."
            )
        speaker, side = speakers.get(name, name), sources[recording][1]
        dialect = labels.get(speaker if label_file.startswith("spk") else name)
        known = None if nameless else speakers.get(name)
        channel = channel if side is None else side
        file, gender = files[recording], genders.get(speaker)
        utterances.append(Utterance(name, file, dialect, known, gender, start, end, channel))
    return utterances


def read_map[T](path: Path, parse: Callable[[str], T], options: CorpusOptions) -> dict[str, T]:
    values: dict[str, T] = {}
    for number, line in enumerate(read_text(path, options.encoding).split("\n"), 1):
        if fields := line.strip().split(None, 1):
            try:
                if len(fields) == 1:
                    raise ValueError("an id needs a value after it")
                value = parse(fields[1])
                if values.setdefault(fields[0], value) != value:
                    raise ValueError(f"{fields[0]} stands twice, with different values")
            except ValueError as error:
                raise CorpusError(f"{path}, line {number}: {error}.") from None
    return values


def _source(value: str) -> tuple[str, int | None]:
    return file_of_command(value) if value.endswith("|") else (value, None)


def _segment(value: str) -> Segment:
    recording, *rest = value.split()
    if len(rest) not in (2, 3):
        raise ValueError("expected: utterance recording start end [channel]")
    try:
        channel = cells.channel(rest[2]) if rest[2:] else None
    except ValueError as error:
        raise ValueError(f"{rest[2]!r} {error}") from None
    start = cells.required_seconds(rest[0])
    end = None if re.fullmatch(r"-1(\.0*)?", rest[1]) else cells.required_seconds(rest[1])
    cells.check_span(start, end)
    return recording, start, end, channel
