"""One look for every figure, and saving it the same way each time."""

import textwrap
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator

from occamflow.errors import printable
from occamflow.store.files import replacing

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00")
LINES = ("-", "--", "-.", ":", "-")
INK, BAND = "#222222", "#999999"
WIDTH = 6.4

_SETTINGS: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "figure.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-3, 5),
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "savefig.dpi": 160,
}
_METADATA = {".pdf": {"CreationDate": None}}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

# In inches. The left margin holds a label and the longest numbers that a tick can have.
_LEFT, _RIGHT, _GAP, _LINE = 0.85, 0.2, 0.26, 0.17


class Stack(Figure):
    """Panels one above another, in fixed margins.

    Measuring text to find the margins, as a layout engine does, takes longer than drawing.
    """

    def __init__(self, heights: Sequence[float], above: float = 0.15, below: float = 0.5) -> None:
        """All in inches."""
        super().__init__(figsize=(WIDTH, above + sum(heights) + _GAP * (len(heights) - 1) + below))
        self._heights, self._below = heights, below
        self.panels: list[Axes] = []
        for _ in heights:
            self.panels.append(self.add_axes((0, 0, 1, 1), sharex=next(iter(self.panels), None)))
        across = WIDTH - _LEFT - _RIGHT
        for axes, height in zip(self.panels, heights, strict=True):
            axes.set_title("", y=1)
            axes.yaxis.set_label_coords((0.22 - _LEFT) / across, 0.5)
            axes.xaxis.set_label_coords(0.5, (0.23 - below) / height)
            axes.locator_params(axis="y", nbins=round(1.5 + 1.5 * height))
        for axes in self.panels[:-1]:
            axes.xaxis.set_visible(False)
        self.add_room(0)

    @classmethod
    def of_text(cls, sentence: str) -> "Stack":
        """In place of a figure with nothing to show."""
        figure = cls([0.1], below=0.2)
        (axes,) = figure.panels
        axes.set_axis_off()
        axes.text(0.44, 0.5, sentence, ha="center", va="center", transform=axes.transAxes)
        return figure

    def add_room(self, inches: float) -> None:
        """At the top."""
        self.set_figheight(whole := self.get_figheight() + inches)
        bottom = self._below
        for axes, height in zip(self.panels[::-1], self._heights[::-1], strict=True):
            box = (_LEFT / WIDTH, bottom / whole, 1 - (_LEFT + _RIGHT) / WIDTH, height / whole)
            axes.set_position(box)
            bottom += height + _GAP

    def key(self, columns: int) -> None:
        """A legend above the first panel."""
        self.panels[0].legend(loc="lower center", bbox_to_anchor=(0.47, 1.03), ncols=columns)


def logarithmic(axis: Axis) -> None:
    """Plain labels for a logarithmic axis. Matplotlib's own start its slow parser of formulas."""
    low, high = sorted(axis.get_view_interval())
    axis.set_major_locator(LogLocator(subs=(1,) if high > 1e4 * low else (1, 3), numticks=8))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: tick_text(value))


def tick_text(value: float) -> str:
    text = f"{value:.5g}"
    if "e" in text:
        digits, power = text.split("e")
        text = f"{digits}×10{str(int(power)).translate(_SUPERSCRIPTS)}"
        text = text.replace("1×", "") if digits in ("1", "-1") else text
    return text.replace("-", "\N{MINUS SIGN}")


def literal(text: str, width: int = 40) -> str:
    """A user's text, shortened, and safe from being read as mathematics or as no label."""
    text = " ".join(printable(text).split())
    # The end of a name often holds what tells it from the others.
    end = width // 3
    text = text if len(text) <= width else f"{text[: width - 1 - end]}…{text[len(text) - end :]}"
    return text.replace("$", r"\$").replace("_", "\N{ZERO WIDTH SPACE}_", text.startswith("_"))


def titled(figure: Figure, title: str, is_simulated: bool) -> Figure:
    needs_note = is_simulated and "simulat" not in title.lower()
    lines = textwrap.wrap(literal(title, 150) + " (simulated data)" * needs_note, 75)
    if isinstance(figure, Stack):
        figure.add_room(0.1 + _LINE * len(lines))
        figure.suptitle("\n".join(lines), y=1 - 0.08 / figure.get_figheight())
    else:
        figure.suptitle("\n".join(lines))
    return figure


def render(draw: Callable[[], Figure], paths: Sequence[Path], is_quick: bool = False) -> None:
    """If quick, a PDF holds its letters as outlines: cutting a TrueType font doubles its cost."""
    settings = {**mpl.rcParamsDefault, **_SETTINGS, "backend": "agg"}
    settings["pdf.fonttype"] = 3 if is_quick else 42
    with mpl.rc_context(settings), warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes, and stands whole in the text.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = draw()
        if engine := figure.get_layout_engine():
            # Laid out once, not again for each format.
            engine.execute(figure)
            figure.set_layout_engine(None)
        for path in paths:
            with replacing(path) as scratch:
                figure.savefig(scratch, format=path.suffix[1:], metadata=_METADATA.get(path.suffix))
