"""What work on a corpus runs with: the feature cache and the workers."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from isogloss.runtime.cache import Cache, open_cache
from isogloss.runtime.workers import Workers


class Run(NamedTuple):
    cache: Cache
    workers: Workers


@contextmanager
def start_run(
    workers: Workers, files: int = 0, files_per_process: float = math.inf
) -> Iterator[Run]:
    """Open the cache and start the workers: as processes, if so many `files` repay that."""
    # The cache closes last: while processes hold their lease, nothing that was used is evicted.
    with open_cache() as cache, workers.suited_to(files, files_per_process).started() as started:
        yield Run(cache, started)
