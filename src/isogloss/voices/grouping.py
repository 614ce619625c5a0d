"""Which recordings share a voice."""

from collections.abc import Sequence

import numpy as np

from isogloss.core.arrays import Array
from isogloss.voices.voiceprints import Space, Voiceprint

MOST_CLUSTERED = 4000  # voices at a time: the work grows with their square
# Mean cosines. One person in two groups is a leak, but two people in one make the estimate too
# low. So the second serves only if the first shows that most people have several recordings.
_SURELY_SAME, _LIKELY_SAME = 0.56, 0.46
_STRAY = 1 / 3  # of the usual group's size: a smaller one is more likely some odd clips of another
_RECURRING = 0.9  # of the cosine between two halves of one voice
# One person's two ids lie about as far apart as the words alone would put them, and much closer
# than either lies to its `_NEIGHBOUR`th nearest.
_SAME_PERSON, _CLOSER, _NEIGHBOUR = 1.8, 0.7, 3


def group_voices(prints: Sequence[Voiceprint], dialects: Array) -> Array:
    """(prints,): a number for each one's voice. No group spans two of the `dialects` (prints,).

    The prints must be in random order: of very many, the first are clustered and the rest follow.
    """
    space, groups = Space.of(prints), np.zeros(len(prints), int)
    # An axis counts by the share of its variance that is not the words'.
    points = space.directions(np.sqrt(np.clip(1 - 1 / space.variances, 0, 1)))
    members = [np.flatnonzero(dialects == dialect) for dialect in np.unique(dialects)]
    found = [_clusters(points[rows[:MOST_CLUSTERED]], _SURELY_SAME) for rows in members]
    if np.concatenate([np.bincount(labels)[labels] > 1 for labels in found]).mean() > 0.5:
        found = [_clusters(points[rows[:MOST_CLUSTERED]], _LIKELY_SAME) for rows in members]
    for rows, labels in zip(members, found, strict=True):
        own = points[rows]
        sizes = np.bincount(labels)
        kept = np.flatnonzero(sizes >= _STRAY * np.median(sizes[labels]))
        centres = np.array([own[: len(labels)][labels == k].mean(axis=0) for k in kept])
        nearest = np.concatenate(
            [kept[(part @ centres.T).argmax(axis=1)] for part in _in_parts(own)]
        )
        nearest[: len(labels)] = np.where(np.isin(labels, kept), labels, nearest[: len(labels)])
        groups[rows] = groups.max() + 1 + nearest
    return groups


def recurring_voices(prints: Sequence[Voiceprint]) -> Array:
    """(prints,): a number that those share which are as alike as two halves of one voice."""
    space = Space.of(prints)
    return _clusters(space.directions(), max(_LIKELY_SAME, _RECURRING * space.self_similarity()))


def same_people(prints: Sequence[Voiceprint]) -> list[tuple[int, int]]:
    """Pairs (i < j) of one voice on one microphone, among five prints or more."""
    halves, weights = (np.array(column, float) for column in zip(*prints, strict=True))
    # How much the words alone move each value, for a print of one frame.
    variances = (((halves[:, 0] - halves[:, 1]) / 2) ** 2 * weights[:, None]).mean(axis=0)
    points = (halves.mean(axis=1) - halves.mean(axis=(0, 1))) / np.sqrt(variances + 1e-8)
    squares = (points**2).sum(axis=1)
    distances = (squares[:, None] + squares - 2 * points @ points.T) / points.shape[1]
    ratios = distances / (1 / weights[:, None] + 1 / weights)
    others = np.partition(ratios, _NEIGHBOUR, axis=1)[:, _NEIGHBOUR]  # the nearest is itself
    limits = np.minimum(_SAME_PERSON, _CLOSER * np.minimum(others[:, None], others))
    return [(i, j) for i, j in np.argwhere(ratios < limits).tolist() if i < j]


def _clusters(points: Array, least_cosine: float) -> Array:
    """Average linkage: (points,) numbers from 0."""
    from scipy.cluster.hierarchy import fcluster, linkage

    if len(points) < 2:
        return np.zeros(len(points), int)
    tree = linkage(points, "average", "cosine")
    tree[:, 2] = np.maximum(tree[:, 2], 0)  # rounding may leave a distance just below it
    return np.asarray(fcluster(tree, 1 - least_cosine, "distance") - 1)


def _in_parts(points: Array) -> list[Array]:
    return np.split(points, range(MOST_CLUSTERED, len(points), MOST_CLUSTERED))
