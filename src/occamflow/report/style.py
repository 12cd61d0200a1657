"""One look for every figure, and saving it the same way each time."""

import textwrap
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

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
    "axes.formatter.use_mathtext": True,
    "axes.formatter.limits": (-3, 5),
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "savefig.dpi": 160,
    "pdf.fonttype": 42,
}
_METADATA = {".pdf": {"CreationDate": None}}

# Matplotlib's settings and font caches are shared, and rules run in threads.
_drawing = threading.Lock()


def literal(text: str, width: int = 40) -> str:
    """A user's text, shortened, and safe from being read as mathematics or as no label."""
    text = " ".join(text.split())
    text = text if len(text) <= width else text[: width - 1] + "…"
    return text.replace("$", r"\$").replace("_", "\N{ZERO WIDTH SPACE}_", text.startswith("_"))


def titled(figure: Figure, title: str, is_simulated: bool) -> Figure:
    needs_note = is_simulated and "simulat" not in title.lower()
    figure.suptitle(textwrap.fill(literal(title, 150) + " (simulated data)" * needs_note, 75))
    return figure


def render(draw: Callable[[], Figure], paths: Sequence[Path]) -> None:
    with _drawing, mpl.rc_context({**mpl.rcParamsDefault, **_SETTINGS, "backend": "agg"}):
        figure = draw()
        # Laid out once, not again for each format.
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        for path in paths:
            with replacing(path) as scratch:
                figure.savefig(scratch, format=path.suffix[1:], metadata=_METADATA.get(path.suffix))
