import numpy as np
import pytest
from sklearn.linear_model import RidgeClassifier

from isogloss.stats.nuisance import Suppression, scatter

MIXTURES, DIMS = 12, 20


def learned(differences, strength=5):
    rotation = Suppression.rotation(*scatter(differences.reshape(-1, MIXTURES, DIMS)))
    return rotation.with_gains(np.square(rotation.apply(differences)).sum(axis=0), strength)


@pytest.mark.parametrize("seed", range(3))
def test_it_is_a_scaled_kronecker_product_that_folds_into_coefficients(seed):
    random = np.random.default_rng(seed)
    vectors, coefficients = (random.normal(size=(*n, MIXTURES * DIMS)) for n in [(30,), (2, 3)])
    suppression = learned(vectors)
    matrix = np.kron(suppression.mixture_axes, suppression.value_axes) * suppression.gains.ravel()
    np.testing.assert_allclose(suppression.apply(vectors), vectors @ matrix, atol=1e-5)
    np.testing.assert_allclose(
        suppression.fold_into(coefficients), coefficients @ matrix.T, atol=1e-5
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_classifier_no_longer_follows_a_channel_that_no_copy_had(seed):
    random = np.random.default_rng(seed)
    values = random.normal(size=(3, DIMS))  # every channel moves the frames within these

    def channels(count):
        return (random.normal(size=(count, MIXTURES, 3)) @ values).reshape(count, -1)

    truth, dialect = np.arange(200) % 2, 0.4 * random.normal(size=(2, MIXTURES * DIMS))
    own = channels(2)

    def speech():
        return dialect[truth] + random.normal(size=(200, MIXTURES * DIMS))

    training, swapped = speech() + own[truth], speech() + own[1 - truth]
    # Fewer copies than the channels have dimensions.
    suppression = learned(channels(10) + 0.3 * random.normal(size=(10, MIXTURES * DIMS)))
    assert RidgeClassifier(1000).fit(training, truth).score(swapped, truth) < 0.1
    classifier = RidgeClassifier(1000).fit(suppression.apply(training), truth)
    assert classifier.score(suppression.apply(swapped), truth) > 0.95


def test_copies_that_do_not_differ_leave_distances_as_they_were():
    vectors = np.random.default_rng(0).normal(size=(5, MIXTURES * DIMS))
    mapped = learned(np.zeros((4, MIXTURES * DIMS))).apply(vectors)
    np.testing.assert_allclose(mapped @ mapped.T, vectors @ vectors.T, atol=1e-3)
