import runpy

import numpy as np
import pytest
from helpers import ROOT
from scipy.stats import binomtest

from isogloss.stats import intervals, metrics

SIMULATION = runpy.run_path(ROOT / "benchmarks/interval_coverage.py")


def answers(right, speakers=None):
    """Trials of one dialect, of which these are right."""
    scores = 3.0 * np.column_stack([right, ~right])
    speakers = np.arange(len(right)) if speakers is None else speakers
    return scores, np.zeros(len(right), int), speakers, np.ones(len(right))


@pytest.mark.parametrize(
    ("right", "count"), [(3, 3), (9, 9), (0, 9), (29, 30), (50, 100), (400, 400)]
)
def test_with_a_recording_for_each_speaker_it_is_nearly_clopper_pearson(right, count):
    expected = binomtest(right, count).proportion_ci()
    _, low, high = intervals.interval(metrics.accuracy, *answers(np.arange(count) < right))
    assert (low, high) == pytest.approx(expected, abs=0.15 * (expected.high - expected.low))


def test_two_speakers_who_do_equally_well_leave_much_doubt():
    trials = answers(np.arange(72) % 36 < 31, np.arange(72) // 36)
    value, low, high = intervals.interval(metrics.accuracy, *trials)
    assert value == pytest.approx(0.861, abs=0.001) and low < 0.3 and high > 0.95


def test_repeating_a_speakers_recordings_does_not_narrow_the_interval():
    trials = answers(np.random.default_rng(0).random(200) < 0.7)
    repeated = (x.repeat(5, axis=0) for x in trials)
    assert intervals.interval(metrics.accuracy, *repeated) == pytest.approx(
        intervals.interval(metrics.accuracy, *trials)
    )


@pytest.mark.parametrize(("count", "exceeds"), [(3, False), (12, True)])
def test_a_lead_on_a_few_speakers_is_within_noise(count, exceeds):
    first, second = (
        intervals.replicates(metrics.accuracy, *answers(np.arange(40) >= wrong))
        for wrong in (0, count)
    )
    assert (first.less(second).interval()[0] > 0) == exceeds


@pytest.mark.parametrize("speakers", [3, 10, 100])
@pytest.mark.parametrize("scene", [(2, -2.0, 1), (2, 4.0, 12, 0.08), (6, 1.0, 12), (2, 4.0, 1)])
def test_coverage(scene, speakers):
    scene = SIMULATION["Scene"](*scene)
    assert SIMULATION["coverage"](scene, speakers, "balanced_accuracy", 150)[0] >= 0.93
