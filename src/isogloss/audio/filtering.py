"""Filters and short-time spectra, for changing how a window sounds."""

from collections.abc import Callable

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from isogloss.core.arrays import Array


def filtered(samples: Array, rate: int, response: Callable[[Array], Array]) -> Array:
    """Through a frequency response, a function of Hz, whose impulse lasts a second at most."""
    size = 2 * scipy.fft.next_fast_len((len(samples) + rate) // 2 + 1, real=True)
    spectrum = scipy.fft.rfft(samples.astype(np.float32), size)
    spectrum *= response(np.fft.rfftfreq(size, 1 / rate))
    return np.asarray(scipy.fft.irfft(spectrum, size)[: len(samples)])


def as_loud(samples: Array, like: Array) -> Array:
    """The samples in float32, at the level of `like`."""
    return np.asarray(samples * (like.std() / (samples.std() + 1e-12)), np.float32)


def short_spectra(samples: Array, rate: int) -> Array:
    """Complex (frames, bins), of 32 ms every 16 ms."""
    hop = rate * 16 // 1000
    frames = sliding_window_view(np.pad(samples, (hop, 2 * hop), "reflect"), 2 * hop)[::hop]
    return np.asarray(scipy.fft.rfft(frames * _taper(2 * hop)))


def resynthesised(spectra: Array) -> Array:
    """The samples that have these `short_spectra`, and then some padding."""
    frames = scipy.fft.irfft(spectra)
    first, second = np.hsplit(frames * _taper(frames.shape[1]), 2)
    return np.asarray((first[1:] + second[:-1]).ravel())


def _taper(size: int) -> Array:
    return np.sqrt(np.hanning(size + 1)[:-1], dtype=np.float32)
