"""What a recording says about how it was made, whoever is speaking."""

from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import minimum_filter1d

from isogloss.audio.decode import AudioFile
from isogloss.core.arrays import Array
from isogloss.core.utterance import Utterance

SECONDS = 20  # of each recording, from its start
FRAMES_PER_SECOND = 50
_RATE, _FRAME = 16_000, 1024  # long frames, to resolve hum
HERTZ = np.fft.rfftfreq(_FRAME, 1 / _RATE)
_SILENT = -130.0  # dB; below the rounding noise of 16 bits

# A pause is steady at the noise floor in every band. Murmur shows in the lowest and a faint "s"
# in the highest, even where the middle is quiet.
_BANDS = ((80, 300), (300, 1000), (1000, 3400), (3400, 8000))
_ABOVE_FLOOR = np.array([9.0, 6.0, 5.0, 5.0])  # dB; narrow bands flutter more
_BELOW_SPEECH = 10.0  # dB
_MARGIN = 3  # frames on each side; with a frame's own length, longer than any stop's closure
_EDGE_DROPS = (30.0, 40.0, 50.0)  # dB


class Sketch(NamedTuple):
    noise: Array  # (bins,) dB in the pauses
    noise_seconds: Array  # ()
    edges: Array  # (3,) Hz above which the speech has lost `_EDGE_DROPS`
    level: Array  # () dB of the speech
    coding: Array  # UTF-8 bytes that name the codec, rate, channels and bit rate


def sketch(file: AudioFile, utterance: Utterance) -> Sketch:
    """Measure the first `SECONDS` of an utterance, which lies in `file`."""
    end = min(utterance.end or np.inf, utterance.start + SECONDS)
    blocks = list(file.read(_RATE, utterance.start, end, utterance.channel))
    coding = np.frombuffer(file.coding().encode(), np.uint8)
    samples = np.concatenate([np.empty(0, np.float32), *blocks])
    samples = np.pad(samples, (0, max(0, _FRAME - len(samples))))
    frames = sliding_window_view(samples, _FRAME)[:: _RATE // FRAMES_PER_SECOND]
    taper = (np.hanning(_FRAME) * 2 / _FRAME).astype(np.float32)
    power = np.abs(scipy.fft.rfft(frames * taper)) ** 2
    inside = np.array([(low <= HERTZ) & (high > HERTZ) for low, high in _BANDS], np.float32)
    energies = power @ inside.T
    loudness = _decibels(energies[:, 1:3].sum(axis=1))
    peak = np.quantile(loudness, 0.97)
    loud = loudness >= peak - 15
    pauses = _pauses(_decibels(energies), loudness, peak)
    noise = power[pauses].mean(axis=0) if pauses.any() else np.zeros(len(HERTZ))
    return Sketch(
        _decibels(noise).astype(np.float16),
        np.array(pauses.sum() / FRAMES_PER_SECOND),
        _edges(power[loudness >= peak - 30].mean(axis=0)),
        np.array(loudness[loud].mean()),
        coding,
    )


def _decibels(power: Array) -> Array:
    return np.asarray(10 * np.log10(power + 10 ** (_SILENT / 10)))


def _pauses(bands: Array, loudness: Array, peak: float) -> Array:
    """Which frames lie well inside a stretch with no trace of speech."""
    # Padding of zeros says nothing about the noise floor of what it surrounds.
    blank = loudness < max(peak - 90, _SILENT + 1)
    if blank.all():
        return np.zeros(len(blank), bool)
    floor = np.quantile(bands[~blank], 0.05, axis=0)
    steady = (bands < floor + _ABOVE_FLOOR).all(axis=1) & (loudness < peak - _BELOW_SPEECH)
    inner, audible = minimum_filter1d(
        [steady | blank, steady & ~blank], 2 * _MARGIN + 1, mode="nearest"
    )
    return np.asarray(audible if audible.any() else inner & blank)


def _edges(spectrum: Array) -> Array:
    levels = _decibels(spectrum[1:].reshape(32, -1).mean(axis=1))  # in steps of 250 Hz
    reference = levels[1:12].mean()
    ahead = np.maximum.accumulate(levels[::-1])
    return np.array([250.0 * (ahead > reference - drop).sum() for drop in _EDGE_DROPS])
