"""A first look at a recording, to choose how a corpus is analysed."""

from typing import NamedTuple

import numpy as np

from isogloss.audio.decode import AudioFile
from isogloss.audio.windows import Analysis, Windower
from isogloss.core.errors import AudioError
from isogloss.core.utterance import Utterance

NARROW_RATE, WIDE_RATE = 8_000, 16_000
_FRAME = 512
_EMPTY = 10 ** (-42 / 10)


class Survey(NamedTuple):
    narrowband: bool  # next to nothing above 4.6 kHz, whatever rate the file claims
    seconds: float


def survey(utterance: Utterance) -> Survey | None:
    """The bandwidth and the length of the utterance's first window, or None if it has none."""
    try:
        with AudioFile(utterance.path) as file:
            blocks = file.read(WIDE_RATE, utterance.start, utterance.end, utterance.channel)
            window = next(Windower(Analysis(WIDE_RATE)).run(blocks), None)
    except AudioError:
        return None
    if window is None or len(window.samples) < _FRAME:
        return None
    frames = window.samples[: len(window.samples) // _FRAME * _FRAME].reshape(-1, _FRAME)
    power = (np.abs(np.fft.rfft(frames * np.hanning(_FRAME))) ** 2).mean(axis=0)
    hertz = np.fft.rfftfreq(_FRAME, 1 / WIDE_RATE)
    high, low = power[(hertz > 4_600) & (hertz < 6_500)], power[(hertz > 1_500) & (hertz < 3_400)]
    return Survey(bool(high.mean() < _EMPTY * low.mean()), len(window.samples) / WIDE_RATE)
