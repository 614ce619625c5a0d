import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from isogloss.stats import metrics
from isogloss.stats.calibration import balanced_weights, fit_calibration


def simulate(random, truth, strengths, seconds=None):
    """Each system's noise falls with duration, and its scale and offsets are arbitrary."""
    seconds = np.full(len(truth), 5.0) if seconds is None else seconds
    labels = truth.max() + 1
    noise = random.normal(size=(len(truth), len(strengths), labels))
    scores = np.eye(labels)[truth][:, None] * np.array(strengths)[:, None]
    scores = scores + noise * np.sqrt(0.3 + 3 / seconds)[:, None, None]
    return scores * 0.01 + np.arange(labels) * 0.3 - 40, seconds


def fit(scores, seconds, truth):
    return fit_calibration(scores, seconds, truth, np.arange(len(truth)))


def test_two_classes_match_logistic_regression():
    random = np.random.default_rng(0)
    truth = (random.random(4000) < 0.2).astype(int)
    scores, seconds = simulate(random, truth, [1, 0.6])
    differences = 100 * (scores[:, :, 1] - scores[:, :, 0]) - 30
    peer = LogisticRegression(alpha=1e-10, class_weight="balanced").fit(differences, truth)
    ours = softmax(fit(scores, seconds, truth)(scores, seconds), axis=1)
    np.testing.assert_allclose(ours, peer.predict_proba(differences), atol=0.01)


def test_short_speech_is_less_sure_and_both_are_calibrated():
    random = np.random.default_rng(1)
    truth = random.integers(0, 3, 8000)
    scores, seconds = simulate(random, truth, [1.3], random.choice([2.0, 30.0], 8000))
    calibration = fit(scores, seconds, truth)
    short, long = calibration(scores[[0, 0]], np.array([2.0, 30.0]))
    assert np.ptp(long) > 2 * np.ptp(short)
    assert short.argmax() == long.argmax()
    for own in (seconds == 2, seconds == 30):
        assert metrics.plain(metrics.ece, calibration(scores, seconds)[own], truth[own]) < 0.03


def test_uneven_classes_leave_no_prior_behind():
    random = np.random.default_rng(2)
    truth = np.repeat([0, 1], [1200, 100])
    calibration = fit(*simulate(random, truth, [1]), truth)
    even = np.arange(4000) % 2
    answers = calibration(*simulate(random, even, [1])).argmax(axis=1)
    assert answers.mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("speakers", [15, 300])
def test_fusing_useless_systems_costs_little(speakers):
    losses = []
    for seed in range(10):
        random = np.random.default_rng(seed)
        truth, test = np.arange(speakers * 4) % 3, np.arange(3000) % 3
        (scores, seconds), fresh = (simulate(random, t, [2, 0, 0.2]) for t in (truth, test))
        who = np.arange(len(truth)) % speakers
        fused = fit_calibration(scores, seconds, truth, who)(*fresh)
        alone = fit_calibration(scores[:, :1], seconds, truth, who)(fresh[0][:, :1], fresh[1])
        losses.append(np.diff([metrics.plain(metrics.accuracy, x, test) for x in (fused, alone)]))
    assert np.mean(losses) < 0.015


def test_ten_perfect_speakers_do_not_give_certainty():
    truth = np.arange(10) % 2
    scores, seconds = np.eye(2)[truth][:, None], np.full(10, 5.0)
    sureness = softmax(fit(scores, seconds, truth)(scores, seconds), axis=1).max()
    assert 0.85 < sureness < 0.95


def test_a_talkative_speaker_does_not_own_a_class():
    weights = balanced_weights(np.repeat([0, 1], [101, 1]), np.repeat([0, 1, 2], [100, 1, 1]))
    assert [weights[:100].sum(), *weights[100:]] == pytest.approx([5 / 11, 0.5 / 11, 0.5])
