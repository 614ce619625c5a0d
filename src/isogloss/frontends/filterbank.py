"""The one mel filterbank routine, and the filter shapes that front ends give it."""

from dataclasses import dataclass

import numpy as np
import scipy.fft

from isogloss.core.arrays import Array
from isogloss.runtime.jit import kernel

_BLOCK = 128  # frames at a time, so that frames and spectra stay in the processor's cache


@dataclass(frozen=True)
class Filterbank:
    """Short-time power spectra, summed under filters."""

    taper: Array  # (frame length,) float32
    hop: int  # samples
    fft_size: int
    filters: Array  # (fft_size // 2 + 1, bands) float32
    preemphasis: float = 0.0
    remove_mean: bool = False

    def __call__(self, samples: Array) -> tuple[Array, Array]:
        """Band powers (frames, bands) and the energy before tapering (frames,) of whole frames."""
        count = max(0, (len(samples) - len(self.taper)) // self.hop + 1)
        bands = np.empty((count, self.filters.shape[1]), np.float32)
        energy = np.empty(count, np.float32)
        frames = np.zeros((min(count, _BLOCK), self.fft_size), np.float32)
        for start in range(0, count, _BLOCK):
            rows = slice(start, min(count, start + _BLOCK))
            block = frames[: rows.stop - start]
            _frame(
                samples[start * self.hop :],
                self.hop,
                self.taper,
                np.float32(self.preemphasis),
                self.remove_mean,
                block,
                energy[rows],
            )
            _sum_power(scipy.fft.rfft(block).view(np.float32), self.filters, bands[rows])
        return bands, energy


@kernel
def _frame(
    samples: Array,
    hop: int,
    taper: Array,
    preemphasis: np.float32,
    remove_mean: bool,
    frames: Array,
    energy: Array,
) -> None:
    length = len(taper)
    for t in range(len(frames)):
        x, out = samples[t * hop : t * hop + length], frames[t]
        mean = np.float32(0)
        if remove_mean:
            for i in range(length):
                mean += x[i]
            mean /= np.float32(length)
        total = np.float32(0)
        for i in range(length):
            total += (x[i] - mean) * (x[i] - mean)
        energy[t] = total
        shift = mean - preemphasis * mean
        out[0] = (x[0] - preemphasis * x[0] - shift) * taper[0]
        # Slices that start at 0 spare the loop Numba's negative-index checks.
        later, rest, rest_taper = x[1:], out[1:], taper[1:]
        for i in range(length - 1):
            rest[i] = (later[i] - preemphasis * x[i] - shift) * rest_taper[i]


@kernel
def _sum_power(spectra: Array, filters: Array, out: Array) -> None:
    """Sum the power of `spectra` (frames, 2 * bins; real and imaginary in turn) into bands."""
    power = np.empty((len(spectra), len(filters)), np.float32)
    parts, flat = spectra.ravel(), power.ravel()
    for i in range(len(flat)):
        flat[i] = parts[2 * i] * parts[2 * i] + parts[2 * i + 1] * parts[2 * i + 1]
    np.dot(power, filters, out)


def _triangles(points: Array, corners: Array) -> Array:
    """(points, bands): band b rises from corner b to 1 at the next and falls to the one after."""
    rising = (points[:, None] - corners[:-2]) / (corners[1:-1] - corners[:-2])
    falling = (corners[2:] - points[:, None]) / (corners[2:] - corners[1:-1])
    return np.asarray(np.clip(np.minimum(rising, falling), 0, None), np.float32)


def htk_filters(rate: int, fft_size: int, bands: int, low_hz: float, high_hz: float) -> Array:
    """Triangles of height 1 that are linear in mel, as in HTK and Kaldi."""

    def mel(hertz: Array) -> Array:
        return np.log1p(hertz / 700)

    low, high = mel(np.array([low_hz, high_hz]))
    corners = np.linspace(low, high, bands + 2)
    return _triangles(mel(np.fft.rfftfreq(fft_size, 1 / rate)), corners)


def slaney_filters(rate: int, fft_size: int, bands: int) -> Array:
    """Triangles of equal area on Slaney's scale, linear up to 1 kHz (15 mel), as in Whisper."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(rate / 2000) / step, bands + 2)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp(step * (mels - 15)))
    area = (2 / (corners[2:] - corners[:-2])).astype(np.float32)
    return np.asarray(_triangles(np.fft.rfftfreq(fft_size, 1 / rate), corners) * area)
