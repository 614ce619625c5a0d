import numpy as np
import pytest
from sklearn.linear_model import Ridge

from isogloss.runtime.table import Table
from isogloss.runtime.workers import Workers
from isogloss.stats.linear import fit_least_squares
from isogloss.systems import linear


@pytest.mark.parametrize(("count", "dims"), [(60, 100), (700, 20), (60, 300), (300, 600)])
def test_every_subset_and_penalty_matches_scikit_learn(tmp_path, monkeypatch, count, dims):
    monkeypatch.setattr(linear, "_BLOCK_BYTES", 1)  # many blocks and shards
    random = np.random.default_rng(0)
    truth = np.arange(count) % 3
    vectors = random.normal(size=(count, dims)) * random.uniform(0.1, 3, dims) + 1
    vectors[:, :3] += np.eye(3)[truth]
    weights = random.random((2, count)) * (random.random((2, count)) < 0.8)
    weights /= weights.sum(axis=1, keepdims=True)
    table = Table.create(tmp_path, count, dims)
    table.write(0, vectors)
    rows, penalties = linear.TableRows(table, Workers(1), lambda steps: None), [1.0, 0.03, 0.002]
    gram = linear.gram_if_faster(table, 6, Workers(1))
    assert (gram is not None) == (dims >= 2 * count)
    coefficients, intercepts = fit_least_squares(rows, truth, 3, weights, penalties, gram)
    for s, p in np.ndindex(2, 3):
        variance = np.cov(vectors.T, aweights=weights[s], ddof=0).trace()
        peer = Ridge(penalties[p] * variance).fit(vectors, np.eye(3)[truth], weights[s])
        ours = vectors @ coefficients[s, p].T + intercepts[s, p]
        np.testing.assert_allclose(ours, peer.predict(vectors), atol=0.02)
