"""How much work the server has lately had in hand."""

import math
import time
from collections.abc import Callable

_MEMORY_SECONDS = 3.0


class LoadAverage:
    """The number of tasks that are running or waiting, as a mean that forgets exponentially."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._tasks, self._mean, self._since = 0, 0.0, clock()

    def add(self, tasks: int) -> None:
        """Note that so many have begun or, if negative, ended."""
        self._mean, self._since = self.mean, self._clock()
        self._tasks += tasks

    @property
    def mean(self) -> float:
        kept = math.exp((self._since - self._clock()) / _MEMORY_SECONDS)
        return self._tasks + (self._mean - self._tasks) * kept
