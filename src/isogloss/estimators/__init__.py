"""The papers' pieces as scikit-learn estimators, over the code that the systems use."""

from isogloss.estimators.gmm import GmmClassifier, KldGmmClassifier
from isogloss.estimators.ngrams import NgramSupervector, Supervectors, SupervectorSVC

__all__ = [
    "GmmClassifier",
    "KldGmmClassifier",
    "NgramSupervector",
    "SupervectorSVC",
    "Supervectors",
]
