"""Speech detection by energy relative to the surrounding seconds, so that level does not matter."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from isogloss.core.arrays import Array
from isogloss.runtime.jit import kernel

HOPS_PER_SECOND = 100

# All lengths are in hops. One threshold serves each block, set from the context around it.
_BLOCK, _BEHIND, _AHEAD = 100, 1000, 300
_MARGIN = 20  # kept on each side of speech, so longer pauses shrink to twice this
_PEAK_RANK = 10  # a click is shorter than this, and does not count as the peak
_BELOW_PEAK = 10 ** (-35 / 10)
_ABOVE_FLOOR = 10 ** (5 / 10)
_LEAST_RANGE = 10 ** (8 / 10)  # steady noise and tones vary less than speech does
_DIGITAL_SILENCE = 10 ** (-90 / 10)
_BAND_HZ = (200, 3400)  # what a telephone passes, so that bandwidth matters little


class Hops(NamedTuple):
    """Consecutive or spliced 10 ms steps of a recording."""

    samples: Array  # (hops, samples per hop), free of DC
    energy: Array  # (hops,) mean square in the speech band
    speech: Array  # (hops,) bool; the rest is margin
    positions: Array  # (hops,) position in the recording

    @classmethod
    def joined(cls, several: Sequence[Hops]) -> Hops:
        return cls(*map(np.concatenate, zip(*several, strict=True)))

    def take(self, rows: slice | Array) -> Hops:
        return Hops(*(field[rows] for field in self))


class SpeechDetector:
    """Takes samples in chunks of any size and yields the hops worth keeping."""

    def __init__(self, rate: int) -> None:
        self._hop = rate // HOPS_PER_SECOND
        self._filters = np.array(
            [_biquad(20, rate, True), _biquad(_BAND_HZ[0], rate, True), _biquad(_BAND_HZ[1], rate)]
        )
        self._state = np.zeros((3, 2))
        self._offset: float | None = None
        self._partial = np.empty(0, np.float32)  # less than one hop
        self._undecided = np.empty((0, self._hop), np.float32)
        self._energy = np.empty(0)  # of the context behind, then of the undecided hops
        self._position = 0  # of the first undecided hop

    def push(self, samples: Array) -> Iterator[Hops]:
        samples = np.concatenate([self._partial, samples])
        whole = len(samples) - len(samples) % self._hop
        self._partial = samples[whole:].copy()
        if whole == 0:
            return
        hops = samples[:whole].reshape(-1, self._hop)
        if self._offset is None:  # or a DC offset would enter the filters as a loud step
            self._offset = float(hops[0].mean(dtype=np.float64))
        energy = _filter_in_place(hops, self._offset, self._filters, self._state)
        self._undecided = np.concatenate([self._undecided, hops])
        self._energy = np.concatenate([self._energy, energy])
        while len(self._undecided) >= _BLOCK + _AHEAD:
            yield self._decide()

    def finish(self) -> Iterator[Hops]:
        while len(self._undecided):
            yield self._decide()

    def _decide(self) -> Hops:
        first = len(self._energy) - len(self._undecided)
        count = min(_BLOCK, len(self._undecided))
        block = slice(first, first + count)
        context = self._energy[: first + _BLOCK + _AHEAD]
        speech, keep = _classify(context, np.sort(context), block.start, block.stop)
        hops = Hops(
            self._undecided[:count][keep],
            self._energy[block][keep],
            speech[keep],
            self._position + np.flatnonzero(keep),
        )
        self._position += count
        self._undecided = self._undecided[count:]
        self._energy = self._energy[max(0, block.stop - _BEHIND) :]
        return hops


def loud_enough(energy: Array) -> Array:
    """Which hops count as speech, when all of `energy` (hops,) is their context."""
    return _classify(energy, np.sort(energy), 0, len(energy))[0]


def _biquad(hertz: float, rate: int, high_pass: bool = False) -> list[float]:
    """b0, b1, b2, a1, a2 of a second-order Butterworth filter. scipy.signal is slow to import."""
    k = math.tan(math.pi * hertz / rate)
    norm = 1 / (1 + math.sqrt(2) * k + k * k)
    b = [norm, -2 * norm, norm] if high_pass else [k * k * norm * tap for tap in (1, 2, 1)]
    return [*b, 2 * (k * k - 1) * norm, (1 - math.sqrt(2) * k + k * k) * norm]


@kernel
def _biquad_step(x: float, c: Array, z0: float, z1: float) -> tuple[float, float, float]:
    y = c[0] * x + z0
    return y, c[1] * x - c[3] * y + z1, c[2] * x - c[4] * y


@kernel
def _filter_in_place(hops: Array, offset: float, filters: Array, state: Array) -> Array:
    """Remove DC from `hops`, and return each hop's mean square in the speech band."""
    energy = np.empty(len(hops))
    dc, high, low = filters[0].copy(), filters[1].copy(), filters[2].copy()
    for h in range(len(hops)):
        (a0, a1), (b0, b1), (c0, c1) = state
        total = 0.0
        for i in range(hops.shape[1]):
            x, a0, a1 = _biquad_step(hops[h, i] - offset, dc, a0, a1)
            hops[h, i] = x
            x, b0, b1 = _biquad_step(x, high, b0, b1)
            x, c0, c1 = _biquad_step(x, low, c0, c1)
            total += x * x
        energy[h] = total / hops.shape[1]
        for i, z in enumerate((a0, a1, b0, b1, c0, c1)):
            state[i // 2, i % 2] = z if abs(z) > 1e-25 else 0.0  # denormals are slow
    return energy


@kernel
def _classify(energy: Array, ordered: Array, start: int, stop: int) -> tuple[Array, Array]:
    """Which of hops `start` to `stop` are speech, and which lie within the margin of speech."""
    speech = np.zeros(stop - start, np.bool_)
    keep = np.zeros(stop - start, np.bool_)
    peak = ordered[max(0, len(ordered) - _PEAK_RANK)]
    if peak <= 1e-24:
        return speech, keep
    # Padding of zeros says nothing about the noise floor of what it surrounds.
    audible = ordered[np.searchsorted(ordered, peak * _DIGITAL_SILENCE) :]
    floor = audible[len(audible) // 12]
    if peak < floor * _LEAST_RANGE:
        return speech, keep
    threshold = max(peak * _BELOW_PEAK, floor * _ABOVE_FLOOR)
    for h in range(max(1, start - _MARGIN), min(len(energy) - 1, stop + _MARGIN)):
        # Two of three hops: ignores a lone tick and bridges a lone dip.
        if (energy[h - 1 : h + 2] > threshold).sum() >= 2:
            if start <= h < stop:
                speech[h - start] = True
            keep[max(0, h - start - _MARGIN) : max(0, h - start + _MARGIN + 1)] = True
    return speech, keep
