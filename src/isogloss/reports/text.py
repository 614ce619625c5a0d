"""Plain-text tables and numbers."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from isogloss.core.text import printable
from isogloss.stats.trials import Estimate


def line(cells: Sequence[str], widths: Sequence[int], align: str) -> str:
    """One row of padded cells. `align` has "<" or ">" for each column."""
    padded = []
    for cell, width, side in zip(map(printable, cells), widths, align, strict=True):
        gap = " " * (width - cell_len(cell))
        padded.append(cell + gap if side == "<" else gap + cell)
    return "  ".join(padded).rstrip()


def width(cells: Iterable[str]) -> int:
    return max(cell_len(printable(cell)) for cell in cells)


def table(rows: Sequence[Sequence[object]], align: str = "") -> str:
    """Rows as aligned text, never cut or wrapped. By default only the first column is set left."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [width(column) for column in zip(*cells, strict=True)]
    return "\n".join(line(row, widths, (align or "<").ljust(len(widths), ">")) for row in cells)


def number(value: float | None, percent: bool = True) -> str:
    return "n/a" if value is None else f"{100 * value:.1f}" if percent else f"{value:.3f}"


def with_interval(estimate: Estimate, percent: bool = True) -> str:
    if estimate.value is None:
        return "n/a"
    value, low, high = (number(x, percent) for x in (estimate.value, estimate.low, estimate.high))
    return (
        f"{value} (no interval)" if estimate.low == estimate.high else f"{value} ({low} to {high})"
    )


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}" + ("" if amount == 1 else "s")
