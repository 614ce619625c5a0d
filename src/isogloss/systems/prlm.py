"""One smoothed n-gram language model for each dialect."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.core.options import option
from isogloss.stats.ngrams import Bags, count_ngrams, find, ngram_keys, orders_of
from isogloss.stats.squashing import NgramTotals
from isogloss.systems.base import ScoreFunction
from isogloss.systems.data import TrainingData
from isogloss.systems.tokens import Tokeniser, TokenOptions, TokenSystem

# Closes each training string, so that a history is followed exactly as often as it occurs.
_END = np.uint64(1)


@dataclass(frozen=True)
class PrlmOptions(TokenOptions):
    smoothing: float | None = option(
        None,
        "How often a history must occur to count as much as the next shorter one. By default "
        "chosen on held-out speakers.",
        gt=0,
    )


class Prlm(TokenSystem):
    """An interpolated n-gram language model per dialect. Several fused are PPRLM."""

    name = "prlm"
    options_type = PrlmOptions
    options: PrlmOptions
    swept = "smoothing"
    grid = (30.0, 100.0, 300.0, 1000.0, 3000.0)
    swept_arrays = ("smoothing",)

    def fit(self, data: TrainingData, values: Sequence[float]) -> Iterator[Arrays]:
        units = self.fit_tokeniser(data)
        counted = self.count(data, partial(_closed_bags, Tokeniser(units), self.options.order))
        keys = counted.vocabulary
        with counted.blocks:
            for subset in data.subsets:
                truth = np.where(subset, data.truth, -1)[counted.clips]
                counts = NgramTotals.of(counted.blocks, len(keys), truth).counts
                seen = counts.any(axis=0)
                own = {"keys": keys[seen], "counts": counts.T[seen].astype(np.float32)}
                totals = own["counts"][orders_of(own["keys"]) == 0].sum(axis=0, dtype=np.float64)
                smoothing = {"smoothing": np.array(values)}
                yield units | own | {"totals": totals} | smoothing

    def scorer(self, parameters: Arrays) -> ScoreFunction:
        tokeniser = Tokeniser(parameters)

        def score(features: Arrays, gender: str | None) -> Array:
            logs = self.log_probabilities(parameters, tokeniser(features))
            return np.asarray(logs.sum(axis=1) / max(1, logs.shape[1]))

        return score

    def token_scores(self, parameters: Arrays, tokens: Array) -> Array:
        return np.asarray(self.log_probabilities(parameters, tokens)[0] / max(1, len(tokens)))

    def log_probabilities(self, parameters: Arrays, tokens: Array) -> Array:
        """(swept values, tokens, labels). A token that no dialect had gets 0 from them all.

        P(w | h) = (count(h w) + s P(w | shorter h)) / (count(h) + s), down to the rate of w in
        all the dialects together.
        """
        keys = ngram_keys(tokens, self.options.order)
        at = find(parameters["keys"].astype(np.uint64, copy=False), keys.ravel()).reshape(
            keys.shape
        )
        counts = parameters["counts"][at] * (at >= 0)[..., None]  # (tokens, orders, labels)
        smoothing, totals = parameters["smoothing"][:, None, None], parameters["totals"]
        overall = counts[:, 0].sum(axis=1, keepdims=True) / totals.sum()
        chance = (counts[:, 0] + smoothing * overall) / (totals + smoothing)
        for n in range(1, self.options.order):
            chance[:, 1:] = (counts[1:, n] + smoothing * chance[:, 1:]) / (
                counts[:-1, n - 1] + smoothing
            )
        return np.log(np.where(overall > 0, chance, 1))


def _closed_bags(tokeniser: Tokeniser, order: int, windows: Iterable[Arrays]) -> Bags:
    return count_ngrams([np.append(tokeniser(window), _END) for window in windows], order)
