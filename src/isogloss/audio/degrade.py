"""Simulated rooms, microphones and codecs, so that training cannot lean on the real ones.

Each fault takes samples, their rate in Hz and a random generator. It gives as many samples, with
the speech where it was: training compares a window with its copy.
"""

import io
from collections.abc import Callable

import av
import numpy as np
import scipy.fft

from isogloss.audio import backgrounds
from isogloss.audio.filtering import as_loud, filtered, resynthesised, short_spectra
from isogloss.audio.retime import retime
from isogloss.audio.speech import HOPS_PER_SECOND
from isogloss.audio.windows import Window
from isogloss.core.arrays import Array

Fault = Callable[[Array, int, np.random.Generator], Array]

_BACKGROUNDS: dict[Fault, float] = {
    backgrounds.noise: 0.55,
    backgrounds.babble: 0.2,
    backgrounds.music: 0.2,
    backgrounds.hum: 0.05,
}
# An encoder, its container, its bit rates, and its fastest setting that still sounds like it.
_CODECS = [
    ("libopus", "ogg", (6_000, 8_000, 11_000, 14_000), "0"),
    ("libmp3lame", "matroska", (16_000, 24_000), "7"),
]


def degrade(window: Window, random: np.random.Generator) -> Window:
    """The same speech through a random channel, at the same times and the same level."""
    samples = window.samples
    for fault, chance in FAULTS.items():
        if random.random() < chance:
            samples = as_loud(fault(samples, window.rate, random), window.samples)
    return window._replace(samples=samples)


def restyle(window: Window, random: np.random.Generator) -> Window:
    """The same words at another tempo and pitch, and half of the time in a quieter place."""
    if random.random() < 0.5:
        quieter = _suppress_noise(window.samples, window.rate, random)
        window = window._replace(samples=as_loud(quieter, window.samples))
    return retime(window, random)


def _suppress_noise(samples: Array, rate: int, random: np.random.Generator) -> Array:
    """As phones do: what lies near a frequency's quietest level is turned down."""
    spectra = short_spectra(samples, rate)
    power = np.abs(spectra) ** 2
    floor = np.quantile(power, 0.2, axis=0) * random.uniform(4, 12) + 1e-12
    gains = np.maximum(power / (power + floor), 0.02) ** random.uniform(1, 2)
    return resynthesised(spectra * gains)[: len(samples)]


def _reverberate(samples: Array, rate: int, random: np.random.Generator) -> Array:
    """The direct sound, and then either a room's diffuse decay or a few distinct echoes."""
    if random.random() < 0.5:
        length = round(rate * random.uniform(0.1, 0.7))  # for 60 dB
        response = random.standard_normal(length) * 10 ** (-3 * np.arange(length) / length)
        response *= 10 ** (-random.uniform(0, 15) / 20) / np.linalg.norm(response)
    else:
        response, echoes = np.zeros(rate // 5), random.integers(1, 6)
        delays = random.integers(rate * 3 // 1000, len(response), echoes)
        response[delays] = random.uniform(0.1, 0.6, echoes)
    response[0] = 1
    return filtered(samples, rate, lambda hertz: scipy.fft.rfft(response, 2 * len(hertz) - 2))


def _add_background(samples: Array, rate: int, random: np.random.Generator) -> Array:
    make = list(_BACKGROUNDS)[random.choice(len(_BACKGROUNDS), p=list(_BACKGROUNDS.values()))]
    sound = filtered(make(samples, rate, random), rate, lambda hertz: _bands(hertz, 8, 5, random))
    return np.asarray(samples + as_loud(sound, samples) * 10 ** (-random.uniform(8, 30) / 20))


def _colour(samples: Array, rate: int, random: np.random.Generator) -> Array:
    """A microphone's response: a gain for each octave, and a smaller one for each third."""
    return filtered(
        samples, rate, lambda hertz: _bands(hertz, 8, 5, random) * _bands(hertz, 22, 3, random)
    )


def _narrow(samples: Array, rate: int, random: np.random.Generator) -> Array:
    """A loss of bass, and of treble by a slope that may be gentle or sheer."""
    low, high = random.uniform(20, 450), 2_500 * 3 ** random.random()
    slope = random.choice([4, 8, 16, 64])
    return filtered(
        samples,
        rate,
        lambda hertz: ((1 + (low / (hertz + 1)) ** 4) * (1 + (hertz / high) ** slope)) ** -0.5,
    )


def _compress(samples: Array, rate: int, random: np.random.Generator) -> Array:
    """Automatic gain, which turns loud sounds down at once and recovers slowly."""
    hop = rate // HOPS_PER_SECOND
    energy = np.square(samples).reshape(-1, hop).mean(axis=1)
    held = np.convolve(energy, np.exp(-np.arange(30) / random.uniform(2, 10)))[: len(energy)]
    threshold = held.mean() * 10 ** random.uniform(-2.5, -0.5) + 1e-12
    gains = (1 + held / threshold) ** -random.uniform(0.2, 0.45)
    hops = np.arange(len(samples)) / hop - 0.5
    return np.asarray(samples * np.interp(hops, np.arange(len(gains)), gains))


def _overdrive(samples: Array, rate: int, random: np.random.Generator) -> Array:
    return np.asarray(np.tanh(samples / (samples.std() * random.uniform(1, 4) + 1e-12)))


def _encode(samples: Array, rate: int, random: np.random.Generator) -> Array:
    """Through a lossy codec and back. The container takes out the codec's delay."""
    codec, container, bit_rates, effort = _CODECS[random.integers(len(_CODECS))]
    frame = av.AudioFrame.from_ndarray(samples[None], "flt", "mono")
    frame.sample_rate, frame.pts = rate, 0
    file = io.BytesIO()
    with av.open(file, "w", container) as output:
        stream = output.add_stream(codec, rate, {"compression_level": effort}, layout="mono")
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.bit_rate = int(random.choice(bit_rates))
        output.mux(stream.encode(frame) + stream.encode(None))
    resampler = av.AudioResampler("flt", "mono", rate)
    with av.open(io.BytesIO(file.getvalue()), "r", container) as source:
        frames = [x for own in (*source.decode(audio=0), None) for x in resampler.resample(own)]
    decoded = [own.to_ndarray()[0] for own in frames]
    return np.concatenate([*decoded, np.zeros_like(samples)])[: len(samples)]


# In the order in which a sound meets them, each with its chance. Noise is suppressed first, since
# that stands for a quieter place than the corpus was recorded in.
FAULTS: dict[Fault, float] = {
    _suppress_noise: 0.25,
    _reverberate: 0.45,
    _add_background: 0.55,
    _colour: 0.55,
    _narrow: 0.45,
    _compress: 0.3,
    _overdrive: 0.15,
    _encode: 0.35,
}


def _bands(hertz: Array, count: int, decibels: float, random: np.random.Generator) -> Array:
    """Random gains at `count` pitches from 64 to 8,192 Hz, joined smoothly."""
    gains = random.normal(0, decibels, count)
    return np.asarray(10 ** (np.interp(np.log2(hertz + 1), np.linspace(6, 13, count), gains) / 20))
