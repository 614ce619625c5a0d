import numpy as np
import pytest
from sklearn.cluster import kmeans_plusplus

from isogloss.stats.kmeans import kmeans_plus_plus


@pytest.mark.parametrize(("seed", "count"), [(0, 1), (1, 7), (2, 64)])
def test_the_centres_are_scikit_learns(seed, count):
    points = np.random.default_rng(seed).normal(size=(900, 5))
    _, expected = kmeans_plusplus(points, count, random_state=seed)
    np.testing.assert_array_equal(kmeans_plus_plus(points, count, seed), expected)


def test_points_that_are_all_alike_still_give_centres():
    assert kmeans_plus_plus(np.ones((20, 3), np.float32), 4, 0).shape == (4,)
