"""A place in a recording, and a clip of it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isogloss.audio.decode import AudioFile
from isogloss.core.arrays import Array
from isogloss.core.utterance import Utterance

CLIP_RATE = 16_000
_AROUND, _SHORTEST, _LONGEST, _FADE = 0.12, 0.6, 3.0, 0.02  # seconds


class Place(NamedTuple):
    start: float | None  # seconds into the file
    end: float | None
    context: tuple[str, str, str] | None = None  # text: before, within and after


@dataclass(frozen=True)
class Example:
    """A place where a finding occurs, to read or to play."""

    id: str
    speaker: str | None
    dialect: str | None
    start: float | None  # seconds into the file
    end: float | None
    context: tuple[str, str, str] | None  # before, the stretch itself, and after, with any spaces
    samples: Array | None  # at CLIP_RATE, with a little on each side
    columns: tuple[tuple[str, str], ...] = ()  # its recording's, in the corpus


def examples(utterance: Utterance, places: Iterable[Place], clips: bool) -> list[Example]:
    """An example of each place in an utterance, with its audio if `clips`."""
    places = list(places)
    sounds: dict[Place, Array | None] = {}
    if timed := {x: (x.start, x.end) for x in places if clips and utterance.path and x.end}:
        with AudioFile(utterance.path) as file:
            for place in sorted(timed, key=timed.__getitem__):
                sounds[place] = _clip(file, utterance, place.start or 0, place.end or 0)
    who = utterance.id, utterance.speaker, utterance.dialect
    return [Example(*who, *place, sounds.get(place), utterance.columns) for place in places]


def _clip(file: AudioFile, utterance: Utterance, start: float, end: float) -> Array | None:
    around = max(_AROUND, (_SHORTEST - (end - start)) / 2)
    # Never beyond the utterance, where someone else may be speaking.
    first = max(utterance.start, start - around)
    last = min(utterance.end or np.inf, end + around, first + _LONGEST)
    blocks = file.read(CLIP_RATE, first, last, utterance.channel)
    samples = np.concatenate([np.empty(0, np.float32), *blocks])
    if not samples.any():
        return None
    edge = np.minimum(np.arange(len(samples)), np.arange(len(samples))[::-1])
    faded = (samples - samples.mean()) * np.minimum(1, edge / (_FADE * CLIP_RATE))
    return np.asarray(faded * (0.7 / (np.abs(faded).max() + 1e-12)), np.float32)
