"""Takes the other side's echo out of one side of a call."""

from collections.abc import Iterable, Iterator

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.core.arrays import Array

# In hops. A block is a second.
_LONGEST_DELAY, _HISTORY = 50, 80
_FRAME = 8  # over which the echo path is measured
_MEMORY = 1000  # of the levels that set the gate
_BAND_HZ = (200, 3400)
_SIGNIFICANT = 8.0  # deviations of the correlation; chance reaches about 5
_FORGETTING = 0.9  # for each block in which the other side speaks
_LOUDEST_ECHO = 0.5  # of the other side's power. Anything louder is this side's own speech.
_BY_CHANCE, _SURE = 2.0, 0.5
_FAINTEST_ECHO = 1e-5  # of its peak power. Without a floor, digital silence would weigh most.
_RELEASE = 10 ** (-0.7 / 10)  # a hop: a room's reverberation dies away faster than this
_HEADROOM = 12.0  # what is left of an echo seldom rises by more over its usual level
_TINY = 1e-20


class EchoCanceller:
    """Takes (samples, 2) of the near and the far side, and gives the near side alone.

    It finds the echo's delay by whitened cross-correlation, subtracts the echo that a linear path
    predicts, and turns what a codec or a room leaves of it down to the line's noise. Where there
    is no sign of an echo, the samples pass unchanged. Chunk sizes make no difference.
    """

    def __init__(self, rate: int) -> None:
        self._rate, self._hop = rate, rate // HOPS_PER_SECOND
        self._waiting = np.empty((0, 2), np.float32)
        self._history = np.zeros(_HISTORY * self._hop, np.float32)  # of the far side
        self._cross = np.zeros(rate + 1, np.complex64)
        self._delay: int | None = None  # samples
        # Sums by frequency: of near times far, of far squared, and of the first one's squares.
        self._path = np.zeros((3, _FRAME * self._hop // 2 + 1), complex)
        self._leaks, self._levels = np.empty(0), np.empty(0)

    def push(self, samples: Array) -> Iterator[Array]:
        self._waiting = np.concatenate([self._waiting, samples])
        while len(self._waiting) >= self._rate:
            block, self._waiting = np.split(self._waiting, [self._rate])
            yield self._clean(block)

    def finish(self) -> Iterator[Array]:
        if count := len(self._waiting):
            yield self._clean(np.pad(self._waiting, ((0, self._rate - count), (0, 0))))[:count]

    def run(self, blocks: Iterable[Array]) -> Iterator[Array]:
        """All of a stream that has an end."""
        for block in blocks:
            yield from self.push(block)
        yield from self.finish()

    def _clean(self, block: Array) -> Array:
        near, far = block[:, 0].copy(), np.concatenate([self._history, block[:, 1]])
        self._history = far[self._rate :]
        self._find_delay(near, far)
        if self._delay is None:
            return near
        aligned = np.pad(far, (self._delay, 0))[: len(far)]
        self._learn_path(near, aligned[-self._rate :])
        return self._suppress(near - self._predict(far, self._delay), aligned)

    def _power(self, samples: Array) -> Array:
        return np.asarray(samples.reshape(-1, self._hop).var(axis=1, dtype=np.float64) + _TINY)

    def _at_samples(self, values: Array) -> Array:
        """A value for each hop of a block, interpolated."""
        centres = (np.arange(len(values)) + 0.5) * self._hop
        return np.interp(np.arange(self._rate), centres, values).astype(np.float32)

    def _find_delay(self, near: Array, far: Array) -> None:
        power = maximum_filter1d(self._power(near), 3)
        recent = sliding_window_view(self._power(far), _LONGEST_DELAY + 1).max(axis=1)[
            -len(power) :
        ]
        # Levelled, so that a faint echo counts for as much as loud speech does.
        weights = (power < _LOUDEST_ECHO * recent) / np.sqrt(power + _FAINTEST_ECHO * recent)
        weights[[0, -1]] = 0  # or the block's own edges would correlate
        if not weights.any():
            return
        size = 2 * self._rate
        levelled = scipy.fft.rfft((near - near.mean()) * self._at_samples(weights), size)
        spectrum = scipy.fft.rfft((far - far.mean()) / far.std(), size)
        self._cross = _FORGETTING * self._cross + levelled.conj() * spectrum
        hertz = np.fft.rfftfreq(size, 1 / self._rate)
        in_band = (hertz > _BAND_HZ[0]) & (hertz < _BAND_HZ[1])
        correlation = scipy.fft.irfft(in_band * self._cross / (np.abs(self._cross) + _TINY))
        by_delay = np.abs(correlation[len(self._history) :: -1][: _LONGEST_DELAY * self._hop + 1])
        delay = int(by_delay.argmax())
        moved = self._delay is None or abs(delay - self._delay) > self._hop // 2
        if moved and by_delay[delay] > _SIGNIFICANT * np.sqrt(np.mean(by_delay**2)):
            self._delay, self._path, self._leaks = delay, np.zeros_like(self._path), np.empty(0)

    def _learn_path(self, near: Array, aligned: Array) -> None:
        size = _FRAME * self._hop
        frames = sliding_window_view(np.array([near, aligned]), size, axis=1)[:, :: size // 2]
        frames = frames - frames.mean(axis=2, keepdims=True)
        spectra = scipy.fft.rfft(frames * np.hanning(size))
        near_power, far_power = (np.abs(spectra) ** 2).sum(axis=2) + _TINY
        weights = (near_power < _LOUDEST_ECHO * far_power) / (
            near_power + _FAINTEST_ECHO * far_power.max()
        )
        if weights.any():
            terms = weights[:, None] * spectra * spectra[1].conj()
            sums = [*terms.sum(axis=1), (np.abs(terms[0]) ** 2).sum(axis=0)]
            self._path = _FORGETTING ** np.array([[1], [1], [2]]) * self._path + sums

    def _predict(self, far: Array, delay: int) -> Array:
        """The echo in the block."""
        cross, power, chance = self._path
        # A frequency counts as far as its frames agree: one or two, or this side's speech, do not.
        agreement = np.clip(1 - _BY_CHANCE * chance.real / (np.abs(cross) ** 2 + _TINY), 0, _SURE)
        path = agreement / _SURE * cross / (power + 1e-6 * power.mean() + _TINY)
        size = _FRAME * self._hop
        response = np.fft.fftshift(scipy.fft.irfft(path))
        response = (response * np.hanning(size + 1)[:-1]).astype(np.float32)
        spectra = (scipy.fft.rfft(x, 2 * self._rate) for x in (far - far.mean(), response))
        echo = scipy.fft.irfft(next(spectra) * next(spectra))
        return np.asarray(echo[len(self._history) - delay + size // 2 :][: self._rate])

    def _suppress(self, residual: Array, aligned: Array) -> Array:
        power, far = self._power(residual), self._power(aligned)
        decay = _RELEASE ** np.arange(len(far))
        envelope = np.maximum.accumulate(maximum_filter1d(far, 5) / decay) * decay
        far, envelope = far[-len(power) :], envelope[-len(power) :]
        ratios = uniform_filter1d(power, 3) / envelope
        self._levels = np.r_[self._levels, power][-_MEMORY:]
        self._leaks = np.r_[self._leaks, ratios[(ratios < _LOUDEST_ECHO) & (far > envelope / 10)]]
        self._leaks = self._leaks[-_MEMORY:]
        if not len(self._leaks):
            return residual
        # While both speak, the level that is left says little, so the echo's own bounds it.
        cross, source, _ = np.abs(self._path)
        gain = (cross**2 / (source + _TINY)).sum() / (source.sum() + _TINY)
        limit = min(np.clip(_HEADROOM * np.median(self._leaks), gain / 8, 4 * gain), _LOUDEST_ECHO)
        noise = np.quantile(self._levels, 0.05)
        gains = np.where(ratios < limit, np.sqrt(np.minimum(1, noise / power)), 1)
        return residual * self._at_samples(gains)
