import numpy as np
import pytest
from helpers import SPEECH, decode, windows
from scipy.signal import correlate

from isogloss.audio.degrade import FAULTS, degrade


@pytest.fixture(scope="module", params=[8000, 16_000])
def window(request):
    return windows(decode(SPEECH, request.param), request.param)[0]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.__name__)
def test_a_fault_changes_the_sound_and_leaves_the_speech_where_it_was(window, fault):
    for seed in range(8):
        changed = fault(window.samples, window.rate, np.random.default_rng(seed))
        assert changed.shape == window.samples.shape
        assert 0.2 < np.corrcoef(changed, window.samples)[0, 1] < 0.99999
        lag = correlate(changed, window.samples).argmax() - len(changed) + 1
        assert abs(lag) <= window.rate / 1000


def test_a_copy_has_the_same_level_and_marks_and_depends_on_its_seed_alone(window):
    for seed in range(10):
        copy, again = (degrade(window, np.random.default_rng(seed)) for _ in range(2))
        assert copy.samples.dtype == np.float32
        assert copy.samples.std() == pytest.approx(window.samples.std(), rel=1e-3)
        np.testing.assert_array_equal(copy.samples, again.samples)
        np.testing.assert_array_equal(copy.speech, window.speech)


@pytest.mark.parametrize("hops", [1, 3])
@pytest.mark.parametrize("level", [0, 1])
def test_scraps_and_silence_come_through(window, hops, level):
    samples = level * window.samples[4000 : 4000 + hops * window.rate // 100]
    for seed in range(20):
        copy = degrade(window._replace(samples=samples), np.random.default_rng(seed))
        assert copy.samples.shape == samples.shape
        assert np.isfinite(copy.samples).all()
