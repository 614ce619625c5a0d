"""Mel cepstra with deltas or shifted delta cepstra, normalised over each window."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy.fft

from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.windows import Window
from isogloss.core.arrays import Array, Arrays
from isogloss.core.options import Options, option
from isogloss.frontends.base import FrontEnd
from isogloss.frontends.filterbank import Filterbank, htk_filters

_BANDS = 23
_FRAME_SECONDS = 0.02
_LIFTER = 22
_FLOOR = np.finfo(np.float32).eps
_INT16_SCALE = np.float32(32768)  # the scale that Kaldi's floor is meant for


@dataclass(frozen=True)
class MfccOptions(Options):
    cepstra: int = option(13, "Values per frame before deltas, log energy included.", ge=7, le=23)
    sdc: bool = option(False, "Use 7 cepstra and their 7-1-3-7 shifted deltas (56 values).")
    mean_norm: bool = option(True, "Subtract each window's mean.")
    variance_norm: bool = option(False, "Divide by each window's standard deviation.")


class Mfcc(FrontEnd):
    """Log energy and mel cepstra of 20 ms frames every 10 ms, with their deltas."""

    name = "mfcc"
    options_type = MfccOptions
    options: MfccOptions
    files_per_process = 2000

    def extract(self, window: Window) -> Arrays:
        # Half a hop on each side centres frame t on hop t.
        padded = np.pad(window.samples, window.rate // HOPS_PER_SECOND // 2, mode="reflect")
        static = mfcc(padded * _INT16_SCALE, window.rate, self.options.cepstra)
        if self.options.sdc:
            frames = shifted_deltas(static[:, :7])
        else:
            frames = np.hstack([static, deltas(static)])
        frames = frames[window.speech]
        spread = np.maximum(frames.std(axis=0), 1e-3)
        if self.options.mean_norm:
            frames -= frames.mean(axis=0)
        if self.options.variance_norm:
            frames /= spread
        return {"frames": frames, "profile": np.log(spread)}

    def frame_hops(self, window: Window, frames: int) -> Array:
        return np.asarray(np.flatnonzero(window.speech)[:, None] + np.arange(2))


@cache
def _analysis(rate: int, cepstra: int) -> tuple[Filterbank, Array]:
    length = round(rate * _FRAME_SECONDS)
    size = 1 << (length - 1).bit_length()
    filterbank = Filterbank(
        np.hamming(length).astype(np.float32),
        rate // HOPS_PER_SECOND,
        size,
        # The top of the band belongs to the resampler or the telephone line, not the speaker.
        htk_filters(rate, size, _BANDS, 20, rate / 2 - 300),
        preemphasis=0.97,
        remove_mean=True,
    )
    lifter = 1 + _LIFTER / 2 * np.sin(np.pi * np.arange(cepstra) / _LIFTER)
    dct = scipy.fft.dct(np.eye(_BANDS), norm="ortho")[:, :cepstra]
    return filterbank, (dct * lifter).astype(np.float32)


def mfcc(samples: Array, rate: int, cepstra: int = 13) -> Array:
    """Kaldi's MFCCs (frames, cepstra), with log energy in the first column."""
    filterbank, dct = _analysis(rate, cepstra)
    bands, energy = filterbank(samples)
    out: Array = np.log(np.maximum(bands, _FLOOR, out=bands), out=bands) @ dct
    out[:, 0] = np.log(np.maximum(energy, _FLOOR))
    return out


def deltas(static: Array) -> Array:
    """The regression slope over five frames, with the ends repeated."""
    x = static.take(np.arange(-2, len(static) + 2), axis=0, mode="clip")
    return np.asarray((x[3:-1] - x[1:-3] + 2 * (x[4:] - x[:-4])) / 10)


def shifted_deltas(static: Array, shift: int = 3, blocks: int = 7) -> Array:
    """The cepstra, then c[t + i * shift + 1] - c[t + i * shift - 1] for each block i."""
    x = np.pad(static, ((1, 1 + shift * (blocks - 1)), (0, 0)), mode="edge")
    slope = x[2:] - x[:-2]
    return np.hstack([static, *(slope[i * shift :][: len(static)] for i in range(blocks))])
