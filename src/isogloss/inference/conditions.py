"""Notices when a whole run of recordings lies outside a model's training conditions."""

import logging
import math
import statistics
from collections.abc import Iterable, Iterator, Sequence

from isogloss.core.result import Result

log = logging.getLogger("isogloss")

_LEAST_RECORDINGS = 10
# Of the median novelty: a shift worth telling, and two of its standard errors for one recording.
_LEAST_SHIFT, _CHANCE = 0.3, 2.5


def outside_conditions(novelties: Sequence[float]) -> list[str]:
    """A note for the user, if recordings with these novelties are unlike those of training.

    Each may be near enough to get an answer. It is their median that shows the shift.
    """
    count = len(novelties)
    if count < _LEAST_RECORDINGS:
        return []
    if statistics.median(novelties) < _LEAST_SHIFT + _CHANCE / math.sqrt(count):
        return []
    return [
        f"As a whole, these {count} recordings are unlike those that the model was trained on, so "
        "expect more mistakes than it estimated. If they are of its dialects, fit it to them. "
        "That needs no labels: isogloss adapt MODEL RECORDINGS -o adapted.isogloss"
    ]


def watching_conditions(results: Iterable[Result]) -> Iterator[Result]:
    """The results, and after the last a warning if they lie outside the training conditions."""
    novelties = []
    for result in results:
        if result.novelty is not None:
            novelties.append(result.novelty)
        yield result
    for note in outside_conditions(novelties):
        log.warning(note)
