"""Whether some measurement of each speaker gives their dialect away."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isogloss.core.arrays import Array

PERMUTATIONS = 1999
_BASELINE_SHUFFLES = 50


class Predictability(NamedTuple):
    accuracy: float  # balanced, with each speaker held out in turn
    baseline: float  # its mean when the speakers' labels are shuffled
    p_value: float
    view: int  # the one that stood out most
    label: int  # and the label that did
    alone: float  # the balanced accuracy of telling that label from the rest


def least_p_value(truth: Array) -> float:
    """The share of shufflings that merely rename the dialects, which no evidence can beat."""
    sizes = np.bincount(truth)
    ways = math.lgamma(len(truth) + 1) - sum(math.lgamma(size + 1) for size in sizes)
    renamings = sum(math.lgamma(count + 1) for count in np.bincount(sizes))
    return math.exp(renamings - ways)


def predictability(views: Sequence[Array], truth: Array, seed: int = 0) -> Predictability:
    """Test whether any view (speakers, values) predicts `truth`. A label needs two speakers.

    The test is on the held-out margin of each dialect against the rest, and of all together.
    Accuracy alone would miss one marked dialect among many. Every shuffling may pick its best
    view and dialect too, so trying several raises no false alarms.
    """
    random = np.random.default_rng(seed)
    labellings = np.vstack([truth, random.permuted(np.tile(truth, (PERMUTATIONS, 1)), axis=1)])
    points = [_whitened(view) for view in views]
    joined, starts = np.hstack(points), np.cumsum([0, *(x.shape[1] for x in points[:-1])])
    margins = np.array([_margins(joined, starts, labellings == k) for k in range(truth.max() + 1)])
    # Cube roots of sums of squares are nearly normal, which makes the views comparable.
    roots = np.cbrt(np.concatenate([margins, margins.sum(axis=0, keepdims=True)]).clip(0))
    surprise = (roots - roots.mean(axis=1, keepdims=True)) / (
        roots.std(axis=1, keepdims=True) + 1e-4
    )
    best, view = surprise.max(axis=(0, 2)), int(surprise[:, 0].max(axis=0).argmax())
    label = int(surprise[:-1, 0, view].argmax())
    accuracies = _accuracies(points[view], labellings[: 1 + _BASELINE_SHUFFLES])
    return Predictability(
        float(accuracies[0]),
        float(accuracies[1:].mean()),
        float((best >= best[0] - 1e-3).mean()),
        view,
        label,
        float(_accuracies(points[view], (truth == label)[None].astype(int))[0]),
    )


def separability(views: Sequence[Array], truth: Array) -> float:
    """The best balanced accuracy with which any view tells any one label from the rest."""
    alone = [(truth == label)[None].astype(int) for label in range(truth.max() + 1)]
    return max(float(_accuracies(x, own)[0]) for x in map(_whitened, views) for own in alone)


def _margins(points: Array, starts: Array, members: Array) -> Array:
    """(labellings, views): how far each speaker lies towards their own side of a boundary that the
    other speakers set, summed, plus a constant that makes it positive."""
    sides = members.astype(np.float32) - np.float32(members[0].mean())
    sides /= np.linalg.norm(sides[0])
    own = np.add.reduceat(points**2, starts, axis=1)
    together = np.add.reduceat((sides @ points) ** 2, starts, axis=1)
    return np.asarray(together - sides**2 @ own + own.mean(axis=0), np.float64)


def _whitened(view: Array) -> Array:
    """So that one way in which all recordings differ, such as their level, cannot hide the rest."""
    left, spread, _ = np.linalg.svd(view - view.mean(axis=0), full_matrices=False)
    scale = spread / np.sqrt(spread**2 + 2 * (spread**2).mean() + 1e-9)
    return np.asarray(left * scale.round(5), np.float32)


def _accuracies(points: Array, labellings: Array) -> Array:
    """For each labelling, the balanced accuracy of the nearest mean of the other speakers."""
    sizes = np.bincount(labellings[0]).astype(np.float32)[:, None, None]
    members = labellings == np.arange(len(sizes))[:, None, None]  # (labels, labellings, speakers)
    means = (members.reshape(-1, len(points)).astype(np.float32) @ points) / sizes.repeat(
        len(labellings)
    )[:, None]
    distances = means @ (-2 * points.T)
    distances += (means**2).sum(axis=1, keepdims=True)
    distances += (points**2).sum(axis=1)
    distances = distances.reshape(members.shape)
    # Leaving a speaker out moves their own dialect's mean directly away from them.
    own = (distances * members).sum(axis=0) * ((sizes / (sizes - 1)) ** 2).ravel()[labellings]
    rival = np.where(members, np.inf, distances).min(axis=0)
    tied = np.abs(own - rival) <= 1e-4 * np.abs(rival) + 1e-12
    credit = np.where(tied, 1 / len(sizes), own < rival)
    return np.asarray((credit / sizes.ravel()[labellings]).sum(axis=1) / len(sizes))
