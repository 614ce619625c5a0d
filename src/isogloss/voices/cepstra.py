"""The cepstra by which voices are told apart."""

from functools import cache

import numpy as np
import scipy.fft

from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.core.arrays import Array
from isogloss.frontends.filterbank import Filterbank, htk_filters

CEPSTRA = 24
_BANDS, _LOW_HZ, _HIGH_HZ = 40, 60, 3_700  # the same at either rate of analysis
_FRAME_SECONDS = 0.032
_LOUD = 10 ** (-20 / 10)  # of the loud hops' power. Fainter ones say more of the room.


def voice_cepstra(samples: Array, rate: int) -> Array:
    """(hops, CEPSTRA) mel cepstra, without the level, for `samples` of a whole number of hops."""
    filterbank, dct = _analysis(rate)
    bands, _ = filterbank(np.pad(samples, (filterbank.fft_size - filterbank.hop) // 2))
    return np.asarray(np.log(bands / (bands.mean() + 1e-30) + 1e-7) @ dct)


def loud(energy: Array, speech: Array) -> Array:
    """Which hops of `speech`, a mask with at least one set, are loud enough to show a voice."""
    return np.asarray(speech & (energy >= _LOUD * np.quantile(energy[speech], 0.9)))


@cache
def _analysis(rate: int) -> tuple[Filterbank, Array]:
    size = round(_FRAME_SECONDS * rate)
    filters = htk_filters(rate, size, _BANDS, _LOW_HZ, _HIGH_HZ)
    taper = np.hamming(size).astype(np.float32)
    dct = scipy.fft.dct(np.eye(_BANDS, dtype=np.float32), norm="ortho")[:, 1 : CEPSTRA + 1]
    return Filterbank(taper, rate // HOPS_PER_SECOND, size, filters, preemphasis=0.97), dct
