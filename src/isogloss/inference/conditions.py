"""Notices when a whole run of recordings lies outside a model's training conditions."""

import logging
import math
import statistics
from collections.abc import Generator, Iterable, Sequence

from isogloss.core.result import Result

log = logging.getLogger("isogloss")

_LEAST_RECORDINGS = 10
# Of the median novelty: a shift worth telling, and two of its standard errors for one recording.
_LEAST_SHIFT, _CHANCE = 0.5, 2.5
_MORE_DOUBT, _LEAST_DOUBT = 1.5, 0.03


def outside_conditions(
    novelties: Sequence[float], confidences: Sequence[float], usual_accuracy: float | None
) -> list[str]:
    """A note for the user, if some recordings are unlike those of training.

    Each may be near enough to get an answer. It is their median novelty that shows the shift.
    Another style of speech moves that only a little, but also lowers the `confidences`, the
    answers' probabilities, well under the accuracy on held-out speakers.
    """
    count = len(novelties)
    if count < _LEAST_RECORDINGS:
        return []
    usual_doubt = 1 - (usual_accuracy or 0)
    doubtful = 1 - statistics.mean(confidences) > _MORE_DOUBT * usual_doubt + _LEAST_DOUBT
    if statistics.median(novelties) < (0 if doubtful else _LEAST_SHIFT) + _CHANCE / math.sqrt(
        count
    ):
        return []
    return [
        f"As a whole, these {count} recordings are unlike those that the model was trained on, so "
        "expect more mistakes than it estimated. If they are of its dialects, fit it to them. "
        "That needs no labels: isogloss adapt MODEL RECORDINGS -o adapted.isogloss"
    ]


def watching_conditions(
    results: Iterable[Result], usual_accuracy: float | None
) -> Generator[Result]:
    """The results, and after the last a warning if they lie outside the training conditions."""
    novelties, confidences = [], []
    for result in results:
        if result.novelty is not None and result.probabilities:
            novelties.append(result.novelty)
            confidences.append(max(result.probabilities.values()))
        yield result
    for note in outside_conditions(novelties, confidences, usual_accuracy):
        log.warning(note)
