import numpy as np
import scipy.sparse
from sklearn.svm import LinearSVC

from isogloss.stats import svm


def test_blocks_costs_and_weights_agree_with_linear_svc_in_few_passes(monkeypatch):
    monkeypatch.setattr(svm, "_MAX_PASSES", 30)
    random, truth = np.random.default_rng(0), np.arange(1200) % 7
    sparse = scipy.sparse.random_array((1200, 3000), density=0.02, rng=random, format="lil")
    sparse[np.arange(1200), truth] = 0.5
    sparse = sparse.tocsr().astype(np.float32)
    basis, mix = sparse.mean(axis=0)[:, None].astype(float), -random.uniform(0.9, 1, (1200, 1))
    weights = random.uniform(0.3, 2, 1200) * (random.random(1200) < 0.8)
    parts = ((sparse[i : i + 100], mix[i : i + 100]) for i in range(0, 1200, 100))
    blocks = [svm.SparseRows(x.indptr.astype(int), x.indices, x.data, own) for x, own in parts]
    costs = [0.1, 0.3, 1.0]  # 21 problems: more than one pass holds
    coefficients, intercepts = svm.fit_svms(blocks, basis, truth, weights, 7, costs)

    dense, used = sparse.toarray() + mix @ basis.T, weights > 0
    scaled = dense / np.sqrt((dense[used] ** 2).sum(axis=1).mean())
    for i in (0, 2):
        peer = LinearSVC(C=costs[i], tol=1e-6).fit(scaled[used], truth[used], weights[used])
        np.testing.assert_allclose(
            dense @ coefficients[i] + intercepts[i], peer.decision_function(scaled), atol=0.02
        )
