"""Plots of a comparison."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

from isogloss.evaluation.comparison import Comparison
from isogloss.reports.drawing import colour, legend, save, shown
from isogloss.reports.eer_table import OVERLAP, mean_eers, varied_option
from isogloss.stats.trials import Estimate

_ACCURACY = "Balanced accuracy, % (95% interval over speakers)"
Curves = dict[str, dict[float, Estimate]]


def plot_comparison(comparison: Comparison, path: Path) -> None:
    save(partial(draw_comparison, comparison), path, (7, 4.4))


def draw_comparison(comparison: Comparison, axes: Axes) -> None:
    """Curves over the numeric option that a grid varies, or else a mark for each system."""
    option = varied_option(comparison)
    if comparison.raw_eers:
        _equal_errors(axes, comparison, option)
    elif option:
        curves: Curves = {}
        for choice in comparison.choices:
            estimate = comparison.figures[choice.title].metrics["balanced_accuracy"]
            curves.setdefault(choice.without(option).title, {})[choice.values[option]] = estimate
        _curves(axes, curves, option)
    else:
        _marks(axes, comparison)


def draw_learning_curve(comparison: Comparison, axes: Axes) -> None:
    sizes = sorted({size for points in comparison.learning_curve.values() for size in points})
    _curves(axes, comparison.learning_curve, "Training speakers in each dialect, at most")  # type: ignore[arg-type]
    axes.set_xscale("log")
    axes.set_xticks(sizes, map(str, sizes))
    axes.minorticks_off()


def _percent(estimate: Estimate) -> tuple[float, ...]:
    return tuple(100 * np.array([estimate.value, estimate.low, estimate.high], float))


def _curves(axes: Axes, curves: Curves, across: str) -> None:
    for i, points in enumerate(curves.values()):
        x, value, low, high = zip(*((x, *_percent(points[x])) for x in sorted(points)), strict=True)
        axes.plot(x, value, marker="o", markersize=4, color=colour(i))
        axes.fill_between(x, low, high, color=colour(i), alpha=0.13, linewidth=0)
    axes.set(xlabel=across, ylabel=_ACCURACY)
    legend(axes, curves)


def _equal_errors(axes: Axes, comparison: Comparison, option: str | None) -> None:
    """The table's columns against a grid's values, or else its rows against its columns."""
    columns, means = mean_eers(comparison)
    names, values = list(means), 100 * np.array(list(means.values()), float)
    axes.set(ylabel="EER, %")
    if not option:
        axes.plot(list(map(shown, columns)), values.T, marker="o", markersize=4)
        axes.tick_params("x", labelrotation=25)
        legend(axes, names)
        return
    x = np.array(names, float)
    axes.set(xlabel=option, xscale="log" if 0 < 30 * x.min() < x.max() else "linear")
    if axes.get_xscale() == "log":
        axes.set_xticks(x, names)
        axes.minorticks_off()
    for name, y in zip(columns, values.T, strict=True):
        if name == OVERLAP:
            twin = axes.twinx()
            twin.set(ylabel=f"{name} (dashed)")
            twin.plot(x, y, "--", color="grey")
        else:
            axes.plot(x, y, marker="o", markersize=4)
    legend(axes, (name for name in columns if name != OVERLAP))


def _marks(axes: Axes, comparison: Comparison) -> None:
    for row, figures in enumerate(comparison.figures.values()):
        value, low, high = _percent(figures.metrics["balanced_accuracy"])
        axes.plot([low, high], [row, row], color="C0")
        axes.plot(value, row, "o", color="C0")
    axes.set_yticks(range(len(comparison.figures)), map(shown, comparison.figures))
    axes.set(xlabel=_ACCURACY, ylim=(len(comparison.figures) - 0.5, -0.5))
