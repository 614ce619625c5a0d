"""Tells a two-sided call from one voice recorded in stereo."""

import copy
import math
from collections.abc import Callable, Iterable

import numpy as np

from isogloss.audio.speech import HOPS_PER_SECOND, Hops, SpeechDetector
from isogloss.core.arrays import Array

RATE = 8_000
# Stereo shows itself at once. In a call, one side may wait a long time for the other.
_LOOKS = (30.0, 1800.0)  # seconds
_LEAST_SPEECH = 1.0  # seconds on each side
_LONE_SPEECH = 1.5  # seconds on one side, by when stereo would show on the other
_ALIKE = 0.5  # correlation of loudness: near 1 for one voice, at most about 0 for two


def sides_differ(read: Callable[[float], Iterable[Array]]) -> bool:
    """Whether two channels hold different speech. `read(seconds)` gives the start of both."""
    for seconds in _LOOKS:
        meter = SideMeter(RATE)
        for block in read(seconds):
            meter.push(block)
        if (verdict := meter.differ()) is not None:
            return verdict
        if meter.seconds < seconds - 1:
            break
    return False


class SideMeter:
    """Takes (samples, 2), and follows the loudness of the speech on each side."""

    def __init__(self, rate: int) -> None:
        self._rate, self.seconds = rate, 0.0
        self._detectors = [SpeechDetector(rate), SpeechDetector(rate)]
        self._heard: list[list[Array]] = [[], []]  # of (positions, amplitudes, speech)

    def push(self, block: Array) -> None:
        self.seconds += len(block) / self._rate
        for detector, heard, samples in zip(self._detectors, self._heard, block.T, strict=True):
            heard += map(_loudness, detector.push(samples))

    def differ(self, lone_speaker: bool | None = None) -> bool | None:
        """Whether the sides hold different speech, or None if it is too early to tell.

        `lone_speaker` is the answer where all the speech so far is on one side.
        """
        sides = np.zeros((2, 2, math.ceil(self.seconds * HOPS_PER_SECOND) + 1))
        for side, detector, heard in zip(sides, self._detectors, self._heard, strict=True):
            for own in [*heard, *map(_loudness, copy.deepcopy(detector).finish())]:
                side[:, own[0].astype(int)] = own[1:]
        (left, right), speech = sides[:, 0], sides[:, 1].astype(bool)
        enough = speech.sum(axis=1) >= _LEAST_SPEECH * HOPS_PER_SECOND
        if enough.all():
            either = speech.any(axis=0)
            a, b = (side[either] - side[either].mean() for side in (left, right))
            if a @ b < _ALIKE * math.sqrt((a @ a) * (b @ b)):
                return True
            # One talker heard faintly on the other's line looks like stereo until the reply.
            if 0.1 < left.sum() / right.sum() < 10:
                return False
        return lone_speaker if speech.sum(axis=1).max() >= _LONE_SPEECH * HOPS_PER_SECOND else None


def _loudness(hops: Hops) -> Array:
    return np.array([hops.positions, np.sqrt(hops.energy), hops.speech])
