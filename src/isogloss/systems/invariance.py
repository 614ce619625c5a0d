"""Makes a table of supervectors less sensitive to the channel, by the copies that it holds."""

from functools import partial
from itertools import batched

import numpy as np

from isogloss.core.arrays import Array
from isogloss.runtime.table import Table
from isogloss.runtime.workers import Workers
from isogloss.stats.nuisance import Suppression, scatter

_MOST_PAIRS = 4000
_SHARD_ROWS = 64

Pairs = list[tuple[int, int]]


def suppress_channel(
    table: Table, pairs: Pairs, mixtures: int, strength: float, workers: Workers
) -> tuple[Table, Suppression]:
    """A new table of the mapped rows, and the map. It learns from `pairs` of rows, not labels."""
    shards = list(batched(pairs[:: len(pairs) // _MOST_PAIRS + 1], _SHARD_ROWS))
    with workers.progress("Channel directions", None):
        among_mixtures, among_dims = np.zeros(1), np.zeros(1)
        for first, second in workers.map(partial(_scatter, table, mixtures), shards):
            among_mixtures, among_dims = among_mixtures + first, among_dims + second
        rotation = Suppression.rotation(among_mixtures, among_dims)
        moved = sum(workers.map(partial(_moved, table, rotation), shards), np.zeros(table.width))
        suppression = rotation.with_gains(moved, strength)
        # Not in place: a cluster may run a shard twice.
        mapped = Table.create(table.path.parent, table.rows, table.width)
        starts = range(0, table.rows, _SHARD_ROWS)
        for _ in workers.map(partial(_map_rows, table, suppression, mapped), starts):
            pass
    return mapped, suppression


def _differences(table: Table, pairs: Pairs) -> Array:
    originals, copies = (
        table.gather([(i, i + 1) for i in own]) for own in zip(*pairs, strict=True)
    )
    return np.asarray(copies - originals)


def _scatter(table: Table, mixtures: int, pairs: Pairs) -> tuple[Array, Array]:
    return scatter(_differences(table, pairs).reshape(len(pairs), mixtures, -1))


def _moved(table: Table, rotation: Suppression, pairs: Pairs) -> Array:
    return np.asarray(np.square(rotation.apply(_differences(table, pairs))).sum(axis=0))


def _map_rows(table: Table, suppression: Suppression, mapped: Table, start: int) -> None:
    mapped.write(start, suppression.apply(table.read(start, min(table.rows, start + _SHARD_ROWS))))
