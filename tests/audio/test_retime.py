import numpy as np
import pytest

from isogloss.audio.retime import retime
from isogloss.audio.windows import Window


def tone_then_pause(rate, hops):
    times = np.arange(hops * rate // 100) / rate
    samples = np.sin(2 * np.pi * 500 * times) * (times < hops / 200)
    return Window(samples.astype(np.float32), rate, np.arange(hops) < hops / 2, 7 + np.arange(hops))


@pytest.mark.parametrize("rate", [8000, 16_000])
def test_tempo_and_pitch_change_apart_and_the_marks_follow_the_sound(rate):
    window, changes = tone_then_pause(rate, 300), []
    for seed in range(12):
        copy = retime(window, np.random.default_rng(seed))
        hertz = np.abs(np.fft.rfft(copy.samples)).argmax() * rate / len(copy.samples)
        changes.append([300 / len(copy.speech), hertz / 500])
        loud = copy.samples.reshape(len(copy.speech), -1).std(axis=1) > 0.2
        assert np.mean(loud == copy.speech) > 0.97
        assert copy.positions[0] == 7 and copy.positions[-1] >= 305
    tempo, pitch = np.transpose(changes)
    assert 0.66 < tempo.min() < 0.8 and 1.1 < tempo.max() < 1.23
    assert 0.88 < pitch.min() < 0.95 and 1.05 < pitch.max() < 1.13
    assert abs(np.corrcoef(tempo, pitch)[0, 1]) < 0.7


@pytest.mark.parametrize("hops", [1, 3, 2880])
def test_any_window_keeps_some_speech_and_fits_whisper(hops):
    for seed in range(4):
        copy = retime(tone_then_pause(8000, hops), np.random.default_rng(seed))
        assert copy.speech.any() and len(copy.samples) == 80 * len(copy.speech) <= 30 * 8000
        assert np.isfinite(copy.samples).all()
