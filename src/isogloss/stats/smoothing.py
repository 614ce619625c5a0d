"""The likeliest sequence of labels when changes are rare."""

import numpy as np

from isogloss.core.arrays import Array
from isogloss.runtime.jit import kernel


@kernel
def smooth(logs: Array, priors: Array, costs: Array) -> Array:
    """Viterbi over log-likelihoods (steps, labels).

    Starting a stretch of a label at a step loses that step's cost, and gains the label's log prior.
    """
    came_from = np.zeros(logs.shape, np.int32)
    scores = priors + logs[0]
    for t in range(1, len(logs)):
        best = scores.argmax()
        change = scores[best] - costs[t]
        for k in range(len(scores)):
            stays = scores[k] >= change + priors[k]
            came_from[t, k] = k if stays else best
            scores[k] = (scores[k] if stays else change + priors[k]) + logs[t, k]
    path = np.full(len(logs), scores.argmax())
    for t in range(len(logs) - 1, 0, -1):
        path[t - 1] = came_from[t, path[t]]
    return path
