import numpy as np
import pytest

from isogloss.inference.accumulator import Accumulator, accumulate
from isogloss.inference.scorer import Rows
from isogloss.stats.novelty import Gate

GATE = Gate(intercept=0, slope=0, longest=10, spread=0.1, threshold=4)  # in domain up to 1.82


@pytest.mark.parametrize("seed", range(10))
def test_it_is_the_mean_of_what_is_in_domain_if_enough_is(seed):
    random = np.random.default_rng(seed)
    owners, seconds = np.sort(np.r_[:8, random.integers(0, 8, 20)]), random.uniform(0.5, 9, 28)
    rows = Rows(random.normal(size=(28, 2, 3)), random.choice([1.0, 9.0], 28), seconds, seconds)
    together = accumulate(rows, owners, GATE)
    for recording in range(8):
        own = owners == recording
        kept = own & (rows.distances < 2)
        kept = kept if seconds[kept].sum() >= max(3, 0.1 * seconds[own].sum()) else own
        expected = np.average(rows.scores[kept], axis=0, weights=seconds[kept])
        np.testing.assert_allclose(together.scores[recording], expected)

        running = Accumulator(GATE)
        for i in np.flatnonzero(own):
            running.add(Rows(*(column[i : i + 1] for column in rows)))
        np.testing.assert_array_equal(running.means().scores[0], together.scores[recording])
        np.testing.assert_allclose(
            running.shares(rows)[own], (kept * seconds)[own] / seconds[kept].sum()
        )
