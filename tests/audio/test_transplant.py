import numpy as np
import pytest
from helpers import DEMO, decode, windows
from scipy.signal import fftconvolve, lfilter

from isogloss.audio.transplant import Response, Transplant, background, cepstrum, levels

RATE, SILENCE = 16_000, np.zeros(100, np.float32)


def with_echo(window, delay, gain):
    taps = np.r_[1, np.zeros(delay - 1), gain]
    return window._replace(samples=lfilter(taps, 1, window.samples).astype(np.float32))


def response_of(some):
    return Response.of(np.array([cepstrum(x) for x in some]))


def gain_at(delay, changed, original):
    """The echo's share of `changed`, by least squares against the original samples."""
    late = np.r_[np.zeros(delay), original.samples[:-delay]]
    direct, echo = np.linalg.lstsq(np.c_[original.samples, late], changed.samples)[0]
    return echo / direct


@pytest.fixture(scope="module")
def speech():
    paths = sorted((DEMO.parent / "audio").glob("*-0.opus"))[::4]
    return [windows(decode(path))[0] for path in paths]


@pytest.mark.parametrize(("delay", "gain"), [(400, 0.3), (1500, 0.45), (2200, -0.2)])
def test_an_echo_is_carried_to_other_speech_and_taken_from_its_own(speech, delay, gain):
    random, (first, *rest) = np.random.default_rng(0), speech
    dry = response_of(rest)
    wet = response_of(with_echo(x, delay, gain) for x in rest)
    assert np.abs(wet.mean - dry.mean).argmax() == delay
    added = Transplant(dry, wet, SILENCE)(first, random)
    assert gain_at(delay, added, first) == pytest.approx(gain, rel=0.35)
    removed = Transplant(wet, dry, SILENCE)(with_echo(first, delay, gain), random)
    assert abs(gain_at(delay, removed, first)) < 0.35 * abs(gain)


def test_a_room_is_carried_over_though_its_echoes_differ_for_each_speaker(speech):
    random = np.random.default_rng(0)

    def in_room(window):
        taps = np.r_[1, random.normal(0, 0.03, 4000) * np.exp(-np.arange(4000) / 800)]
        return window._replace(samples=fftconvolve(window.samples, taps)[: len(window.samples)])

    def unexplained(change):
        """The share of the power that is not the direct sound."""
        return np.mean([1 - np.corrcoef(change(x).samples, x.samples)[0, 1] ** 2 for x in speech])

    move = Transplant(response_of(speech), response_of(map(in_room, speech)), SILENCE)
    assert unexplained(lambda x: move(x, random)) == pytest.approx(unexplained(in_room), rel=0.4)


def test_a_hum_is_carried_over_and_the_donors_speech_is_not(speech):
    first, donor = speech[:2]
    hum = np.sin(2 * np.pi * 1000 * np.arange(len(donor.samples)) / RATE, dtype=np.float32)
    hum *= 0.2 * donor.samples.std()
    sound = background(donor._replace(samples=donor.samples + hum))
    power = np.abs(np.fft.rfft(sound)) ** 2
    assert (
        power[np.abs(np.fft.rfftfreq(len(sound), 1 / RATE) - 1000) < 60].sum() > 0.7 * power.sum()
    )
    same = response_of([first])
    copy = Transplant(same, same, sound)(first, np.random.default_rng(0))
    assert copy.samples.std() == pytest.approx(first.samples.std(), rel=1e-3)
    assert (levels(copy) - levels(first))[0].max() > np.log(100)
    assert copy.speech.sum() < first.speech.sum()


@pytest.mark.parametrize("rate", [8000, 16_000])
@pytest.mark.parametrize("hops", [2, 5, 150])
def test_a_short_window_can_be_measured_and_moved(speech, rate, hops):
    whole = speech[0]
    samples = whole.samples[6400 : 6400 + hops * rate // 100]
    window = whole._replace(samples=samples, rate=rate, speech=np.ones(hops, bool))
    own = response_of([window])
    copy = Transplant(own, Response(0 * own.mean, own.variance), background(window))(
        window, np.random.default_rng(0)
    )
    assert copy.samples.shape == samples.shape and copy.speech.any()
    assert np.isfinite(copy.samples).all() and np.isfinite(levels(window)).all()
