"""Gives every figure one look, and saves it with the same bytes each time."""

import io
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, LogLocator, MaxNLocator, NullLocator

from occamflow.arrays import Array
from occamflow.datasets.points import linear_reach
from occamflow.errors import printable
from occamflow.store.files import replacing
from occamflow.study.mathematics import Piece, label_of

# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00")
MORE_COLOURS = (*COLOURS, "#56B4E9", "#000000", "#882255")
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
    # TrueType, which journals ask for and in which text can be searched.
    "pdf.fonttype": 42,
    "ps.fonttype": 42,
}
_LABELS = ContextVar[Mapping[str, str]]("labels")  # those of the study that is being drawn
_METADATA = {".pdf": {"CreationDate": None}}
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

# In inches. The left margin holds a label and the longest numbers that a tick can have.
_LEFT, _RIGHT, _GAP, _LINE = 0.85, 0.2, 0.26, 0.17
_SMALL_GAP = 0.12


class _Box(NamedTuple):
    """A panel's place, in inches from the top left corner."""

    left: float
    top: float
    width: float
    height: float


class StyledFigure(Figure):
    """A figure that keeps this look wherever it is saved, and that a notebook can show."""

    def savefig(self, *arguments: Any, **options: Any) -> None:
        with _our_settings():
            super().savefig(*arguments, **options)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        picture = io.BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue(), {"width": round(100 * self.get_figwidth())}


class PanelStack(StyledFigure):
    """A figure of panels one above another, in fixed margins.

    Measuring text to find the margins, as a layout engine does, takes longer than drawing.
    """

    def __init__(
        self, heights: Sequence[float] = (), above: float = 0.15, below: float = 0.5
    ) -> None:
        """All lengths are in inches. More panels can be added underneath."""
        super().__init__(figsize=(WIDTH, 0))
        self.panels: list[Axes] = []
        self._boxes: list[_Box] = []
        if heights:
            self.add_panels(heights, above, below)

    @classmethod
    def of_text(cls, sentence: str) -> "PanelStack":
        """Return a figure of one sentence, to stand in for one with nothing to show."""
        figure = cls()
        figure.add_room(0.15)
        figure.add_note(sentence)
        return figure

    def add_panels(
        self, heights: Sequence[float], above: float = 0.2, below: float = 0.5, left: float = _LEFT
    ) -> list[Axes]:
        """Add panels that share their x axis, with these heights and margins in inches."""
        top, across = self.get_figheight() + above, WIDTH - left - _RIGHT
        added: list[Axes] = []
        for height in heights:
            axes = self._add_panel(_Box(left, top, across, height), sharex=next(iter(added), None))
            axes.yaxis.set_label_coords((0.22 - left) / across, 0.5)
            axes.xaxis.set_label_coords(0.5, (0.23 - below) / height)
            axes.locator_params(axis="y", nbins=round(1.5 + 1.5 * height))
            added.append(axes)
            top += height + _GAP
        for axes in added[:-1]:
            axes.xaxis.set_visible(False)
        self._resize(top - _GAP + below)
        return added

    def add_grid(self, count: int, above: float, x_label: str, y_label: str) -> list[Axes]:
        """Add small panels that share both axes, and return them in reading order."""
        columns = 3 if count in (6, 9) else 4 if count <= 16 else 6
        rows, top = -(-count // columns), self.get_figheight() + above
        step = (WIDTH - _LEFT - _RIGHT + _SMALL_GAP) / columns
        width, height = step - _SMALL_GAP, min(step - _SMALL_GAP, 1.0)
        added: list[Axes] = []
        for place in range(count):
            row, column = divmod(place, columns)
            box = _Box(_LEFT + column * step, top + row * (height + _GAP), width, height)
            first = next(iter(added), None)
            axes = self._add_panel(box, sharex=first, sharey=first)
            axes.xaxis.set_visible(place + columns >= count)
            axes.yaxis.set_visible(column == 0)
            axes.tick_params(labelsize=7 if columns > 4 else 8)
            added.append(axes)
        total_height, corner = rows * (height + _GAP) - _GAP, added[(rows - 1) * columns]
        corner.set(xlabel=x_label, ylabel=y_label)
        corner.xaxis.set_label_coords((WIDTH - _LEFT - _RIGHT) / 2 / width, -0.27 / height)
        corner.yaxis.set_label_coords((0.22 - _LEFT) / width, total_height / 2 / height)
        corner.locator_params(axis="x", nbins=2 if columns > 4 else 3, steps=[1, 2, 5])
        corner.locator_params(axis="y", nbins=3)
        self._resize(top + total_height + 0.5)
        return added

    def add_note(self, sentence: str) -> None:
        """Add a sentence under the panels."""
        axes = self._add_panel(_Box(_LEFT, self.get_figheight(), WIDTH - _LEFT - _RIGHT, 0.1))
        axes.set_axis_off()
        axes.text(0.44, 0.5, sentence, ha="center", va="center", transform=axes.transAxes)
        self._resize(self.get_figheight() + 0.3)

    def add_room(self, inches: float, depth: float = 0) -> None:
        """Make room above all the panels that start at least `depth` inches from the top."""
        self._boxes = [
            box._replace(top=box.top + inches * (box.top >= depth)) for box in self._boxes
        ]
        self._resize(self.get_figheight() + inches)

    def add_legend(self, axes: Axes, lift: float = 0.03) -> None:
        """Add a panel's legend in as few lines as will hold it, and make room for them."""
        widths = sorted(
            0.65 + 0.07 * printed_length(label) for label in axes.get_legend_handles_labels()[1]
        )
        fitting = max(int(np.searchsorted(np.cumsum(widths[::-1]), 0.92 * WIDTH)), 1)
        lines = -(-len(widths) // fitting)
        self.add_room(0.19 * lines, self._boxes[self.panels.index(axes)].top)
        self.place_legend(-(-len(widths) // lines), axes, lift)

    def place_legend(self, columns: int, axes: Axes | None = None, lift: float = 0.07) -> None:
        """Put a panel's legend above it, centred on the page. The default is the first panel."""
        axes = axes or self.panels[0]
        box = self._boxes[self.panels.index(axes)]
        place = (0.53 * WIDTH - box.left) / box.width, 1 + lift / box.height
        axes.legend(loc="lower center", bbox_to_anchor=place, ncols=columns)

    def _add_panel(self, box: _Box, **shared: Any) -> Axes:
        axes = self.add_axes((0, 0, 1, 1), **shared)
        axes.set_title("", y=1)
        self.panels.append(axes)
        self._boxes.append(box)
        return axes

    def _resize(self, total_height: float) -> None:
        """Set the figure's height, and keep each panel at its place and size in inches."""
        self.set_figheight(total_height)
        for axes, (left, top, width, height) in zip(self.panels, self._boxes, strict=True):
            axes.set_position(
                (
                    left / WIDTH,
                    1 - (top + height) / total_height,
                    width / WIDTH,
                    height / total_height,
                )
            )


def logarithmic(axis: Axis, most_ticks: int = 8) -> None:
    """Give a logarithmic axis plain labels. Matplotlib's own start its slow formula parser."""
    low, high = sorted(axis.get_view_interval())
    decades = np.log10(high / low)
    subs = (1,) if decades > most_ticks / 2 else (1, 3) if decades > 1.5 else (1, 2, 5)
    is_narrow = decades < 0.8  # so that it may hold fewer than two of those
    even = MaxNLocator(most_ticks // 2 + 1, steps=[1, 2, 5, 10])
    axis.set_major_locator(even if is_narrow else LogLocator(subs=subs, numticks=most_ticks))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: tick_text(value))


def use_log_scale(axes: Axes, name: str, values: Array, most_ticks: int = 8) -> None:
    """Make the axis "x" or "y" logarithmic, but linear near zero if a value is not positive."""
    axis, set_scale = (
        (axes.xaxis, axes.set_xscale) if name == "x" else (axes.yaxis, axes.set_yscale)
    )
    if not (reach := linear_reach(values)):
        set_scale("log")
        logarithmic(axis, most_ticks)
        return
    set_scale("symlog", linthresh=reach, linscale=0.6)
    axes.autoscale_view()
    first, last = np.ceil(np.log10(reach) - 1e-9), np.log10(max(np.nanmax(np.abs(values)), reach))
    powers = 10 ** np.arange(first, last + 1, max(np.ceil((last - first) / (most_ticks - 1)), 1))
    axis.set_major_locator(FixedLocator([*-powers[::-1], 0, *powers]))
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(lambda value, _: tick_text(value))


def tick_text(value: float) -> str:
    """Format a number for a tick, with any power of ten in Unicode superscripts."""
    text = f"{value:.5g}"
    if "e" in text:
        digits, power = text.split("e")
        text = f"{digits}×10{str(int(power)).translate(_SUPERSCRIPTS)}"
        text = text.replace("1×", "") if digits in ("1", "-1") else text
    return text.replace("-", "\N{MINUS SIGN}")


def literal(text: str, width: int = 40) -> str:
    """Return a user's text, shortened and escaped so that Matplotlib draws it as it is.

    Unescaped, a dollar would start mathematics, and a leading underscore would hide an entry of a
    legend. If the study has a label for the text, that is returned instead, whole.
    """
    if label := label_of(text, _LABELS.get({})):
        return "".join(map(_as_drawn, label))
    text = " ".join(printable(text).split())
    # The end of a name often holds what tells it from the others.
    end = width // 3
    text = text if len(text) <= width else f"{text[: width - 1 - end]}…{text[len(text) - end :]}"
    return _as_drawn(Piece(text, False))


def wrapped(text: str, width: int, most_lines: int = 2) -> str:
    """Return `literal` text on several lines, which break between words where they can."""
    whole = literal(text, width * most_lines)
    if "$" in whole or len(whole) <= width:
        return whole
    lines = [""]
    for word in re.split(r"(?<=[ _])|(?=\[)", whole):
        if lines[-1] and len(lines[-1] + word.rstrip()) > width and len(lines) < most_lines:
            lines.append("")
        lines[-1] += word
    return "\n".join(line.strip() for line in lines)


def has_label(name: str) -> bool:
    """Return whether the study that is being drawn has a label for this name."""
    return name in _LABELS.get({})


def printed_length(text: str) -> int:
    """Return roughly how many letters wide a text is, once any mathematics is set."""
    return len(re.sub(r"\\[A-Za-z]+ ?", "x", re.sub(r"\\(math\w+|rm )|[${}^]|_(?={)", "", text)))


def _as_drawn(piece: Piece) -> str:
    if piece.is_mathematics:
        return f"${piece.text}$"
    text = re.sub(r"\s+", " ", printable(piece.text)).replace("$", r"\$")
    return text.replace("_", "\N{ZERO WIDTH SPACE}_", text.startswith("_"))


def natural_order(label: str) -> list[Any]:
    """Return a key for sorting, by which 'well 2' comes before 'well 10'."""
    parts = re.split(r"((?:^-)?[0-9]+(?:\.[0-9]+)?)", label)
    return [float(part) if place % 2 else part for place, part in enumerate(parts)]


def titled(figure: Figure, title: str, is_simulated: bool) -> Figure:
    """Give a figure its title, which says so if the data are simulated."""
    needs_note = is_simulated and "simulat" not in title.lower()
    lines = textwrap.wrap(literal(title, 150) + (" (simulated data)" if needs_note else ""), 75)
    if isinstance(figure, PanelStack):
        figure.add_room(0.1 + _LINE * len(lines))
        figure.suptitle("\n".join(lines), y=1 - 0.08 / figure.get_figheight())
    else:
        figure.suptitle("\n".join(lines))
    return figure


def drawn(draw: Callable[[], Figure], labels: Mapping[str, str]) -> Figure:
    """Call `draw` with this look in force, and with the study's labels in place of names."""
    earlier = _LABELS.set(labels)
    try:
        with _our_settings():
            figure = draw()
            if engine := figure.get_layout_engine():
                # Laid out once, not again for each format.
                engine.execute(figure)
                figure.set_layout_engine(None)
            return figure
    finally:
        _LABELS.reset(earlier)


def save(figure: Figure, paths: Sequence[Path]) -> None:
    """Save a figure to each path, in the format of its suffix."""
    with _our_settings():
        for path in paths:
            with replacing(path) as scratch:
                figure.savefig(scratch, format=path.suffix[1:], metadata=_METADATA.get(path.suffix))


def render(draw: Callable[[], Figure], paths: Sequence[Path]) -> None:
    """Draw a figure that has no labels from a study, and save it."""
    save(drawn(draw, {}), paths)


@contextmanager
def _our_settings() -> Iterator[None]:
    """Put Matplotlib's defaults and this module's settings in force, whatever the user's are."""
    # The backend is left alone, as a notebook has its own and a file's format chooses another.
    settings = {key: mpl.rcParamsDefault[key] for key in mpl.rcParamsDefault if key != "backend"}
    with mpl.rc_context(settings | _SETTINGS), warnings.catch_warnings():
        # A name in a script that the font lacks is drawn as boxes, and stands whole in the text.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield
