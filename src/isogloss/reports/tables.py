"""One table of results, as CSV, Markdown or LaTeX. The pages show the same tables."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from isogloss.core.text import printable
from isogloss.reports.export import Rows, with_columns, write_csv
from isogloss.reports.text import number, with_interval
from isogloss.stats.trials import Estimate

_LATEX = {"\\": "textbackslash", "~": "textasciitilde", "^": "textasciicircum"}
_LATEX |= {"<": "textless", ">": "textgreater", "|": "textbar"}


def markdown_text(text: str) -> str:
    """Text that Markdown shows as it is."""
    return re.sub(r"[\\`*_\[\]<>|~&$]|(?<=\w):(?=//)", r"\\\g<0>", printable(text))


class Value(NamedTuple):
    """A share or another figure, perhaps with its interval."""

    figure: Estimate | float | None
    percent: bool = True
    decimals: int | None = None  # for a plain figure; by default 1 of a percentage, and else 3

    def __str__(self) -> str:
        figure, percent, decimals = self
        if isinstance(figure, Estimate):
            return with_interval(figure, percent)
        if decimals is not None and figure is not None:
            return f"{figure * (100 if percent else 1):.{decimals}f}"
        return number(figure, percent)

    def numbers(self) -> list[float | None]:
        figure = self.figure
        parts = (
            [figure.value, figure.low, figure.high] if isinstance(figure, Estimate) else [figure]
        )
        return [x and round(x * (100 if self.percent else 1), 6) for x in parts]


Cell = str | int | Value


@dataclass(frozen=True)
class Table:
    name: str  # of its files
    header: Sequence[str]
    rows: list[Sequence[Cell]] = field(default_factory=list)
    details: list[dict[str, str]] = field(default_factory=list)  # each row's, for the CSV file

    def add(self, *cells: Cell) -> None:
        self.rows.append(cells)

    @property
    def numeric(self) -> list[bool]:
        return [not isinstance(cell, str) for cell in (self.rows or [self.header])[0]]

    def records(self) -> Iterator[list[object]]:
        """The header and the rows with plain numbers. An interval gets two columns of its own."""
        first = (self.rows or [self.header])[0]
        widths = [len(cell.numbers()) if isinstance(cell, Value) else 1 for cell in first]
        yield [
            name + end
            for name, n in zip(self.header, widths, strict=True)
            for end in ("", " low", " high")[:n]
        ]
        for row in self.rows:
            yield [
                x for cell in row for x in (cell.numbers() if isinstance(cell, Value) else [cell])
            ]

    def markdown(self) -> str:
        def line(cells: Sequence[Cell]) -> str:
            texts = (markdown_text(str(x)) for x in cells)
            return f"| {' | '.join(texts)} |\n"

        rule = "".join("|---:" if numeric else "|---" for numeric in self.numeric) + "|\n"
        return line(self.header) + rule + "".join(map(line, self.rows))

    def latex(self) -> str:
        def escaped(match: re.Match[str]) -> str:
            return f"\\{_LATEX[match[0]]}{{}}" if match[0] in _LATEX else f"\\{match[0]}"

        def line(cells: Sequence[Cell]) -> str:
            texts = (re.sub(r"[\\~^<>|&%$#_{}]", escaped, printable(str(x))) for x in cells)
            # The braces keep a leading [ or * from being read as an option of the last line break.
            return "{}" + " & ".join(texts) + " \\\\\n"

        columns = "".join("r" if numeric else "l" for numeric in self.numeric)
        body = "\\hline\n".join(["", line(self.header), "".join(map(line, self.rows)), ""])
        return f"\\begin{{tabular}}{{{columns}}}\n{body}\\end{{tabular}}\n"

    def write(self, folder: Path) -> None:
        rows: Rows = list(self.records())
        if self.details:
            rows = with_columns(rows, self.details, omit=("speaker", "dialect"))
        write_csv(folder / f"{self.name}.csv", rows)
        for suffix, text in (("md", self.markdown()), ("tex", self.latex())):
            (folder / f"{self.name}.{suffix}").write_bytes(text.encode())
