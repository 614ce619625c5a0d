import numpy as np
import pytest
from scipy import stats
from scipy.sparse import csc_array

from isogloss.stats import markers
from isogloss.stats.markers import SHUFFLES, Evidence, Likeness, listed

TRUTH = np.arange(36) % 3
EVERYONE = np.arange(36)


def test_false_discovery_rates_are_those_of_the_slow_formula():
    random = np.random.default_rng(0)
    observed = np.r_[random.normal(size=40), random.normal(4, 1, 10)]
    shuffled = random.normal(size=(SHUFFLES, 50))

    def rate(least):
        return (1 + (shuffled * 1.0001 >= least).sum()) / (1 + SHUFFLES) / (observed >= least).sum()

    expected = [min([1, *(rate(t) for t in observed if 0 < t <= x)]) for x in observed]
    np.testing.assert_allclose(markers.false_discovery_rates(observed, shuffled), expected)


@pytest.mark.parametrize(("kind", "dims"), [(Evidence, 3), (Likeness, 40)])
def test_firmness_is_in_deviations_of_chance(kind, dims):
    random = np.random.default_rng(1)
    feature = kind(EVERYONE[3:], random.normal(size=(33, dims)))
    members = np.stack([np.eye(3)[random.permutation(TRUTH)] for _ in range(4000)], axis=1)
    found = feature.firmness(members)
    assert abs(found.mean()) < 0.05 and found.std() == pytest.approx(1, abs=0.05)


def test_evidence_is_the_point_biserial_correlation():
    values = np.random.default_rng(2).normal(size=(36, 3))
    (found,) = Evidence(EVERYONE, values).firmness(np.eye(3)[TRUTH][:, None])
    expected = [stats.pearsonr(values[:, k], k == TRUTH).statistic * 35**0.5 for k in range(3)]
    np.testing.assert_allclose(found, expected)


def test_nobody_is_judged_by_their_own_frames():
    """With so many dimensions, a speaker would always be nearest to a mean that included them."""
    random = np.random.default_rng(3)
    margins = [
        Likeness(EVERYONE, random.normal(size=(36, 500))).margins(TRUTH, 0) for _ in range(50)
    ]
    assert np.mean(np.array(margins)[:, TRUTH == 0] > 0) == pytest.approx(0.5, abs=0.1)


def test_chance_is_seldom_listed_and_a_planted_marker_is():
    runs, listing = 60, 0
    for seed in range(runs + 1):
        random, planted = np.random.default_rng(1000 + seed), (seed == runs) * (TRUTH == 1)
        counts = random.poisson(random.gamma(0.5, 1, (36, 200))).astype(float)
        vectors, evidence = random.normal(size=(20, 36, 30)), random.normal(size=(20, 36, 3))
        counts[:, 7] += 4 * planted
        vectors[7, :, :10] += 2 * planted[:, None]
        evidence[7, :, 1] += 3 * planted
        usage = markers.used_more(csc_array(counts), TRUTH, np.ones(36), 3)
        rates = [
            markers.said_differently([kind(EVERYONE, x) for x in values], TRUTH, 3)
            for kind, values in ((Likeness, vectors), (Evidence, evidence))
        ]
        listing += any(listed(own, 3).any() for own in (usage.false_rates, *rates))
    assert listing - 1 <= runs / 10
    assert listed(usage.false_rates, 3)[7] and usage.labels[7] == 1
    assert all(listed(own, 3)[7, 1] for own in rates)


def test_what_only_one_half_shows_is_no_marker():
    counts = np.zeros((36, 2))
    counts[np.flatnonzero(TRUTH == 0)[::2], 0] = counts[np.flatnonzero(TRUTH == 0)[:6], 1] = 1
    leads = markers.used_more(csc_array(counts), TRUTH, np.ones(36), 3).leads
    assert leads[0] == 0 and leads[1] > 3
