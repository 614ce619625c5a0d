import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import NearestCentroid

from isogloss.stats import confound


def test_accuracy_is_scikit_learns_leave_one_out_nearest_centroid():
    truth = np.repeat([0, 1, 2], [5, 9, 20])
    view = np.random.default_rng(0).normal(size=(34, 4)) + 0.7 * truth[:, None]
    points = confound._whitened(view)
    answers = cross_val_predict(NearestCentroid(), points, truth, cv=LeaveOneOut())
    assert confound.predictability([view], truth).accuracy == pytest.approx(
        balanced_accuracy_score(truth, answers)
    )


def test_trying_many_views_keeps_the_false_alarm_rate(monkeypatch):
    monkeypatch.setattr(confound, "PERMUTATIONS", 99)
    random, truth = np.random.default_rng(0), np.arange(30) % 3
    values = [
        confound.predictability(random.normal(size=(8, 30, 3)), truth, i).p_value
        for i in range(200)
    ]
    assert 0.03 < np.mean(np.array(values) <= 0.1) < 0.15


def test_the_least_p_value():
    assert confound.least_p_value(np.arange(6) % 2) == pytest.approx(2 / 20)
