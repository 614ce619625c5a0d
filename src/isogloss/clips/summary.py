"""The last record of a cache entry: what its windows are, and whose."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple, Self

import numpy as np

from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.windows import End
from isogloss.clips.clip import Clip, Features
from isogloss.core.arrays import Arrays
from isogloss.frontends.base import Identity, row_count
from isogloss.frontends.sources import WindowFeatures
from isogloss.voices.left_out import LeftOut
from isogloss.voices.ranking import rank_voices


class Summary(NamedTuple):
    """The windows of one clip and one source. Times are seconds from the utterance's start."""

    seconds: float
    notes: list[str]
    overlap: float
    non_speech: float
    turns: list[list[float]]  # the main voice's, if there are others
    # For each window:
    voices: list[int]  # its voice's rank from 0, or -1 if that says too little to count
    spans: list[list[float]]
    speech: list[float]
    frames: list[int]

    @classmethod
    def of_record(cls, record: Arrays) -> Self:
        return cls(*json.loads(record["summary"].tobytes()))

    def record(self) -> Arrays:
        return {"summary": np.frombuffer(json.dumps(self).encode(), np.uint8)}

    def features(self, key: str) -> Features:
        main = np.equal(self.voices, 0)
        speech, frames = np.array(self.speech)[main], np.array(self.frames, int)[main]
        return Features(key, speech, frames, voices=tuple(self.voices))

    def describe(self, clip: Clip) -> Clip:
        """The clip with all that extraction found out about it."""
        windows = list(zip(self.voices, self.spans, self.speech, strict=True))
        offset = clip.utterance.start
        others = sum(seconds for voice, _, seconds in windows if voice != 0)
        return replace(
            clip,
            seconds=self.seconds,
            spans=tuple((start, end) for voice, (start, end), _ in windows if voice == 0),
            notes=tuple(self.notes),
            left_out=LeftOut(others, self.overlap, self.non_speech, int(1 in self.voices)),
            turns=tuple((offset + start, offset + end) for start, end in self.turns) or None,
        )


class WindowLog:
    """Notes a clip's windows as they are extracted."""

    def __init__(self) -> None:
        self._numbers: list[int] = []  # of their voices
        self._speech: list[float] = []
        self._runs: list[list[list[int]]] = []  # of consecutive hops: the first and the last
        self._frames: dict[Identity, list[int]] = defaultdict(list)

    def add(self, item: WindowFeatures) -> None:
        assert item.window is not None
        positions = item.window.positions
        jumps = np.flatnonzero(np.diff(positions) > 1)
        self._runs.append(positions[np.c_[np.r_[0, jumps + 1], np.r_[jumps, -1]]].tolist())
        self._numbers.append(item.window.voice)
        self._speech.append(item.speech_seconds)
        for identity, features in item.features.items():
            self._frames[identity].append(row_count(features))

    def summaries(self, end: End, sources: Iterable[Identity]) -> dict[Identity, Summary]:
        owners = [end.voice_of(number) for number in self._numbers]
        seconds: dict[int, float] = defaultdict(float)
        for owner, speech in zip(owners, self._speech, strict=True):
            seconds[owner] += speech
        ranks = {voice: rank for rank, voice in enumerate(rank_voices(seconds))}
        voices = [ranks.get(owner, -1) for owner in owners]
        shared = Summary(
            end.seconds or 0,
            list(end.notes),
            end.overlap_seconds,
            end.non_speech_seconds,
            self._main_turns(voices) if any(voices) else [],
            voices,
            [[runs[0][0] / HOPS_PER_SECOND, runs[-1][1] / HOPS_PER_SECOND] for runs in self._runs],
            self._speech,
            [],
        )
        return {source: shared._replace(frames=self._frames[source]) for source in sources}

    def _main_turns(self, voices: list[int]) -> list[list[float]]:
        runs = sorted(
            (*run, v == 0) for v, own in zip(voices, self._runs, strict=True) for run in own
        )
        turns = (list(own) for is_main, own in groupby(runs, lambda run: run[2]) if is_main)
        return [[own[0][0] / HOPS_PER_SECOND, (own[-1][1] + 1) / HOPS_PER_SECOND] for own in turns]
