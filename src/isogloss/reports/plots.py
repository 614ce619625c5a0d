"""Plots, as PNG, SVG or PDF by the file's extension."""

from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from isogloss.core.errors import OptionError
from isogloss.reports.eer_table import OVERLAP, eer_table, varied_option
from isogloss.runtime.files import atomic_write, check_writable
from isogloss.workflows.compare import Comparison
from isogloss.workflows.figures import Estimate

_FORMATS = (".png", ".svg", ".pdf")
_STYLE = {
    "text.parse_math": False,  # a label with dollar signs is still a label
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "isogloss",
}
_ACCURACY = "Balanced accuracy, % (95% interval over speakers)"


def check_plot_path(path: Path) -> None:
    if path.suffix.lower() not in _FORMATS:
        raise OptionError(f"A plot's name must end in {', '.join(_FORMATS)}: {path}")
    check_writable(path)


def plot_comparison(comparison: Comparison, path: Path) -> None:
    """Curves over the numeric option that a grid varies, or else a mark for each system."""
    check_plot_path(path)
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(7, 4.2), layout="constrained")
        axes = figure.subplots()
        axes.grid(alpha=0.25)
        option = varied_option(comparison)
        if comparison.raw_eers:
            _equal_errors(axes, comparison, option)
        elif option:
            _curves(axes, comparison, option)
        else:
            _marks(axes, comparison)
        with atomic_write(path) as file:
            figure.savefig(file, format=path.suffix[1:].lower(), dpi=130)


def _percent(estimate: Estimate) -> tuple[float, ...]:
    return tuple(100 * (x or 0) for x in (estimate.value, estimate.low, estimate.high))


def _curves(axes: Axes, comparison: Comparison, option: str) -> None:
    curves: dict[str, list[tuple[float, ...]]] = {}
    for choice in comparison.choices:
        estimate = comparison.figures[choice.title].metrics["balanced_accuracy"]
        point = (choice.values[option], *_percent(estimate))
        curves.setdefault(choice.without(option).title, []).append(point)
    for name, points in curves.items():
        x, value, low, high = zip(*sorted(points), strict=True)
        (curve,) = axes.plot(x, value, marker="o", markersize=4, label=name)
        axes.fill_between(x, low, high, color=curve.get_color(), alpha=0.13, linewidth=0)
    axes.set(xlabel=option, ylabel=_ACCURACY)
    axes.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1))


def _equal_errors(axes: Axes, comparison: Comparison, option: str | None) -> None:
    """The table's columns against a grid's values, or else its rows against its columns."""
    (_, *columns), *rows = eer_table(comparison)
    names = [row[0] for row in rows]
    values = np.array([[cell.replace("n/a", "nan") for cell in row[1:]] for row in rows], float)
    if option:
        x = np.array(names, float)
        axes.set(xlabel=option, xscale="log" if 0 < 30 * x.min() < x.max() else "linear")
        for name, y in zip(columns, values.T, strict=True):
            if name == OVERLAP:
                axes.twinx().set(ylabel=f"{name} (dashed)")
                axes.figure.axes[-1].plot(x, y, "--", color="grey")
            else:
                axes.plot(x, y, marker="o", markersize=4, label=name)
    else:
        for name, y in zip(names, values, strict=True):
            axes.plot(columns, y, marker="o", markersize=4, label=name)
        axes.tick_params("x", labelrotation=20)
    axes.set(ylabel="EER, %")
    axes.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)


def _marks(axes: Axes, comparison: Comparison) -> None:
    for row, figures in enumerate(comparison.figures.values()):
        value, low, high = _percent(figures.metrics["balanced_accuracy"])
        axes.plot([low, high], [row, row], color="C0")
        axes.plot(value, row, "o", color="C0")
    axes.set_yticks(range(len(comparison.figures)), list(comparison.figures))
    axes.set(xlabel=_ACCURACY, ylim=(len(comparison.figures) - 0.5, -0.5))
