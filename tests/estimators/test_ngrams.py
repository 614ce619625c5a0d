import pickle
from functools import reduce

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils.class_weight import compute_sample_weight
from token_data import COLUMNS, dense, merits, strings

from isogloss import OptionError
from isogloss.estimators import NgramSupervector, SupervectorSVC
from isogloss.stats.ngrams import EMPTY, extend, token_keys

SETTINGS = COLUMNS | {
    "log/floor": {"squash": "log", "prior": "train", "floor": 0.05},
    "sigmoid/uniform": {"squash": "sigmoid", "prior": "uniform"},
    "train/ad-mvn": {"squash": "sigmoid", "prior": "train", "norm": "ad-mvn", "alpha": 2},
    "tfllr": {"squash": "none", "prior": "train"},
}
TRAIN, TRUTH = strings(70)
TRAIN[3] = ""
TEST = [*strings(12, seed=1)[0], "", "never seen", "a", "a never b"]


def columns(transformer, ranking):
    """The n-grams that it kept, in its order."""
    names = {
        reduce(lambda h, t: np.uint64(extend(h, t)), token_keys(" ".join(g)), EMPTY): g
        for g in ranking
    }
    return [names[key] for key in transformer.parameters_["keys"]]


@pytest.mark.parametrize("select", ["frequency", "salience"])
@pytest.mark.parametrize("name", SETTINGS)
def test_each_column_equals_the_dense_formulas_and_linear_svc(name, select):
    options = SETTINGS[name] | {"order": 3, "relevance": 50}
    transformer = NgramSupervector(select=select, reduction=0.7, **options)
    ours = transformer.fit_transform(TRAIN, TRUTH), transformer.transform(TEST)
    ranking = merits(TRAIN, TRUTH, 3, select)
    kept = columns(transformer, ranking)
    assert len(kept) == round(0.3 * len(ranking))
    dropped = ranking.keys() - set(kept)
    assert min(ranking[g] for g in kept) >= max(ranking[g] for g in dropped) - 1e-12

    train, test = dense(TRAIN, TEST, kept, **options)
    for found, expected in zip(ours, (train, test), strict=True):
        np.testing.assert_allclose(np.asarray(found), expected, atol=1e-5 * np.abs(train).max())
    assert not np.asarray(ours[1])[-4].any()  # an empty string is the background

    scale = np.sqrt((train**2).sum(axis=1).mean())
    peer = LinearSVC(C=1, tol=1e-8, max_iter=100_000)
    peer.fit(train / scale, TRUTH, compute_sample_weight("balanced", TRUTH))
    scores = SupervectorSVC(C=1).fit(ours[0], TRUTH).decision_function(ours[1])
    np.testing.assert_allclose(scores, peer.decision_function(test / scale), atol=0.02, rtol=0.01)


@pytest.mark.parametrize("order", [1, 5])
def test_tf_idf_equals_scikit_learn(order):
    texts = [text for text in TRAIN if text]
    peer = TfidfVectorizer(
        token_pattern=r"\S+", lowercase=False, ngram_range=(1, order), sublinear_tf=True
    ).fit(texts)
    transformer = NgramSupervector(order=order, squash="tf-idf", reduction=0, relevance=0).fit(
        texts
    )
    kept = columns(transformer, [tuple(name.split()) for name in peer.vocabulary_])
    expected = peer.transform(TEST[:12]).toarray() - peer.transform(texts).toarray().mean(axis=0)
    expected = expected[:, [peer.vocabulary_[" ".join(g)] for g in kept]]
    np.testing.assert_allclose(np.asarray(transformer.transform(TEST[:12])), expected, atol=1e-6)


def test_supervectors_are_a_linear_operator():
    vectors = NgramSupervector(squash="sigmoid", norm="ad-mvn").fit_transform(TRAIN)
    right, left = (np.random.default_rng(0).normal(size=size) for size in vectors.shape[::-1])
    np.testing.assert_allclose(vectors @ right, np.asarray(vectors) @ right, atol=1e-5)
    np.testing.assert_allclose(vectors.T @ left, left @ np.asarray(vectors), atol=1e-5)


@pytest.mark.parametrize("classifier", [SupervectorSVC(), LinearSVC()])
@pytest.mark.parametrize("dialects", [2, 20])
def test_pipeline_and_grid_search(classifier, dialects):
    texts, truth = strings(20 * dialects, dialects, contrast=1)
    grid = {"ngramsupervector__order": [1, 2], "ngramsupervector__squash": ["tf-idf", "hard-limit"]}
    search = GridSearchCV(
        make_pipeline(NgramSupervector(), classifier), grid, cv=2, error_score="raise"
    )
    search.fit([text.split() for text in texts], [f"d{k}" for k in truth])
    texts, truth = strings(100, dialects, seed=1, contrast=1)
    assert pickle.loads(pickle.dumps(search)).score(texts, [f"d{k}" for k in truth]) > 0.9


def test_log_after_a_variance_normalisation_is_refused():
    with pytest.raises(OptionError, match="negative"):
        NgramSupervector(squash="log", norm="ad-mvn").fit(TRAIN)
