"""Plots of one system's scores."""

from collections.abc import Sequence
from dataclasses import astuple
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.cluster.hierarchy import dendrogram, linkage
from scipy.spatial.distance import squareform
from scipy.special import ndtri, softmax

from isogloss.core.arrays import Array
from isogloss.reports.drawing import colour, legend, shown
from isogloss.stats import metrics
from isogloss.stats.pca import principal_axes
from isogloss.stats.trials import Trials

_DET_TICKS = (0.2, 1, 2, 5, 10, 20, 40, 60, 80)  # percent
_DET_POINTS = 400
_MARKS = "os^Dv<>"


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


def draw_tree(distances: Array, labels: Sequence[str], axes: Axes) -> None:
    """Average linkage: two branches join at the mean distance between their dialects."""
    joins = linkage(squareform(distances, checks=False), "average", optimal_ordering=True)
    size = min(10, 230 / len(labels))
    names = list(map(shown, labels))
    style = {"leaf_font_size": size, "link_color_func": lambda _: "C0"}
    dendrogram(joins, orientation="right", labels=names, ax=axes, **style)
    axes.grid(False, axis="y")
    axes.set(xlabel="Mean d′ between the two branches")


def draw_map(trials: Trials, labels: Sequence[str], axes: Axes) -> None:
    """Each speaker at their mean scores, along the two directions in which speakers differ most."""
    pairs = np.c_[trials.speakers, trials.truth]
    (_, truth), speaker, counts = (
        x.T for x in np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    )
    scores = np.zeros((len(counts), len(labels)))
    np.add.at(scores, speaker, trials.likelihoods / counts[speaker, None])
    scores -= scores.mean(axis=1, keepdims=True)
    mean, directions, variances = principal_axes(scores)
    points, shares = (scores - mean) @ directions[:, :2], variances / (variances.sum() + 1e-30)
    if line := len(labels) == 2:  # two scores differ in one direction only
        points[:, 1] = truth + np.random.default_rng(0).uniform(-0.3, 0.3, len(truth))
    tested = np.unique(truth)
    for i, k in enumerate(tested):
        style: dict[str, Any] = {"color": colour(i), "marker": _MARKS[i % len(_MARKS)]}
        axes.plot(*points[truth == k].T, linestyle="none", markersize=4.5, alpha=0.75, **style)
    legend(axes, (labels[k] for k in tested))
    across, up = (f"Nats: {share:.0%} of how speakers differ" for share in shares[:2].clip(0))
    if line:
        axes.set(xlabel="Nats", yticks=[])
    else:
        axes.set(xlabel=across, ylabel=up, aspect="equal", adjustable="datalim")
