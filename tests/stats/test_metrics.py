import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import softmax
from sklearn import metrics as peer

from isogloss.stats import metrics
from isogloss.stats.metrics import plain


@pytest.fixture(params=range(3))
def trials(request):
    random = np.random.default_rng(request.param)
    truth = random.choice(4, 400, p=[0.5, 0.3, 0.15, 0.05])
    return random.normal(size=(400, 4)) + 1.5 * np.eye(4)[truth], truth


def ratios(scores):
    p = np.exp(scores)
    return np.log(p / ((p.sum(axis=1, keepdims=True) - p) / (p.shape[1] - 1)))


def test_against_scikit_learn(trials):
    scores, truth = trials
    answers, balance = scores.argmax(axis=1), 1 / np.bincount(truth)[truth]
    expected = {
        "accuracy": peer.accuracy_score(truth, answers),
        "balanced_accuracy": peer.balanced_accuracy_score(truth, answers),
        "macro_f1": peer.f1_score(truth, answers, average="macro"),
        "cllr": peer.log_loss(truth, softmax(scores, axis=1), sample_weight=balance) / np.log(2),
    }
    for name, value in expected.items():
        assert plain(metrics.METRICS[name], scores, truth) == pytest.approx(value)
    assert (metrics.confusion(scores, truth) == peer.confusion_matrix(truth, answers)).all()


def test_open_set_cavg_is_the_lre07_sum_over_pairs(trials):
    scores, truth = trials  # the last column is out of set
    cost, likelihoods = 0.0, np.exp(scores)
    for target in range(3):
        priors = np.array([0.15, 0.15, 0.15, 0.2])
        priors[target] = 0.5
        accepted = priors[target] * likelihoods[:, target] > likelihoods @ priors / 2
        for k in range(4):
            cost += priors[k] * np.mean(accepted[truth == k] != (k == target)) / 3
    assert plain(metrics.open_set_cavg, scores, truth) == pytest.approx(cost)


@pytest.mark.parametrize("decimals", [0, 8])
def test_equal_error_rate_is_where_the_roc_crosses(trials, decimals):
    values, target = trials[0][:, 0].round(decimals), trials[1] == 0
    false_alarms, hits, _ = peer.roc_curve(target, values)
    expected = brentq(lambda x: 1 - x - np.interp(x, false_alarms, hits), 0, 1)
    ours = metrics.equal_error_rate(values, target, np.ones((1, 400)))
    assert ours[0] == pytest.approx(expected, abs=1e-6)


def test_cavg_follows_the_lre07_formula(trials):
    scores, truth = trials
    accepted = ratios(scores) > 0
    costs = [
        0.5 * (1 - accepted[truth == k, k].mean())
        + 0.5 * np.mean([accepted[truth == j, k].mean() for j in range(4) if j != k])
        for k in range(4)
    ]
    assert plain(metrics.cavg, scores, truth) == pytest.approx(np.mean(costs))
    np.testing.assert_allclose(metrics.detection_ratios(scores), ratios(scores))


def test_calibration_error_by_hand():
    scores = np.log([[0.9, 0.1]] * 4 + [[0.35, 0.65]] * 2)
    expected = 4 / 6 * (0.9 - 0.75) + 2 / 6 * (1 - 0.65)
    assert plain(metrics.ece, scores, np.array([0, 0, 0, 1, 1, 1])) == pytest.approx(expected)


def test_knowing_nothing():
    scores, truth = np.zeros((30, 3)), np.arange(30) % 3
    assert plain(metrics.cllr, scores, truth) == pytest.approx(np.log2(3))
    assert plain(metrics.eer, scores, truth) == pytest.approx(0.5)


@pytest.mark.parametrize("name", metrics.METRICS)
def test_a_weight_equals_repeating_the_row(trials, name):
    scores, truth = trials
    counts = np.random.default_rng(0).integers(0, 4, len(truth))
    repeated = plain(metrics.METRICS[name], scores.repeat(counts, axis=0), truth.repeat(counts))
    assert metrics.METRICS[name](scores, truth, counts[None])[0] == pytest.approx(repeated)
