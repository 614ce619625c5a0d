"""Plots of one system's scores."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri, softmax

from isogloss.core.arrays import Array
from isogloss.reports.drawing import colour, legend, shown
from isogloss.stats import metrics
from isogloss.stats.trials import Trials

_DET_TICKS = (0.2, 1, 2, 5, 10, 20, 40, 60, 80)  # percent
_DET_POINTS = 400
_MOST_NAMES_ABOVE = 10


def draw_det(trials: Trials, labels: Sequence[str], axes: Axes) -> None:
    ratios, tested = metrics.detection_ratios(trials.likelihoods), np.unique(trials.truth)
    low, high = ndtri([0.001, 0.85])
    for i, k in enumerate(tested):
        misses, alarms = metrics.error_rates(ratios[:, k], trials.truth == k, trials.weights[None])
        x, y = (ndtri(rates[0].clip(0.0011, 0.999)) for rates in (alarms, misses))
        steps = np.unique(np.rint(np.nan_to_num(y - x) * _DET_POINTS / 12), return_index=True)[1]
        axes.plot(x[steps], y[steps], color=colour(i), linewidth=1.4)
    legend(axes, (labels[k] for k in tested))
    axes.plot([low, high], [low, high], color="grey", linewidth=0.6)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ndtri(np.array(_DET_TICKS) / 100), list(map(str, _DET_TICKS)))
    axes.set(xlim=(low, high), ylim=(low, high), xlabel="False alarms, %", ylabel="Misses, %")


def draw_calibration(trials: Trials, axes: Axes) -> None:
    """Plot accuracy against confidence, in equally full bins with 95% intervals."""
    confidence = softmax(trials.likelihoods, axis=1).max(axis=1)
    bins = np.array_split(np.argsort(confidence), np.clip(len(confidence) // 25, 1, 12))
    x = np.array([np.average(confidence[b], weights=trials.weights[b]) for b in bins])
    estimates = [astuple(trials.select(b).estimate(metrics.accuracy)) for b in bins]
    y, low, high = np.array(estimates, float).T
    axes.plot([0, 100], [0, 100], color="grey", linewidth=0.8)
    axes.vlines(100 * x, 100 * low, 100 * high, color="C0", alpha=0.4)
    axes.plot(100 * x, 100 * y, "o-", markersize=4)
    axes.set(
        xlim=(0, 102),
        ylim=(0, 102),
        xlabel="Probability of the answer, %",
        ylabel="Answers that were right, %",
    )


def draw_speakers(accuracies: Array, axes: Axes) -> None:
    axes.hist(100 * accuracies, np.linspace(-5, 105, 12).tolist(), rwidth=0.9)
    axes.set(xlabel="Recordings right, %", ylabel="Speakers")
    axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]


def draw_map(distances: Array, labels: Sequence[str], axes: Axes) -> None:
    """Classical scaling, with a line from each dialect to its true nearest neighbour."""
    centring = np.eye(len(labels)) - 1 / len(labels)
    variances, directions = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    points = directions[:, :-3:-1] * np.sqrt(variances[:-3:-1].clip(0))
    nearest = np.where(np.eye(len(labels)), np.inf, distances).argmin(axis=1)
    for k, point in enumerate(points):
        axes.plot(*points[[k, nearest[k]]].T, color="darkgrey", zorder=1)
        axes.scatter(*point, color=colour(k), zorder=2)
    (_names_above if len(labels) <= _MOST_NAMES_ABOVE else _names_beside)(points, labels, axes)
    axes.set_aspect("equal", "datalim")
    axes.set(xlabel="A grey line joins each dialect to its nearest")


def _names_above(points: Array, labels: Sequence[str], axes: Axes) -> None:
    reach = np.ptp(points, axis=0).max() + 1e-9
    placed: list[Array] = []
    for k in np.argsort(points[:, 1]):
        spot = points[k] + [0, 0.025 * reach]
        while any((np.abs(spot - other) < [0.22 * reach, 0.05 * reach]).all() for other in placed):
            spot[1] += 0.01 * reach
        placed.append(spot)
        axes.plot(*np.array([points[k], spot]).T, color=colour(int(k)), linewidth=0.5)
        axes.text(spot[0], spot[1], shown(labels[k]), ha="center", va="bottom")
    axes.margins(0.15)


def _names_beside(points: Array, labels: Sequence[str], axes: Axes) -> None:
    """A column on each side, since so many names would hide the points."""
    size = min(8.5, 460 / len(labels), 170 / max(len(shown(label)) for label in labels))
    for side, half in enumerate(np.array_split(np.argsort(points[:, 0]), 2)):
        for row, k in enumerate(half[np.argsort(points[half, 1])]):
            line = {"arrowstyle": "-", "linestyle": ":", "relpos": (1 - side, 0.5)}
            axes.annotate(
                shown(labels[k]),
                points[k],
                (1.04 * side - 0.02, (row + 0.5) / len(half)),
                textcoords="axes fraction",
                ha=("right", "left")[side],
                va="center",
                fontsize=size,
                arrowprops=line | {"color": colour(int(k))},
            )
    axes.tick_params(left=False, labelleft=False)
    axes.spines["left"].set_visible(False)
