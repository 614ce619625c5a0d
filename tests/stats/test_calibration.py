import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from isogloss.stats import metrics
from isogloss.stats.calibration import balanced_weights, channel_shifts, fit_calibration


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


def test_shifts_of_the_channels_are_told_from_what_any_copy_loses():
    random = np.random.default_rng(0)
    truth, sites = random.integers(0, 2, (2, 2000))
    real = np.array([[[0.3, -0.3]], [[-0.1, 0.1]]])
    changes = real[sites] - 0.5 * np.eye(2)[truth][:, None] + random.normal(0, 0.1, (2000, 1, 2))
    found = channel_shifts(changes, truth, sites)
    np.testing.assert_allclose(found[0] - found[1], real[0] - real[1], atol=0.02)


def test_a_system_that_hears_the_channel_takes_it_out_of_another():
    random = np.random.default_rng(0)
    truth, seconds = random.integers(0, 4, 3000), np.full(3000, 5.0)
    dialect = np.eye(4)[:, None] * np.array([1.0, 0.1])[:, None]
    shifts = np.eye(4)[:, None] * np.array([1.0, 3.0])[:, None]
    clean = dialect[truth] + random.normal(0, 0.3, (3000, 2, 4))

    def swapped_accuracy(**known):
        calibration = fit_calibration(
            clean + shifts[truth], seconds, truth, np.arange(3000), **known
        )
        answers = calibration(clean + shifts[(truth + 1) % 4], seconds).argmax(axis=1)
        return np.mean(answers == truth)

    assert swapped_accuracy() < 0.1
    assert swapped_accuracy(shifts=shifts) > np.mean(clean[:, 0].argmax(axis=1) == truth) - 0.03
