import numpy as np
import pytest
import sounds
from helpers import SPEECH, decode, long_speech, windows

from isogloss.audio.windows import Analysis, Windower


@pytest.fixture(scope="module")
def speech():
    return long_speech(10)


@pytest.mark.parametrize("seed", range(5))
def test_chunking_changes_nothing(speech, seed):
    random = np.random.default_rng(seed)
    chunks = np.split(speech, np.sort(random.integers(0, len(speech), 3 * 4**seed)))
    for ours, expected in zip(Windower(Analysis(16_000)).run(chunks), windows(speech), strict=True):
        np.testing.assert_array_equal(ours.positions, expected.positions)
        np.testing.assert_array_equal(ours.samples, expected.samples)


@pytest.mark.parametrize(("gain", "offset"), [(1e-4, 0), (32768, 0), (1, 0.4)])
def test_level_and_dc_change_nothing(speech, gain, offset):
    for ours, expected in zip(windows(speech * gain + offset), windows(speech), strict=True):
        np.testing.assert_array_equal(ours.speech, expected.speech)
        np.testing.assert_allclose(ours.samples, expected.samples, atol=1e-4)


def test_windows_are_about_ten_seconds_and_lose_no_speech(speech):
    cut = windows(speech)
    assert all(850 <= len(window.speech) <= 1150 for window in cut[:-1])
    assert 300 <= len(cut[-1].speech) < 1450
    positions = np.concatenate([window.positions for window in cut])
    assert (np.diff(positions) > 0).all()
    power = (speech[: len(speech) // 160 * 160].reshape(-1, 160) ** 2).sum(axis=1)
    assert power[positions].sum() > 0.999 * power.sum()


def test_a_long_noisy_pause_is_left_out():
    clip = decode(SPEECH)
    samples = np.concatenate([clip, np.zeros(30 * 16_000), clip])
    samples += np.random.default_rng(0).normal(0, 0.002, len(samples))
    (window,) = windows(samples)
    assert window.speech_seconds == pytest.approx(2 * windows(clip)[0].speech_seconds, rel=0.15)
    assert np.diff(window.positions).max() > 2900


def test_a_quiet_speaker_after_a_loud_one_is_heard(speech):
    both = windows(np.concatenate([speech, speech * 0.05]))
    alone = sum(window.speech_seconds for window in windows(speech))
    assert sum(window.speech_seconds for window in both) > 1.8 * alone


@pytest.mark.parametrize("kind", [sounds.steady_noise, sounds.tone])
@pytest.mark.parametrize("seed", range(4))
def test_steady_sounds_are_not_speech_even_between_zeros(kind, seed):
    assert windows(np.pad(sounds.make(kind, 6, seed), 16_000 * (seed % 2))) == []


@pytest.mark.parametrize("count", [0, 1, 159, 161, 1000])
def test_scraps(count):
    assert sum(w.speech_seconds for w in windows(decode(SPEECH)[8000 : 8000 + count])) < 0.1
