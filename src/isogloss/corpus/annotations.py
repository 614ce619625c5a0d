"""Timed words and phones in files beside recordings: TextGrid, ELAN, CTM and WhisperX JSON."""

import json
import os
import re
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Literal

from isogloss.core.errors import CorpusError, unknown
from isogloss.core.locator import locate
from isogloss.core.utterance import Interval, Stream, Utterance
from isogloss.corpus import cells
from isogloss.corpus.text import read_text
from isogloss.corpus.textgrid import kind_of_tier, read_tiers, spoken
from isogloss.corpus.transcripts import read_transcripts
from isogloss.runtime.outputs import note_inputs

Kind = Literal["words", "phones"]
Tiers = list[tuple[str, list[Interval]]]


def _read_whisper_json(path: Path) -> Tiers:
    """As WhisperX and Whisper write it. A JSON file of another kind has no tiers."""
    try:
        if '"segments"' not in (text := read_text(path)):
            return []
        words = [
            word for segment in json.loads(text)["segments"] for word in segment.get("words", [])
        ]
        # WhisperX leaves out the times of what it could not align, such as numbers.
        timed = (word for word in words if None not in (word.get("start"), word.get("end")))
        seconds = cells.required_seconds
        found = [
            Interval(seconds(str(x["start"])), seconds(str(x["end"])), x["word"].strip())
            for x in timed
        ]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise CorpusError(f"{path} is not a transcript as WhisperX writes it: {error!r}") from error
    return [("words", found)] if found else []


def _read_ctm(path: Path) -> Tiers:
    """A tier for each channel, if it has several."""
    return [
        (
            "words" if own.channel is None else f"words of channel {own.channel}",
            [
                Interval(*span, text)
                for span, text in zip(own.stream.times or (), own.stream.text.split(), strict=True)
            ],
        )
        for own in read_transcripts(path, "words", None)
    ]


_READERS: dict[str, Callable[[Path], Tiers]] = {
    ".textgrid": read_tiers,
    ".eaf": read_tiers,
    ".ctm": _read_ctm,
    ".json": _read_whisper_json,
}


class Annotations:
    """Finds the files that share a recording's name: beside it, or anywhere under `folder`."""

    def __init__(self, folder: Path | None, tiers: dict[Kind, str | None]) -> None:
        """`tiers` has the names that the user gave. Otherwise a tier's name must say its kind."""
        if folder and not folder.is_dir():
            raise CorpusError(f"{folder} is not a folder of annotations.")
        self._folder, self._tiers = folder, tiers
        self._index, self._read = cache(self._files_in), lru_cache(8)(self._tiers_of)

    def tokens(self, utterance: Utterance, kind: Kind) -> Stream | None:
        """The words or phones within the utterance, from a timed stream of its own or a file."""
        streams = (s for s in utterance.streams if s.times and kind_of_tier(s.name) == kind)
        if stream := next(streams, None):
            pairs = zip(stream.times or (), stream.text.split(), strict=True)
            chosen = [[Interval(*span, text) for span, text in pairs]]
        elif not (utterance.path and (chosen := self._choose(utterance, kind))):
            return None
        spans = utterance.spans()
        found = [
            x
            for x in sorted(x for intervals in chosen for x in spoken(intervals))
            # A whole phrase in one interval says nothing of where its words are.
            if len(x.text.split()) == 1 and any(a <= (x.start + x.end) / 2 < b for a, b in spans)
        ]
        text = " ".join(x.text.strip() for x in found)
        return Stream(kind, text, tuple((x.start, x.end) for x in found)) if found else None

    def _choose(self, utterance: Utterance, kind: Kind) -> list[list[Interval]]:
        tiers, wanted = self._read(utterance.path), self._tiers[kind]
        if wanted:
            chosen = [
                tier for tier in tiers if tier[0].strip().casefold() == wanted.strip().casefold()
            ]
            if tiers and not chosen:
                names = [name for name, _ in tiers]
                raise CorpusError(f"{utterance.path}: {unknown('tier', wanted, names)}")
        else:
            chosen = [tier for tier in tiers if kind_of_tier(tier[0]) == kind]
        # Where each speaker has tiers, as in "anna - words", the utterance takes its own.
        for mark in filter(None, (utterance.speaker, f"channel {utterance.channel}")):
            named = re.compile(rf"(?<![^\W_]){re.escape(mark)}(?![^\W_])", re.IGNORECASE)
            chosen = [tier for tier in chosen if named.search(tier[0])] or chosen
        # Two files may hold the same tier.
        return list(dict(reversed(chosen)).values())

    def _tiers_of(self, recording: str) -> Tiers:
        path = Path(locate(recording).file)
        files = self._index(self._folder or path.parent).get(path.stem, [])
        if len({file.parent for file in files}) > 1:  # as when each speaker has a folder
            files = [file for file in files if file.parent.name == path.parent.name]
            if len({file.parent for file in files}) != 1:
                raise CorpusError(f"Several folders under {self._folder} annotate a {path.stem}.")
        note_inputs(files)
        return [
            tier
            for suffix, read in _READERS.items()
            for file in files
            if file.suffix.lower() == suffix
            for tier in read(file)
        ]

    def _files_in(self, folder: Path) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for root, folders, names in os.walk(folder):
            for path in (Path(root, name) for name in names):
                if path.suffix.lower() in _READERS:
                    found.setdefault(path.stem, []).append(path)
            if not self._folder:
                folders.clear()
        return found
