import numpy as np
from helpers import draw_frames, random_gmm
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from isogloss.estimators import GmmClassifier, KldGmmClassifier

RANDOM = np.random.default_rng(0)
MODELS = [random_gmm(RANDOM, 4, 3) for _ in range(3)]
TRUTH = np.array(list("abc") * 8)
FRAMES = [draw_frames(RANDOM, MODELS[i % 3], 100 + i) for i in range(24)]


def test_a_single_gaussian_has_the_textbook_likelihood():
    scores = GmmClassifier(mixtures=1).fit(FRAMES, TRUTH).log_likelihoods(FRAMES[:1])
    own = np.concatenate(FRAMES[1::3])
    squares = (FRAMES[0] - own.mean(axis=0)) ** 2 / own.var(axis=0)
    expected = -(squares + np.log(2 * np.pi * own.var(axis=0))).sum(axis=1).mean() / 2
    np.testing.assert_allclose(scores[0, 1], expected, rtol=1e-4)


def test_nr_zero_is_the_plain_gmm():
    plain, selected = GmmClassifier(mixtures=4), KldGmmClassifier(nr=0, mixtures=4)
    np.testing.assert_array_equal(
        *(each.fit(FRAMES, TRUTH).decision_function(FRAMES) for each in (plain, selected))
    )


def test_pipeline_and_grid_search():
    steps = make_pipeline(FunctionTransformer(list), KldGmmClassifier(mixtures=4))
    search = GridSearchCV(steps, {"kldgmmclassifier__nr": [0.75, 0]}, cv=2, error_score="raise")
    assert search.fit(FRAMES, TRUTH).best_score_ == 1
    assert search.predict(FRAMES[:3]).tolist() == ["a", "b", "c"]
