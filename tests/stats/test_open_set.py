import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from isogloss.stats.calibration import Calibration
from isogloss.stats.open_set import Examples, OpenSet, cues, fit_kind, probability

PLAIN = Calibration.identity(1, 4)


def examples(lead, level, count, seed=0):
    random = np.random.default_rng(seed)
    rows = np.c_[random.normal([lead, level], 1, (count, 2)), np.ones((count, 2))]
    return Examples(rows, np.full(count, 1 / count), count)


def test_the_lead_is_over_the_mean_of_the_dialects_that_were_there():
    scores, seconds = np.array([[[5.0, 1, 3, 0]]]), np.ones(1)
    assert cues(PLAIN, scores, seconds)[0, :2] == pytest.approx([5 - 4 / 3, 9])
    assert cues(PLAIN, scores, seconds, np.arange(4)[None] == 0)[0, 0] == pytest.approx(2.5)


@pytest.mark.parametrize("with_level", [True, False])
def test_the_evidence_is_that_of_a_balanced_logistic_regression(with_level):
    known, others = examples(6, 3, 3000), examples(4.5, 2, 1000, seed=1)
    rows = np.r_[known.cues, others.cues]
    used = rows[:, : 1 + with_level]
    peer = LogisticRegression(alpha=1e-10, class_weight="balanced").fit(
        used, np.arange(4000) >= 3000
    )
    evidence = OpenSet((fit_kind(known, others, with_level),)).evidence(rows)
    np.testing.assert_allclose(evidence, peer.decision_function(used), atol=0.05)


def test_a_clear_lead_never_speaks_for_another_dialect():
    assert fit_kind(examples(2, 0, 200), examples(5, 0, 200, seed=1), False)[0] == 0


def test_kinds_mix_as_likelihoods_and_priors_follow_bayes():
    detector = OpenSet(((0, 0, 0, np.log(6)), (0, 0, 0, np.log(2))))
    evidence = detector.evidence(np.ones((1, 4)))
    assert [probability(evidence, prior)[0] for prior in (0, 0.2)] == pytest.approx([0, 0.5])


@pytest.mark.parametrize("separation", [0, 1.5, 3, 8])
def test_the_default_prior_spares_the_known_dialects(separation):
    known, others = examples(separation, 0, 2000), examples(0, 0, 2000, seed=1)
    detector = OpenSet((fit_kind(known, others, False),))
    detector = detector.sparing(known.cues, np.ones(2000), np.zeros(2000, bool), known.weights)
    other = probability(detector.evidence(examples(separation, 0, 5000, 2).cues), detector.prior)
    assert np.mean(other > 0.5) < 0.08
    assert np.median(other) < 0.035
    caught = np.mean(probability(detector.evidence(others.cues), detector.prior) > 0.5)
    assert caught > 0.85 if separation >= 3 else caught < 0.5
