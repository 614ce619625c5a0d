"""N-gram supervectors, pre-processed as in the PRSVM paper, into one SVM for each dialect."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.core.errors import CorpusError
from isogloss.core.options import option
from isogloss.runtime.spool import spool
from isogloss.stats.calibration import balanced_weights
from isogloss.stats.ngrams import count_ngrams, find, ngram_keys
from isogloss.stats.squashing import Preprocessing, fit_supervectors, supervectors
from isogloss.stats.svm import SparseRows, fit_svms
from isogloss.systems.base import ScoreFunction, SystemOptions
from isogloss.systems.data import TrainingData
from isogloss.systems.tokens import Counted, Tokeniser, TokenOptions, TokenSystem


@dataclass(frozen=True)
class PrsvmOptions(Preprocessing, TokenOptions):
    c: float | None = option(
        None,
        "The SVMs' cost, for supervectors of unit mean square. By default chosen on held-out "
        "speakers.",
        gt=0,
        le=1000,
    )


class Prsvm(TokenSystem):
    """Each window's n-gram frequencies, as one sparse vector for a linear SVM per dialect."""

    name = "prsvm"
    options_type = PrsvmOptions
    options: PrsvmOptions
    discriminative = True
    swept = "c"
    grid = (0.1, 0.3, 1.0)
    swept_arrays = ("coefficients", "shared", "intercepts")
    takes_soft_counts = True

    def fit(self, data: TrainingData, values: Sequence[float]) -> Iterator[Arrays]:
        units = self.fit_tokeniser(data)
        counted = self.count(data, partial(Tokeniser(units).bags, self.options.order))
        truth, speakers = data.truth[counted.clips], data.speakers[counted.clips]
        train = partial(
            self._fit_subset, counted, speakers, len(data.labels), values, data.cache.scratch
        )
        with counted.blocks:
            subsets = [np.where(subset[counted.clips], truth, -1) for subset in data.subsets]
            yield from (
                units | own for own in data.workers.stage("Training prsvm", train, subsets, ahead=1)
            )

    def _fit_subset(
        self,
        counted: Counted,
        speakers: Array,
        labels: int,
        costs: Sequence[float],
        scratch: Path,
        truth: Array,
    ) -> Arrays:
        used = (truth >= 0) & np.concatenate([bags.totals[:, 0] > 0 for bags in counted.blocks])
        if not np.isin(truth[(truth >= 0) & (truth < labels)], truth[used]).all():
            raise CorpusError(
                f"Some dialect has too few utterances with tokens in {self.options.tokens} for any "
                "to be held out. Leave that stream out, by naming the others with --tokens."
            )
        weights = np.zeros(len(truth))
        weights[used] = balanced_weights(truth[used], speakers[used], counted.speech[used])
        with ExitStack() as stack:

            def store(blocks: Iterable[SparseRows]) -> Sequence[SparseRows]:
                return stack.enter_context(spool(scratch, SparseRows, blocks))

            parameters, basis, rows = fit_supervectors(
                self.options, counted.vocabulary, counted.blocks, truth, store
            )
            coefficients, intercepts = fit_svms(
                rows, basis, truth, weights * used.sum(), labels, costs
            )
        return parameters | {
            "coefficients": coefficients,
            "shared": np.array([basis.T @ each for each in coefficients]),
            "intercepts": intercepts,
        }

    def constant(self, parameters: Arrays, labels: int) -> Array:
        return np.asarray(parameters["intercepts"][0])

    def overlap(self, parameters: Arrays, others: Mapping[SystemOptions, Arrays]) -> float | None:
        rival = others.get(replace(self.options, select="salience"))
        if self.options.select != "frequency" or rival is None:
            return None
        return float(np.isin(parameters["keys"], rival["keys"]).mean())

    def scorer(self, parameters: Arrays) -> ScoreFunction:
        tokeniser, keys = Tokeniser(parameters), parameters["keys"].astype(np.uint64, copy=False)
        coefficients, shared, intercepts = (
            parameters[name] for name in ("coefficients", "shared", "intercepts")
        )
        # The kernels check no bounds.
        if {len(parameters["weights"]), coefficients.shape[1]} != {len(keys)}:
            raise ValueError("its n-grams and their weights differ in number")

        def score(features: Arrays, gender: str | None) -> Array:
            bags = tokeniser.bags(self.options.order, [features])
            rows = supervectors(self.options, parameters, bags.at(find(keys, bags.keys)))
            sparse = rows.values @ coefficients.take(rows.columns, axis=1)
            return np.asarray(sparse + rows.mix[0] @ shared + intercepts)

        return score

    def token_scores(self, parameters: Arrays, tokens: Array) -> Array:
        """Each n-gram's term is shared among its occurrences, and then among their tokens."""
        keys, order = parameters["keys"].astype(np.uint64, copy=False), self.options.order
        bags = count_ngrams([tokens], order)
        bags = bags.at(find(keys, bags.keys))
        values = supervectors(self.options, parameters, bags).values / bags.counts
        terms = parameters["coefficients"][0][bags.keys] * values[:, None]
        ranked = np.argsort(keys[bags.keys])
        places = find(keys[bags.keys[ranked]], ngram_keys(tokens, order).ravel())
        ending = np.pad(terms[ranked], ((0, 1), (0, 0)))[places.reshape(-1, order)]
        scores = np.zeros((len(tokens), terms.shape[1]))
        for back in range(min(order, len(tokens))):
            shares = ending[back:, back:] / np.arange(back + 1, order + 1)[:, None]
            scores[: len(tokens) - back] += shares.sum(axis=1)
        return scores
