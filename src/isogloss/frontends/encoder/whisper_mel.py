"""Whisper's log-mel input."""

from functools import cache

import numpy as np

from isogloss.core.arrays import Array
from isogloss.frontends.filterbank import Filterbank, slaney_filters

_RATE, _FFT_SIZE = 16_000, 400
# Resamplers and telephone lines each roll off in their own way above this.
_NARROWBAND_HZ = 3_700


@cache
def _filterbank(rate: int, bands: int) -> Filterbank:
    # At 8 kHz a frame of the same duration has the same bins, so nothing need be upsampled.
    size = _FFT_SIZE * rate // _RATE
    filters = slaney_filters(_RATE, _FFT_SIZE, bands)[: size // 2 + 1] * (_RATE / rate) ** 2
    if rate < _RATE:
        filters[np.fft.rfftfreq(size, 1 / rate) > _NARROWBAND_HZ] = 0
    return Filterbank(np.hanning(size + 1)[:-1].astype(np.float32), rate // 100, size, filters)


def log_mel(samples: Array, rate: int, bands: int) -> Array:
    """Whisper's log mel spectrogram (hops, bands), from samples at 16 or 8 kHz."""
    filterbank = _filterbank(rate, bands)
    power, _ = filterbank(np.pad(samples, filterbank.fft_size // 2, mode="reflect"))
    level = np.log10(np.maximum(power[:-1], 1e-10))
    return np.asarray((np.maximum(level, level.max() - 8) + 4) / 4)
