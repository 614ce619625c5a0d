"""Systems that turn each window into one vector, and share the linear back end."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np

from isogloss.core.arrays import Array, Arrays
from isogloss.core.options import option
from isogloss.core.progress import Advance
from isogloss.runtime.table import Table
from isogloss.runtime.workers import Workers
from isogloss.stats.calibration import balanced_weights
from isogloss.stats.linear import MOST_UNKNOWNS, fit_least_squares
from isogloss.stats.nuisance import Suppression
from isogloss.systems.base import ScoreFunction, System, SystemOptions
from isogloss.systems.data import RowsOf, TrainingData

_BLOCK_BYTES = 64 << 20  # so that a block's product takes much longer than adding it up does
_MOST_SHARDS = 512
_MOST_GRAM_ROWS = 10_000  # 400 MB
# A row's products with all the others cost about what the passes for one problem do, at this many
# rows. That is an estimate from the arithmetic.
_GRAM_ROWS_PER_PROBLEM = 500


@dataclass(frozen=True)
class LinearOptions(SystemOptions):
    penalty: float | None = option(
        None,
        "Regularisation, in units of the vectors' variance per window. By default chosen on "
        "held-out speakers.",
        ge=1e-4,
    )


class LinearSystem(System):
    """A least-squares SVM for each dialect, on whatever vector a subclass makes of a window."""

    discriminative = True
    swept = "penalty"
    grid = (10.0, 3.0, 1.0, 0.3, 0.1)
    swept_arrays = ("coefficients", "intercepts")

    @abstractmethod
    def fit_embedding(self, data: TrainingData) -> Arrays:
        """The parameters for `embedder`. They use no labels."""

    @abstractmethod
    def embedder(self, parameters: Arrays) -> RowsOf:
        """A function from a window's features to one float32 vector."""

    def vectors(self, data: TrainingData, embedding: Arrays) -> tuple[Table, Suppression | None]:
        """Every window's vector to train on, and any map that the embedder's went through."""
        embed = self.embedder(embedding)
        return data.tabulate(f"Vectors for {self.name}", embed, data.window_counts), None

    def fit(self, data: TrainingData, values: Sequence[float]) -> Iterator[Arrays]:
        embedding = self.fit_embedding(data)
        clip = np.repeat(np.arange(len(data.entries)), data.window_counts)
        truth, speakers = data.truth[clip], data.speakers[clip]
        speech = np.concatenate([entry.speech for entry in data.entries])
        weights = np.zeros((len(data.subsets), len(clip)))
        for row, subset in zip(weights, data.subsets[:, clip], strict=True):
            row[subset] = balanced_weights(truth[subset], speakers[subset], speech[subset])
        penalties = [value * (1 + self.options.augment) / len(clip) for value in values]
        table, suppression = self.vectors(data, embedding)
        with table:
            gram = gram_if_faster(table, len(weights) * len(data.labels), data.workers)
            step = max(1, MOST_UNKNOWNS // (len(data.labels) * table.width))
            for own in np.split(weights, range(step, len(weights), step)):
                with data.workers.progress(f"Training {self.name}", None) as advance:
                    rows = TableRows(table, data.workers, advance)
                    fitted = fit_least_squares(rows, truth, len(data.labels), own, penalties, gram)
                for coefficients, intercepts in zip(*fitted, strict=True):
                    if suppression:
                        coefficients = suppression.fold_into(coefficients)
                    yield embedding | {"coefficients": coefficients, "intercepts": intercepts}

    def constant(self, parameters: Arrays, labels: int) -> Array:
        return np.asarray(parameters["intercepts"][0])

    def scorer(self, parameters: Arrays) -> ScoreFunction:
        embed = self.embedder(parameters)
        coefficients = parameters["coefficients"]
        intercepts = parameters["intercepts"]
        return lambda features, gender: coefficients @ embed(features)[0] + intercepts


@dataclass(frozen=True)
class TableRows:
    """The back end's view of a table: each product is one pass over the disk, in shards."""

    table: Table
    workers: Workers
    advance: Advance

    def combine(self, coefficients: Array) -> Array:
        return self._sum(_combine, coefficients.astype(np.float32), len(coefficients))

    def normal(self, vectors: Array, shifts: Array, weights: Array) -> Array:
        return self._sum(
            partial(_normal, vectors, shifts.astype(np.float32)), weights, len(vectors)
        )

    def take(self, rows: Array) -> Array:
        return self.table.gather([(row, row + 1) for row in rows.tolist()])

    def squared_norms(self) -> Array:
        blocks = (self.table.read(span.start, span.stop) for span in self._spans(1))
        return np.concatenate([np.einsum("nd,nd->n", block, block) for block in blocks])

    def _spans(self, blocks: int) -> list[slice]:
        step = blocks * _block_rows(self.table)
        return [slice(i, min(self.table.rows, i + step)) for i in range(0, self.table.rows, step)]

    def _sum(self, function: Callable[[Array, Array], Array], columns: Array, count: int) -> Array:
        # Every shard sends back a sum as large as the model, so a huge table gets larger shards.
        blocks = max(1, len(self._spans(1)) // _MOST_SHARDS)
        shards = [(span.start, columns[:, span]) for span in self._spans(blocks)]
        total = np.zeros((count, self.table.width))
        for part in self.workers.map(partial(_sum_shard, self.table, function), shards, ahead=2):
            total += part
        self.advance(1)
        return total


def gram_if_faster(table: Table, problems: int, workers: Workers) -> Array | None:
    """The rows' products with each other, if there are few rows for their width and `problems`."""
    if table.rows > min(table.width // 2, _GRAM_ROWS_PER_PROBLEM * problems, _MOST_GRAM_ROWS):
        return None
    step = _block_rows(table)
    spans = [slice(i, min(table.rows, i + step)) for i in range(0, table.rows, step)]
    gram = np.empty((table.rows, table.rows), np.float32)
    strips = workers.stage("Comparing windows", partial(_gram_strip, table, step), spans)
    for span, strip in zip(spans, strips, strict=True):
        gram[span, : span.stop], gram[: span.stop, span] = strip, strip.T
    return gram


def _gram_strip(table: Table, step: int, span: slice) -> Array:
    """The products of the rows in `span` with those before them, and with each other."""
    own = table.read(span.start, span.stop)
    earlier = [own @ table.read(i, i + step).T for i in range(0, span.start, step)]
    return np.hstack([*earlier, own @ own.T])


def _block_rows(table: Table) -> int:
    return int(np.clip(_BLOCK_BYTES // (4 * table.width), 32, 1024))


def _sum_shard(
    table: Table, function: Callable[[Array, Array], Array], shard: tuple[int, Array]
) -> Array:
    start, columns = shard
    step = _block_rows(table)
    pieces = ((start + i, columns[:, i : i + step]) for i in range(0, columns.shape[1], step))
    return reduce(add, (function(table.read(i, i + part.shape[1]), part) for i, part in pieces))


def _combine(block: Array, coefficients: Array) -> Array:
    return np.asarray(coefficients @ block)


def _normal(vectors: Array, shifts: Array, block: Array, weights: Array) -> Array:
    return np.asarray((weights * (vectors @ block.T - shifts)) @ block)
