"""N-gram supervectors and their SVMs. A sample is a string of tokens, or a list of them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched
from typing import Any, Self

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from scipy.sparse.linalg import LinearOperator
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from isogloss.core.arrays import Array
from isogloss.core.errors import CorpusError, OptionError
from isogloss.frontends.recogniser import counted
from isogloss.stats.ngrams import Bags, count_ngrams, find, token_keys, vocabulary_of
from isogloss.stats.squashing import fit_supervectors, supervectors
from isogloss.stats.svm import SparseRows, fit_svms
from isogloss.systems.prsvm import PrsvmOptions

Strings = Iterable[str | Sequence[object]]
_DEFAULTS = PrsvmOptions()
_BLOCK = 256  # strings; bounds the temporary arrays


class Supervectors(LinearOperator):  # type: ignore[misc]
    """A matrix that is sparse but for two shared vectors.

    `SupervectorSVC` and SciPy's solvers use it as it is. Other estimators make it dense.
    """

    def __init__(self, blocks: Sequence[SparseRows], basis: Array) -> None:
        # As one block, since samples sorted by class would make blocks slow to train on.
        starts, *rest = zip(*blocks, strict=True)
        lengths = np.concatenate([[0], *map(np.diff, starts)])
        self.rows, self.basis = SparseRows(lengths.cumsum(), *map(np.concatenate, rest)), basis
        super().__init__(np.float64, (len(self.rows.mix), len(basis)))

    def __len__(self) -> int:
        return int(self.shape[0])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.asarray(self._sparse() + self.rows.mix @ self.basis.T, dtype)

    def _sparse(self) -> Any:
        starts, columns, values, _ = self.rows
        return scipy.sparse.csr_array((values, columns, starts), self.shape)

    def _matmat(self, matrix: Array) -> Array:
        return np.asarray(
            self.rows.sparse_product(matrix) + self.rows.mix @ (self.basis.T @ matrix)
        )

    def _rmatmat(self, matrix: Array) -> Array:
        return np.asarray(self._sparse().T @ matrix + self.basis @ (self.rows.mix.T @ matrix))


class NgramSupervector(TransformerMixin, BaseEstimator, auto_wrap_output_keys=None):  # type: ignore[misc,call-arg]
    """The pre-processing of `prsvm`, with the same options. The background is subtracted."""

    def __init__(
        self,
        order: int = _DEFAULTS.order,
        select: str = _DEFAULTS.select,
        reduction: float = _DEFAULTS.reduction,
        prior: str = _DEFAULTS.prior,
        norm: str = _DEFAULTS.norm,
        alpha: float = _DEFAULTS.alpha,
        squash: str = _DEFAULTS.squash,
        floor: float | None = _DEFAULTS.floor,
        relevance: float = _DEFAULTS.relevance,
    ) -> None:
        self.order, self.select, self.reduction = order, select, reduction
        self.prior, self.norm, self.alpha = prior, norm, alpha
        self.squash, self.floor, self.relevance = squash, floor, relevance

    def fit(self, X: Strings, y: ArrayLike | None = None) -> Self:
        self.fit_transform(X, y)
        return self

    def fit_transform(self, X: Strings, y: ArrayLike | None = None) -> Supervectors:
        self.options_ = PrsvmOptions.parse(self.get_params())
        if y is None and self.select == "salience":
            raise OptionError("select=salience needs the dialects: fit(X, y).")
        blocks = list(self._count(X))
        if not len(vocabulary := vocabulary_of(blocks)):
            raise CorpusError("There are no tokens to train on.")
        zeros = np.zeros(sum(len(bags.totals) for bags in blocks))
        check_consistent_length(zeros, y)
        truth = np.unique(zeros if y is None else y, return_inverse=True)[1]
        for i, bags in enumerate(blocks):
            blocks[i] = bags.at(find(vocabulary, bags.keys))
        self.parameters_, self.basis_, rows = fit_supervectors(
            self.options_, vocabulary, blocks, truth, list
        )
        return Supervectors(rows, self.basis_)

    def transform(self, X: Strings) -> Supervectors:
        check_is_fitted(self)
        blocks = (bags.at(find(self.parameters_["keys"], bags.keys)) for bags in self._count(X))
        rows = [supervectors(self.options_, self.parameters_, bags) for bags in blocks]
        return Supervectors(rows, self.basis_)

    def _count(self, X: Strings) -> Iterator[Bags]:
        if isinstance(X, str):
            raise OptionError("Give a list of strings, with one for each utterance.")
        strings = (token_keys(x if isinstance(x, str) else " ".join(map(str, x))) for x in X)
        for block in batched((keys[counted(keys)] for keys in strings), _BLOCK):
            yield count_ngrams(block, self.options_.order)


class SupervectorSVC(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """LinearSVC's classifier for `Supervectors`, with the classes weighted equally.

    `C` is for vectors scaled to unit mean square, so it means the same for any pre-processing.
    """

    def __init__(self, C: float = 0.3, random_state: int = 0) -> None:
        self.C, self.random_state = C, random_state

    def fit(self, X: Supervectors, y: ArrayLike) -> Self:
        if not isinstance(X, Supervectors):
            raise OptionError("SupervectorSVC follows NgramSupervector. For arrays, use LinearSVC.")
        check_consistent_length(X, y)
        PrsvmOptions.parse({"c": self.C})
        self.classes_, truth = np.unique(y, return_inverse=True)
        weights = compute_sample_weight("balanced", truth)
        (coefficients,), (self.intercept_,) = fit_svms(
            [X.rows], X.basis, truth, weights, len(self.classes_), [self.C], self.random_state
        )
        self.coef_ = coefficients.T
        return self

    def decision_function(self, X: Supervectors) -> Array:
        scores = self._scores(X)
        return scores[:, 1] if len(self.classes_) == 2 else scores

    def predict(self, X: Supervectors) -> Array:
        best = self._scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _scores(self, X: Supervectors) -> Array:
        check_is_fitted(self)
        return np.asarray(X @ self.coef_.T + self.intercept_)
