"""Measures the channel of a window, and moves speech from one channel into another.

A channel is a linear response and a background. The response is held as a cepstrum: its first
milliseconds are the microphone's colour, and an echo is a peak at its delay. Speech adds little to
that beyond the pitch, and what it does add cancels between two means over many speakers.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from isogloss.audio.filtering import as_loud, filtered, resynthesised, short_spectra
from isogloss.audio.speech import SpeechDetector
from isogloss.audio.windows import Window
from isogloss.core.arrays import Array

LONGEST_ECHO = 0.25  # seconds
_STRETCHES = 25  # of the delays, in each of which the variance is taken to be even
_BANDS, _QUANTILES = 14, (0.05, 0.3, 0.6, 0.9)
_QUIET_SHARE = 0.15  # of the frames, which are taken for the background
_ABOVE_FLOOR = 10 ** (6 / 10)
_SMOOTHING = np.hanning(15)[1:-1]  # over frames, so that a stop's closure is not a pause
# Both measurements fall short: noise hides part of a response, and music is louder than it is in
# its own quietest moments. Going too far does no harm, since it is the direction that is learned.
_RESPONSE_GAIN, _BACKGROUND_GAIN = 1.3, 2.0
_MOST_BOOST = 8.0  # what a filter took away cannot be brought back


def cepstrum(window: Window) -> Array:
    """(delays,) up to `LONGEST_ECHO`: that of the minimum-phase filter with the window's colour."""
    size = window.rate  # several times the longest echo, so that it falls inside a frame
    samples = np.pad(window.samples, (0, max(0, size - len(window.samples))))
    frames = sliding_window_view(samples, size)[:: size // 4] * np.hanning(size).astype(np.float32)
    power = np.abs(scipy.fft.rfft(frames)) ** 2
    found = scipy.fft.irfft(np.log(power + 1e-6 * power.mean()).mean(axis=0))
    return np.asarray(np.r_[0, found[1 : round(LONGEST_ECHO * size)]], np.float32)


def levels(window: Window) -> Array:
    """(quantiles, bands): the log power of each band, from its quiet moments to its loud ones."""
    power = np.abs(short_spectra(window.samples, window.rate)) ** 2
    starts = np.geomspace(8, power.shape[1] + 7, _BANDS + 1)[:-1].round().astype(int) - 7
    bands = np.add.reduceat(power, starts, axis=1)
    return np.asarray(np.log(np.quantile(bands, _QUANTILES, axis=0) + 1e-8))


def background(window: Window) -> Array:
    """The samples of the window's quietest moments, joined, in units of its own deviation."""
    spectra = short_spectra(window.samples, window.rate)
    power = (np.abs(spectra) ** 2).sum(axis=1)
    around = np.convolve(np.pad(power, len(_SMOOTHING) // 2, "edge"), _SMOOTHING, "valid")
    quiet = np.sort(around.argsort()[: 2 + round(_QUIET_SHARE * len(power))])
    # Where there are few pauses, some of those frames are speech.
    floor = np.sort(power[quiet])[max(1, len(quiet) // 4)]
    quiet = quiet[power[quiet] <= _ABOVE_FLOOR * floor]
    return np.asarray(resynthesised(spectra[quiet]) / window.samples.std(), np.float32)


class Response(NamedTuple):
    """The `cepstrum` of recordings that were made in one way. Each field is (delays,)."""

    mean: Array
    variance: Array  # a room's echoes differ with where people sit, so they show only here

    @classmethod
    def of(cls, cepstra: Array) -> Self:
        """From those of many speakers, (speakers, delays)."""
        variance = cepstra.var(axis=0).reshape(_STRETCHES, -1).mean(axis=1)
        variance[0] = 0  # these differ by their voices
        return cls(cepstra.mean(axis=0), variance.repeat(cepstra.shape[1] // _STRETCHES))


@dataclass(frozen=True, eq=False)
class Transplant:
    """A move from one channel into another."""

    old: Response
    new: Response
    background: Array  # the new channel's

    def __call__(self, window: Window, random: np.random.Generator) -> Window:
        """The same speech at the same times and level, with its pauses found afresh."""
        room = np.sqrt((self.new.variance - self.old.variance).clip(0))
        change = self.new.mean - self.old.mean + random.normal(0, room)
        response = partial(_response, _RESPONSE_GAIN * change)
        samples = as_loud(filtered(window.samples, window.rate, response), window.samples)
        places = np.arange(len(samples)) + random.integers(len(self.background))
        samples += _BACKGROUND_GAIN * samples.std() * self.background.take(places, mode="wrap")
        samples = as_loud(samples, window.samples)
        # An echo fills pauses and a noise hides faint speech, and a classifier can tell by that.
        detector, speech = SpeechDetector(window.rate), np.zeros_like(window.speech)
        for hops in (*detector.push(samples), *detector.finish()):
            speech[hops.positions] = hops.speech
        return window._replace(samples=samples, speech=speech if speech.any() else window.speech)


def _response(cepstrum: Array, hertz: Array) -> Array:
    response = np.exp(scipy.fft.rfft(cepstrum, 2 * len(hertz) - 2))
    return np.asarray(response / np.maximum(1, np.abs(response) / _MOST_BOOST))
