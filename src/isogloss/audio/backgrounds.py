"""Sounds to lay under speech. Each is made for a window's `samples`, as long and at any level."""

import numpy as np
import scipy.fft

from isogloss.core.arrays import Array

_HARMONICS, _PERIOD = 8, 512  # of a tone's wave table, and its length


def noise(samples: Array, rate: int, random: np.random.Generator) -> Array:
    """Steady noise, from a hiss to a rumble."""
    size = scipy.fft.next_fast_len(len(samples), real=True)
    spectrum = scipy.fft.rfft(random.standard_normal(size, np.float32))
    spectrum *= (np.fft.rfftfreq(size, 1 / rate) + 100) ** -random.uniform(-0.5, 1.2)
    return np.asarray(scipy.fft.irfft(spectrum, size)[: len(samples)])


def babble(samples: Array, rate: int, random: np.random.Generator) -> Array:
    """A few people talking: the speech itself backwards, at several pitches. It has no words."""
    times, total = np.arange(len(samples)), np.zeros(len(samples))
    for _ in range(random.integers(2, 6)):
        places = times * random.uniform(0.8, 1.25) + random.integers(len(times))
        total += np.interp(places % len(times), times, samples[::-1])
    return total


def music(samples: Array, rate: int, random: np.random.Generator) -> Array:
    """Three instruments that play random notes, each to a beat of its own."""
    total = np.zeros(len(samples))
    for _ in range(3):
        within, beats = np.modf(np.arange(len(samples)) / (rate * random.uniform(0.15, 1)))
        notes = 110 * 2 ** (random.integers(0, 36, int(beats[-1]) + 1) / 12)
        tone = _tone(notes[beats.astype(int)] / rate, random)
        total += tone * np.exp(-within * random.uniform(0, 4))
    return total


def hum(samples: Array, rate: int, random: np.random.Generator) -> Array:
    """The mains, with its harmonics."""
    return _tone(np.full(len(samples), random.choice([50, 60]) / rate), random)


def _tone(cycles_per_sample: Array, random: np.random.Generator) -> Array:
    harmonics = random.random(_HARMONICS) / np.arange(1, _HARMONICS + 1)
    wave = np.fft.irfft(np.r_[0, harmonics], _PERIOD)
    return np.asarray(wave[(np.cumsum(cycles_per_sample) * _PERIOD).astype(int) % _PERIOD])
