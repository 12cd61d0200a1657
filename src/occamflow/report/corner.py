"""Draws a corner plot of a posterior.

All its panels lie on one pair of Matplotlib axes, since each pair is slow to make and to draw. In
the coordinates of those axes, each panel has a unit square.
"""

from collections.abc import Mapping
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from occamflow.arrays import Array
from occamflow.report.estimates import estimated_draws, leaders_with_parameters
from occamflow.report.style import (
    BAND,
    COLOURS,
    PanelStack,
    literal,
    printed_length,
    tick_text,
    wrapped,
)
from occamflow.store.layout import Results

_MOST_PARAMETERS = 10
_MOST_ELEMENTS = 4  # of a parameter with groups. More are left to the figure of effects
_MOST_WITH_LARGE_TICKS = 6  # parameters
_TEXT_SIZE = 8  # points
_LETTER, _WIDEST_NAME, _RIGHT_MARGIN = 0.066, 1.5, 0.4  # inches
_CELLS, _BINS = 48, 32  # along a panel of a pair, and of a histogram
_PANEL = 0.92  # the side of a panel, within its unit square
_INSET = 0.06  # of the outermost ticks, to part them from the next panel's
_SMOOTHING = 0.3  # in standard deviations
_REGIONS = {0.68: COLOURS[0], 0.95: "#A6CEE6"}


class _Scale(NamedTuple):
    """One parameter's axis, with the range that is shown mapped to the interval from 0 to 1."""

    name: str
    prefix: str  # stands before the name if the scale is logarithmic
    note: str  # any offset and unit that the ticks' numbers leave out
    places: Array  # of the draws
    ticks: dict[float, str]
    bins: int

    def label(self, width: int, most_lines: int) -> str:
        """Return the name on lines of about `width` letters, with a dagger if it has a note."""
        return self.prefix + _axis_name(self.name, width, most_lines) + ("†" if self.note else "")


def corner_figure(results: Results, model: str = "", rank: int = 1) -> Figure:
    """Draw the posterior of `model`, or else of the model of this rank that has parameters."""
    model = model or next(iter(leaders_with_parameters(results)[rank - 1 :]), "")
    draws = _without_rescalings(estimated_draws(results, model, _MOST_ELEMENTS)) if model else {}
    if not draws:
        return PanelStack.of_text(
            f"The model {literal(model)} has no parameters."
            if model
            else f"No {'other ' * (rank > 1)}possible model has parameters."
        )
    return corner_plot(draws, f"model {literal(model, 30)}")


def corner_plot(draws: Mapping[str, Array], heading: str) -> Figure:
    """Draw each parameter's histogram, and the regions that hold 68% and 95% of each pair.

    The names stand along the edges if they fit there at full size. Otherwise each stands above its
    histogram, where the empty half of the figure gives it room.
    """
    shown = dict(islice(draws.items(), _MOST_PARAMETERS))
    count = len(shown)
    # Draws may repeat. By Scott's rule, fewer distinct ones need more smoothing.
    repeats = np.unique(list(shown.values()), axis=1, return_counts=True)[1]
    coarseness = float(np.clip(repeats @ repeats / repeats.sum(), 1, 100) ** (1 / 6))
    is_dense = count > _MOST_WITH_LARGE_TICKS
    scales = [_scale(*item, 2 if is_dense else 3, coarseness) for item in shown.items()]
    side = min(5.35, 1.2 + 1.3 * count)
    letters = int(side / count / _LETTER)
    labels = [scale.label(letters, 2) for scale in scales]
    lines = (line for label in labels for line in label.splitlines())
    fit_the_edges = not is_dense and max(map(printed_length, lines), default=0) <= letters

    figure = PanelStack()
    if fit_the_edges:
        (axes,) = figure.add_panels([side], above=0.1, below=0.85)
    else:
        (axes,) = figure.add_panels([side], above=0.35, below=0.55, left=0.6)
        axes.set_anchor("W" if count > 3 else "C")
    axes.set(frame_on=False, xlim=(0, count), ylim=(0, count), aspect=1, xticks=[], yticks=[])
    _draw_pairs(axes, scales, coarseness)
    _draw_histograms(axes, scales)
    margins = _draw_frames(axes, scales, side / count, 7 if is_dense else _TEXT_SIZE)
    if fit_the_edges:
        _name_along_edges(axes, labels, *margins)
    else:
        _name_above_histograms(axes, scales, side / count)
    notes = [heading]
    notes += [f"the first {count} of {len(draws)} parameters"] if count < len(draws) else []
    notes += [
        f"† {scale.prefix}{_axis_name(scale.name, 30, 1)} = {scale.note}axis"
        for scale in scales
        if scale.note
    ]
    x, alignment = (count, "right") if count > 1 else (1, "left")
    axes.text(x, count, "\n".join(notes), size=_TEXT_SIZE, ha=alignment, va="top", linespacing=1.4)
    return figure


def _without_rescalings(draws: dict[str, Array]) -> dict[str, Array]:
    """Leave out each parameter that only rises or falls with an earlier one.

    The panel of such a pair would be a line.
    """
    kept: dict[str, Array] = {}
    for name, values in draws.items():
        order = np.argsort(values)
        steps = (np.diff(earlier[order]) for earlier in list(kept.values())[:_MOST_PARAMETERS])
        least = 0.9 * np.count_nonzero(np.diff(values[order]))
        if not any(abs(np.sign(step).sum()) == np.count_nonzero(step) > least for step in steps):
            kept[name] = values
    return kept


def _axis_name(name: str, width: int, most_lines: int) -> str:
    """Return a parameter's name as wrapped text. A term in brackets is named as a coefficient."""
    if not name.startswith("["):
        return wrapped(name, width, most_lines)
    if (term := name[1:-1]) == "1":
        return "constant"
    lines = wrapped(term, width, max(most_lines - 1, 1))
    return "coef." + ("\n" if most_lines > 1 and printed_length(lines) + 6 > width else " ") + lines


def _scale(name: str, draws: Array, most_ticks: int, coarseness: float) -> _Scale:
    """Choose a parameter's range, bins and ticks, on a logarithmic scale if it spans decades."""
    low, high = np.quantile(draws, [0.001, 0.999], method="nearest")
    bins = round(_BINS / coarseness)
    is_whole = bool(np.all(draws == np.round(draws))) and high - low < _CELLS
    prefix = ""
    if is_whole:
        low, high, bins = low - 0.5, high + 0.5, int(high - low) + 1
    elif low > 0 and high > 100 * low:
        prefix, draws, low, high = "log₁₀ ", np.log10(draws), np.log10(low), np.log10(high)
    span = (high - low) or abs(low) or 1.0
    # Digits that all the draws share, and a power of ten, go into a note.
    origin = 0.0
    if span < 2e-3 * abs(low):
        origin = round(float(low), -int(np.floor(np.log10(span))) - 1)
    start = low - origin
    power = int(np.floor(np.log10(max(abs(start), abs(start + span)))))
    unit = 1.0 if -2 <= power <= 4 else 10.0**power
    locator = MaxNLocator(most_ticks, integer=is_whole, steps=[1, 2, 5], min_n_ticks=2)
    values = np.asarray(
        locator.tick_values(*(start + span * np.array([_INSET, 1 - _INSET])) / unit)
    )
    ticks = {
        place: tick_text(round(value, 9) + 0.0)
        for place, value in zip((values * unit - start) / span, values, strict=True)
        if _INSET <= place <= 1 - _INSET or (is_whole and 0 < place < 1)
    }
    note = (f"{origin:.15g} + " if origin else "") + (f"{tick_text(unit)} × " if unit != 1 else "")
    return _Scale(name, prefix, note, (draws - low) / span, ticks, bins)


def _draw_pairs(axes: Axes, scales: list[_Scale], coarseness: float) -> None:
    """Fill the credible regions of every pair, with a single contour plot for all the panels."""
    count, step = len(scales), _CELLS + 2
    if count < 2:
        return
    field = np.ones((count * step, count * step))
    for row, y in enumerate(scales):
        for column, x in enumerate(scales[:row]):
            bottom, left = (count - 1 - row) * step + 1, column * step + 1
            field[bottom : bottom + _CELLS, left : left + _CELLS] = _enclosed(y, x, coarseness)
    inside = np.r_[0, (np.arange(_CELLS) + 0.5) / _CELLS, 1] * _PANEL
    places = (np.arange(count)[:, None] + inside).ravel()
    axes.contourf(places, places, field, [-1, *_REGIONS], colors=list(_REGIONS.values()))


def _enclosed(y: _Scale, x: _Scale, coarseness: float) -> Array:
    """Return, for each cell of a panel, the probability in the cells of higher density.

    The density is a Gaussian kernel estimate, computed by FFT and corrected at the edges. The
    kernel has the posterior's own shape, so that a thin ridge stays thin.
    """
    counts = np.histogram2d(y.places, x.places, _CELLS, [(0, 1), (0, 1)])[0]
    places = np.clip([y.places, x.places], 0, 1) * _CELLS
    kernel = _SMOOTHING**2 * np.cov(places) + 0.2 * np.eye(2)
    kernel *= min(1, 5 / kernel.diagonal().max())  # or separate modes would swell
    kernel *= coarseness**2
    size = (2 * _CELLS, 2 * _CELLS)
    waves = np.array(np.meshgrid(np.fft.fftfreq(size[0]), np.fft.rfftfreq(size[1]), indexing="ij"))
    damping = np.exp(-2 * np.pi**2 * np.einsum("ayx,ab,byx->yx", waves, kernel, waves))
    smooth, cover = np.fft.irfft2(np.fft.rfft2([counts, np.ones_like(counts)], size) * damping)
    density = (smooth[:_CELLS, :_CELLS] / cover[:_CELLS, :_CELLS]).ravel()
    order = np.argsort(-density, kind="stable")
    enclosed = np.empty_like(density)
    enclosed[order] = (density[order].cumsum() - density[order] / 2) / density.sum()
    return enclosed.reshape(_CELLS, _CELLS)


def _draw_histograms(axes: Axes, scales: list[_Scale]) -> None:
    """Draw each parameter's histogram on the diagonal."""
    outlines = []
    for place, scale in enumerate(scales):
        counts, edges = np.histogram(scale.places, scale.bins, (0, 1))
        heights = np.r_[0, counts.repeat(2), 0] / max(counts.max(), 1)
        corner = (place, len(scales) - 1 - place)
        outlines.append(corner + _PANEL * np.column_stack([edges.repeat(2), 0.95 * heights]))
    axes.add_collection(PolyCollection(outlines, facecolors=COLOURS[0], linewidths=0))


def _draw_frames(
    axes: Axes, scales: list[_Scale], inches: float, size: float
) -> tuple[float, float]:
    """Draw the frames and the ticks, for panels `inches` wide and text of `size` points.

    Return the room that the ticks take to the left and below, as shares of a panel.
    """
    count, tick = len(scales), 0.04 / inches
    longest = max((len(text) for scale in scales for text in scale.ticks.values()), default=1)
    text_width = size / 110 * longest
    most_ticks = max(len(scale.ticks) for scale in scales)
    is_crowded = most_ticks * (text_width + 0.08) > _PANEL * inches
    write = partial(axes.text, size=size, ha="right", va="center")
    lines = []
    for place, scale in enumerate(scales):
        bottom = count - 1 - place
        for left in range(place + 1):
            top = bottom + _PANEL * (left < place)
            lines.append([(left, top), (left, bottom), (left + _PANEL, bottom)])
        for share, text in scale.ticks.items():
            x, y = place + _PANEL * share, bottom + _PANEL * share
            lines.append([(x, 0), (x, -tick)])
            if is_crowded:
                write(x, -2 * tick, text, rotation=60, rotation_mode="anchor")
            else:
                write(x, -2 * tick, text, ha="center", va="top")
            if place:
                lines.append([(0, y), (-tick, y)])
                write(-1.5 * tick, y, text)
    axes.add_collection(LineCollection(lines, colors=BAND, linewidths=0.6, clip_on=False))
    to_the_left = (0.15 + text_width) / inches
    return to_the_left, to_the_left if is_crowded else 0.27 / inches


def _name_along_edges(axes: Axes, labels: list[str], left: float, below: float) -> None:
    write = partial(axes.text, size=_TEXT_SIZE, ma="center", linespacing=1.15)
    for place, label in enumerate(labels):
        write(place + _PANEL / 2, -below, label, ha="center", va="top")
        if place:
            y = len(labels) - 1 - place + _PANEL / 2
            write(-left, y, label, ha="right", va="center", rotation=90)


def _name_above_histograms(axes: Axes, scales: list[_Scale], inches: float) -> None:
    for place, scale in enumerate(scales):
        room = min((len(scales) - place) * inches + _RIGHT_MARGIN, _WIDEST_NAME)
        label = scale.label(int(room / _LETTER), 3 if place else 2)
        y = len(scales) - 1 - place + _PANEL
        axes.text(place, y, label, size=_TEXT_SIZE, va="bottom", linespacing=1.15)
