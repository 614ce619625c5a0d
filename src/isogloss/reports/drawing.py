"""How every plot is styled and saved."""

import io
import threading
import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from isogloss.core.errors import OptionError
from isogloss.core.text import printable
from isogloss.runtime.outputs import Kind, Output

Plot = Callable[[Axes], None]

_PLOT = Kind("a plot")
_FORMATS = (".png", ".svg", ".pdf")
# For the scripts that Matplotlib's own font lacks: those of these that the machine has.
_OTHER_FONTS = (
    *(f"Noto Sans {x}" for x in ("CJK SC", "CJK JP", "Devanagari", "Bengali", "Gurmukhi", "Tamil")),
    *(f"Noto Sans {x}" for x in ("Telugu", "Kannada", "Malayalam", "Gujarati", "Thai", "Ethiopic")),
    *("WenQuanYi Micro Hei", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
)
_INSTALLED = set(fontManager.get_font_names())
_STYLE = {
    "font.family": ["DejaVu Sans", *(x for x in _OTHER_FONTS if x in _INSTALLED), "sans-serif"],
    "text.parse_math": False,  # a label with dollar signs is still a label
    "axes.spines.top": False,
    "axes.spines.right": False,
    "svg.hashsalt": "isogloss",
    "svg.fonttype": "none",  # the viewer draws the text, in any script
    "pdf.fonttype": 42,
}
_LONGEST_LABEL = 40
_styling = threading.Lock()


def render(plot: Plot, form: str, size: tuple[float, float] = (6.4, 4.4)) -> bytes:
    with _styling, rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        figure = Figure(figsize=size, layout="constrained")
        axes = figure.subplots()
        axes.grid(alpha=0.25)
        plot(axes)
        data = io.BytesIO()
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(form)
        figure.savefig(data, format=form, dpi=130, metadata=undated)
    return data.getvalue()


def plot_output(path: Path, overwrite: bool) -> Output:
    if path.suffix.lower() not in _FORMATS:
        raise OptionError(f"A plot's name must end in {', '.join(_FORMATS)}: {path}")
    return Output.file(_PLOT, path, overwrite)


def save(plot: Plot, path: Path, size: tuple[float, float] = (6.4, 4.4)) -> None:
    path.write_bytes(render(plot, path.suffix[1:].lower(), size))


def colour(index: int) -> Any:
    """Ten strong colours, then their ten pale twins."""
    return colormaps["tab20"](2 * index % 20 + index // 10 % 2)


def shown(label: str) -> str:
    """The middle of a long label goes, since paths and options differ at their ends."""
    text, half = printable(label), _LONGEST_LABEL // 2
    return text if len(text) <= _LONGEST_LABEL else f"{text[:half]}…{text[-half:]}"


def legend(axes: Axes, labels: Iterable[str]) -> None:
    """Label the first lines of `axes`. Matplotlib's own way hides labels that start with _."""
    texts = list(map(shown, labels))
    long = max(map(len, texts)) > 18 and len(texts) < 8
    place: Any = "outside upper left" if long else "outside right upper"
    size = "small" if len(texts) > 12 or long else None
    drawn = axes.figure.legend(
        axes.lines[: len(texts)],
        ["x"] * len(texts),
        loc=place,
        frameon=False,
        fontsize=size,
        ncols=1 + (len(texts) - 1) // 22,
    )
    for item, text in zip(drawn.get_texts(), texts, strict=True):
        item.set_text(text)
