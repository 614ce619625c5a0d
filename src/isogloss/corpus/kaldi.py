"""Kaldi data folders."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from isogloss.core.errors import CorpusError, listing, unknown
from isogloss.core.options import CorpusOptions
from isogloss.core.utterance import Utterance
from isogloss.corpus import cells
from isogloss.corpus.commands import file_of_command
from isogloss.corpus.paths import recipe_folder, resolve_paths
from isogloss.corpus.reading import current
from isogloss.corpus.text import read_text

NAME = "a Kaldi data folder"
OPTIONS = ("dialect_column",)
_LABEL_FILES = [f"{by}2{what}" for what in ("dialect", "accent", "lang") for by in ("utt", "spk")]
_ABOUT = re.compile(r"(utt|spk)2(?!(spk|utt|dur|num_frames|num_samples)$)\w+")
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
    speakers = optional("utt2spk", str)
    # Kaldi's way of saying that speakers are unknown.
    nameless = all(name == speaker for name, speaker in speakers.items())
    keys = {name: (name, speakers.get(name, name), own[0]) for name, own in segments.items()}

    def by_utterance(file: str, values: dict[str, str]) -> dict[str, str]:
        """The file's ids may be those of utterances, speakers or recordings, whatever its name."""
        likeliest = (1, 0, 2) if file.startswith("spk") else (0, 2, 1)
        kind = max(likeliest, key=lambda i: sum(own[i] in values for own in keys.values()))
        return {name: values[own[kind]] for name, own in keys.items() if own[kind] in values}

    present = (name for name in _LABEL_FILES if (folder / name).exists())
    label_file = options.dialect_column or next(present, "")
    others = [
        x.name
        for x in sorted(folder.iterdir())
        if _ABOUT.fullmatch(x.name) and x.name != label_file
    ]
    if label_file and not (folder / label_file).is_file():
        raise CorpusError(f"{folder}: {unknown('label file', label_file, others)}")
    given = read_map(folder / label_file, str, options) if label_file else {}
    labels = by_utterance(label_file, given)
    if label_file and segments and not labels:
        raise CorpusError(
            f"{folder / label_file} names none of the utterances, speakers or recordings, such as "
            f"{next(iter(segments))}. It has:{listing(given, 3)}"
        )
    columns = {}
    for file in others:
        with suppress(CorpusError):  # nothing depends on these
            columns[file] = by_utterance(file, read_map(folder / file, str, options))
    genders = columns.pop("spk2gender", {}) | columns.pop("utt2gender", {})
    reading = current()
    reading.roles |= {
        x: file
        for x, file in (("dialect", label_file), ("speaker", "" if nameless else "utt2spk"))
        if file
    }
    reading.unused |= dict.fromkeys(columns)

    utterances = []
    for name, (recording, start, end, channel) in segments.items():
        if recording not in sources:
            raise CorpusError(
                f"{folder / 'segments'}: {name} is in {recording}, which wav.scp lacks."
            )
        known, side = None if nameless else speakers.get(name), sources[recording][1]
        who = labels.get(name), known, cells.gender(genders.get(name, ""))
        where = start, end, channel if side is None else side
        own = tuple((file, values.get(name, "")) for file, values in columns.items())
        utterances.append(Utterance(name, files[recording], *who, *where, columns=own))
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
