"""What is kept of a recording's windows, voice by voice."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from isogloss.audio.windows import End
from isogloss.inference.accumulator import Accumulator
from isogloss.inference.scorer import Rows
from isogloss.inference.stretches import Stretches
from isogloss.stats.novelty import Gate
from isogloss.voices.ranking import rank_voices


class ScoredWindow(NamedTuple):
    rows: Rows
    stretches: Stretches | None
    voice: int


@dataclass
class Track:
    """One voice's running means, and if asked a row for each of its seconds."""

    accumulator: Accumulator
    stretches: list[Stretches] = field(default_factory=list)
    speaker: str | None = None


class Tracks:
    """A track for each voice in a recording."""

    def __init__(self, gate: Gate) -> None:
        self._gate = gate
        self._tracks: dict[int, Track] = {}

    @property
    def seconds(self) -> float:
        """All the voices' speech."""
        return sum(track.accumulator.seconds for track in self._tracks.values())

    def add(self, window: ScoredWindow) -> None:
        track = self._tracks.setdefault(window.voice, self._new())
        track.accumulator.add(window.rows)
        if window.stretches:
            track.stretches.append(window.stretches)

    def copy(self) -> Tracks:
        copied = Tracks(self._gate)
        copied._tracks = {number: self._joined([own]) for number, own in self._tracks.items()}
        return copied

    def by_voice(self, end: End) -> list[Track]:
        """At least one named track, the longest first. Found voices that say little have none."""
        parts = defaultdict(list)
        for number, track in self._tracks.items():
            parts[end.voice_of(number)].append(track)
        tracks = {voice: self._joined(own) for voice, own in parts.items()}
        if end.speakers:
            named = [tracks.get(voice, self._new()) for voice in range(len(end.speakers))]
            for track, name in zip(named, end.speakers, strict=True):
                track.speaker = name
            return sorted(named, key=lambda track: -track.accumulator.seconds)
        seconds = {voice: track.accumulator.seconds for voice, track in tracks.items()}
        ranked = [tracks[voice] for voice in rank_voices(seconds)] or [self._new()]
        for place, track in enumerate(ranked, 1):
            track.speaker = f"voice{place}"
        return ranked

    def _new(self) -> Track:
        return Track(Accumulator(self._gate))

    def _joined(self, tracks: list[Track]) -> Track:
        joined = self._new()
        for track in tracks:
            joined.accumulator.merge(track.accumulator)
            joined.stretches += track.stretches
        return joined
