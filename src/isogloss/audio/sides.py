"""Tells a two-sided call from one voice recorded in stereo."""

import math
from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np

from isogloss.audio.speech import HOPS_PER_SECOND, SpeechDetector
from isogloss.core.arrays import Array

RATE = 8_000
# Stereo shows itself at once. In a call, one side may wait a long time for the other.
_LOOKS = (30.0, 1800.0)  # seconds
_LEAST_SPEECH = 1.0  # seconds on each side
_ALIKE = 0.5  # correlation of loudness: near 1 for one voice, at most about 0 for two


def sides_differ(read: Callable[[int, float], Iterable[Array]]) -> bool:
    """Whether two channels hold different speech. `read(channel, seconds)` gives one's start."""
    for seconds in _LOOKS:
        (left, left_speech, duration), (right, right_speech, _) = (
            _loudness(read(channel, seconds), seconds) for channel in (0, 1)
        )
        if min(left_speech.sum(), right_speech.sum()) >= _LEAST_SPEECH * HOPS_PER_SECOND:
            either = left_speech | right_speech
            a, b = (side[either] - side[either].mean() for side in (left, right))
            if a @ b < _ALIKE * math.sqrt((a @ a) * (b @ b)):
                return True
            # One talker heard faintly on the other's line looks like stereo until the reply.
            if 0.1 < left.sum() / right.sum() < 10:
                return False
        if duration < seconds - 1:
            break
    return False


def _loudness(blocks: Iterable[Array], seconds: float) -> tuple[Array, Array, float]:
    """Each hop's amplitude (0 in pauses), whether it is speech, and the seconds there were."""
    size = round((seconds + 1) * HOPS_PER_SECOND)
    amplitude, speech, samples = np.zeros(size), np.zeros(size, bool), 0
    detector = SpeechDetector(RATE)
    for block in chain(blocks, [None]):
        samples += 0 if block is None else len(block)
        for hops in detector.finish() if block is None else detector.push(block):
            amplitude[hops.positions], speech[hops.positions] = np.sqrt(hops.energy), hops.speech
    return amplitude, speech, samples / RATE
