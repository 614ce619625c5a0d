"""Audio fingerprints, by which a recording is known after a change of codec, rate or level.

After Haitsma and Kalker (2002): a bit is whether one band gained on its neighbour over a tenth of
a second. Speech cannot be made from a few such words a second, which is all that a model keeps.
"""

from collections.abc import Iterable
from functools import cache

import numpy as np

from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.windows import Window
from isogloss.core.arrays import Array, Arrays
from isogloss.core.options import Options
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.filterbank import Filterbank, htk_filters
from isogloss.runtime.jit import kernel
from isogloss.stats.copies import Fingerprint

# Saved models hold these words, so none of this may change.
_FRAME_SECONDS, _HOPS_PER_FRAME = 0.064, 2
_BANDS, _LOW_HZ, _HIGH_HZ = 33, 280, 3_300  # what a telephone passes
_SMOOTHING = np.hanning(9)[1:-1].astype(np.float32)  # over frames, so that their phase is no matter
_FLOOR = 10 ** (-20 / 10)  # of a frame's mean band: a codec fills deeper valleys with its noise
_LAG = 5  # frames
_FRAMES_PER_LANDMARK = 12
# Of the window's loud frames. One party's echo in a call must not make it a copy of the other's.
_FAINTEST_WORD, _FAINTEST_LANDMARK = 10 ** (-20 / 10), 10 ** (-15 / 10)


class Fingerprinter(FrontEnd):
    """Gives "frames" (n, 2) of a time in hops and a word, and which of them are "landmarks"."""

    name = "fingerprint"
    options_type = Options
    files_per_process = 2000

    def __init__(self) -> None:
        super().__init__(Options())

    def extract(self, window: Window) -> Arrays:
        filterbank = _filterbank(window.rate)
        bands, _ = filterbank(np.pad(window.samples, filterbank.fft_size // 2))
        hops = np.arange(0, len(window.speech), _HOPS_PER_FRAME)
        words, strength = _words(bands[: len(hops)], _SMOOTHING)
        strength /= np.sort(strength)[len(strength) * 9 // 10] + 1e-20
        kept = np.flatnonzero(strength > _FAINTEST_WORD)
        return {
            "frames": np.column_stack([window.positions[hops], words])[kept].astype(np.uint32),
            "landmarks": kept.searchsorted(_landmarks(strength)),
        }


def whole_fingerprint(windows: Iterable[Arrays]) -> Fingerprint:
    """Every word of a recording, from its windows' features."""
    return _joined([window["frames"] for window in windows])


def landmarks_of(windows: Iterable[Arrays]) -> Fingerprint:
    """The few words a second that a codec is least likely to change."""
    return _joined([window["frames"][window["landmarks"]] for window in windows])


def _joined(frames: list[Array]) -> Fingerprint:
    times, words = np.concatenate([np.empty((0, 2), np.uint32), *frames]).T
    return Fingerprint(times.astype(np.int32), words.copy())


@cache
def _filterbank(rate: int) -> Filterbank:
    size = round(_FRAME_SECONDS * rate)
    filters = htk_filters(rate, size, _BANDS, _LOW_HZ, _HIGH_HZ)
    hop = _HOPS_PER_FRAME * rate // HOPS_PER_SECOND
    return Filterbank(np.hanning(size).astype(np.float32), hop, size, filters)


@kernel
def _words(bands: Array, smoothing: Array) -> tuple[Array, Array]:
    """Each frame's word, and the power of the quieter of the two frames that it compares."""
    count, reach = len(bands), len(smoothing) // 2
    smooth = np.zeros_like(bands)
    for t in range(count):
        for other in range(max(0, t - reach), min(count, t + reach + 1)):
            for band in range(_BANDS):
                smooth[t, band] += smoothing[other - t + reach] * bands[other, band]
    power = smooth.sum(axis=1) / np.float32(_BANDS)
    smooth += (power * np.float32(_FLOOR)).reshape(-1, 1)
    words, strength = np.zeros(count, np.int64), np.zeros(count, np.float32)
    for t in range(_LAG, count):
        now, before = smooth[t], smooth[t - _LAG]
        for band in range(_BANDS - 1):
            words[t] |= (
                np.int64(now[band] * before[band + 1] > now[band + 1] * before[band]) << band
            )
        strength[t] = min(power[t], power[t - _LAG])
    return words, strength


def _landmarks(strength: Array) -> Array:
    """The strongest frame of each stretch, unless all of it is faint."""
    stretches = np.pad(strength, (0, -len(strength) % _FRAMES_PER_LANDMARK))
    stretches = stretches.reshape(-1, _FRAMES_PER_LANDMARK)
    best = stretches.argmax(axis=1) + _FRAMES_PER_LANDMARK * np.arange(len(stretches))
    return np.asarray(best[strength[best] > _FAINTEST_LANDMARK])
