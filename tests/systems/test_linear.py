import numpy as np
import pytest
from sklearn.linear_model import Ridge

from isogloss.runtime.table import Table
from isogloss.runtime.workers import Workers
from isogloss.stats.linear import fit_least_squares
from isogloss.systems import linear


@pytest.mark.parametrize("worst", [0, np.inf], ids=["preconditioned", "plain"])
@pytest.mark.parametrize(
    ("count", "dims"), [(60, 100), (700, 20), (60, 300), (400, 500), (300, 600)]
)
def test_every_subset_and_penalty_matches_scikit_learn(tmp_path, monkeypatch, count, dims, worst):
    monkeypatch.setattr("isogloss.stats.linear._WORST_CONDITION", worst)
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


def solve_in_passes(folder, vectors, truth, weights, penalties):
    table, passes = Table.create(folder, *vectors.shape), []
    table.write(0, vectors)
    rows = linear.TableRows(table, Workers(1), passes.append)
    return *fit_least_squares(rows, truth, 3, weights, penalties), len(passes)


def test_a_large_corpus_takes_no_more_passes_than_a_tenth_of_it(tmp_path):
    """Variances fall off as speech's do, and a penalty is for each row, as in training."""
    random, passes = np.random.default_rng(0), []
    for count in (800, 8000):
        truth = np.arange(count) % 3
        vectors = random.normal(size=(count, 2000)) * np.arange(1, 2001) ** -0.6
        vectors[:, 50:53] += 0.2 * np.eye(3)[truth]
        weights = np.array([np.arange(count) % 5 != fold for fold in range(6)], float)
        weights /= weights.sum(axis=1, keepdims=True)
        passes.append(solve_in_passes(tmp_path, vectors, truth, weights, [0.2 / count])[-1])
    assert passes[1] <= passes[0] and passes[1] < 25


def test_problems_that_do_not_fit_in_memory_together_get_the_same_answers(tmp_path, monkeypatch):
    monkeypatch.setattr("isogloss.stats.linear._WORST_CONDITION", 0)
    random, truth = np.random.default_rng(0), np.arange(90) % 3
    vectors = random.normal(size=(90, 40)) + np.eye(40)[truth]
    weights = random.dirichlet([2] * 90, 2)
    expected, *_ = solve_in_passes(tmp_path, vectors, truth, weights, [0.01, 1, 0.1])
    monkeypatch.setattr("isogloss.stats.linear.MOST_UNKNOWNS", 4 * 40)
    found, *_ = solve_in_passes(tmp_path, vectors, truth, weights, [0.01, 1, 0.1])
    np.testing.assert_allclose(found, expected, atol=1e-3)


def test_rows_that_are_all_alike_give_the_priors(tmp_path):
    weights = np.full((1, 8), 1 / 8)
    found = solve_in_passes(tmp_path, np.ones((8, 5)), np.arange(8) % 3, weights, [0.1])
    assert not found[0].any() and found[1].ravel().tolist() == [3 / 8, 3 / 8, 2 / 8]
