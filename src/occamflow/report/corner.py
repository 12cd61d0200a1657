"""A corner plot. Its panels share one pair of axes, since each pair is slow to make and draw."""

from functools import partial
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
_CELLS, _BINS = 48, 32
_PANEL = 0.92  # of the unit square that each has
_INSET = 0.06  # of the outermost ticks, to part them from the next panel's
_SMOOTHING = 0.3  # in standard deviations
_REGIONS = {0.68: COLOURS[0], 0.95: "#A6CEE6"}


class _Scale(NamedTuple):
    """One parameter, with the range shown mapped to 0 to 1."""

    name: str
    prefix: str  # before the name, if the scale is logarithmic
    note: str  # what comes before a tick's number, if anything
    places: Array
    ticks: dict[float, str]
    bins: int


def corner_figure(results: Results, model: str = "", rank: int = 1) -> Figure:
    """Of `model`, or else of the one with this rank among those that have parameters."""
    model = model or next(iter(leaders_with_parameters(results)[rank - 1 :]), "")
    draws = _unlike(estimated_draws(results, model, _MOST_ELEMENTS)) if model else {}
    count = min(len(draws), _MOST_PARAMETERS)
    if not count:
        return PanelStack.of_text(
            f"The model {literal(model)} has no parameters."
            if model
            else f"No {'other ' * (rank > 1)}possible model has parameters."
        )
    shown = list(draws.items())[:count]
    # Draws may repeat. By Scott's rule, fewer distinct ones need more smoothing.
    repeats = np.unique([own for _, own in shown], axis=1, return_counts=True)[1]
    coarseness = float(np.clip(repeats @ repeats / repeats.sum(), 1, 100) ** (1 / 6))
    scales = [_scale(*item, 3 if count < 7 else 2, coarseness) for item in shown]
    side = min(5.35, 1.2 + 1.3 * count)
    figure = PanelStack([side], above=0.1, below=0.85)
    (axes,) = figure.panels
    axes.set(frame_on=False, xlim=(0, count), ylim=(0, count), aspect=1, xticks=[], yticks=[])
    _pairs(axes, scales, coarseness)
    _marginals(axes, scales)
    _frames(axes, scales, side / count)
    notes = [f"model {literal(model, 30)}"]
    notes += [f"the first {count} of {len(draws)} parameters"] * (count < len(draws))
    notes += [
        f"† {own.prefix}{_name(own.name, 30, 1)} = {own.note}axis" for own in scales if own.note
    ]
    x, side_of_x = (count, "right") if count > 1 else (1, "left")
    axes.text(x, count, "\n".join(notes), size=8, ha=side_of_x, va="top", linespacing=1.4)
    return figure


def _unlike(draws: dict[str, Array]) -> dict[str, Array]:
    """Without any that only rises or falls with an earlier one: their panel would be a line."""
    kept: dict[str, Array] = {}
    for name, own in draws.items():
        order = np.argsort(own)
        steps = (np.diff(other[order]) for other in list(kept.values())[:_MOST_PARAMETERS])
        least = 0.9 * np.count_nonzero(np.diff(own[order]))
        if not any(abs(np.sign(step).sum()) == np.count_nonzero(step) > least for step in steps):
            kept[name] = own
    return kept


def _name(name: str, width: int, most_lines: int) -> str:
    """A term, which comes in brackets, is named as its coefficient."""
    if not name.startswith("["):
        return wrapped(name, width, most_lines)
    if (term := name[1:-1]) == "1":
        return "constant"
    lines = wrapped(term, width, max(most_lines - 1, 1))
    return "coef." + ("\n" if most_lines > 1 and printed_length(lines) + 6 > width else " ") + lines


def _scale(name: str, draws: Array, most_ticks: int, coarseness: float) -> _Scale:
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
    note = f"{origin:.15g} + " * bool(origin) + f"{tick_text(unit)} × " * (unit != 1)
    return _Scale(name, prefix, note, (draws - low) / span, ticks, bins)


def _pairs(axes: Axes, scales: list[_Scale], coarseness: float) -> None:
    """One field holds, for each cell of each panel, the probability of the denser cells."""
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
    """Smoothed along the posterior's own shape, so that a thin ridge stays thin."""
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


def _marginals(axes: Axes, scales: list[_Scale]) -> None:
    outlines = []
    for place, scale in enumerate(scales):
        counts, edges = np.histogram(scale.places, scale.bins, (0, 1))
        heights = np.r_[0, counts.repeat(2), 0] / max(counts.max(), 1)
        corner = (place, len(scales) - 1 - place)
        outlines.append(corner + _PANEL * np.column_stack([edges.repeat(2), 0.95 * heights]))
    axes.add_collection(PolyCollection(outlines, facecolors=COLOURS[0], linewidths=0))


def _frames(axes: Axes, scales: list[_Scale], inches: float) -> None:
    """`inches` is the side of a panel."""
    count, tick = len(scales), 0.04 / inches
    size = 8 if count < 7 else 6.5
    write = partial(axes.text, size=size, ha="right", va="center", ma="center")
    longest = max((len(text) for scale in scales for text in scale.ticks.values()), default=1)
    margin = (0.15 + size / 110 * longest) / inches
    lines = []
    for place, scale in enumerate(scales):
        bottom = count - 1 - place
        for left in range(place + 1):
            top = bottom + _PANEL * (left < place)
            lines.append([(left, top), (left, bottom), (left + _PANEL, bottom)])
        for share, text in scale.ticks.items():
            x, y = place + _PANEL * share, bottom + _PANEL * share
            lines.append([(x, 0), (x, -tick)])
            write(x, -2 * tick, text, rotation=60, rotation_mode="anchor")
            if place:
                lines.append([(0, y), (-tick, y)])
                write(-1.5 * tick, y, text)
        name = scale.prefix + _name(scale.name, int(18 * inches), 3) + "†" * bool(scale.note)
        letters = max(map(printed_length, name.splitlines()))
        label = partial(write, s=name, size=np.clip(105 * inches / letters, 5, size), linespacing=1)
        label(place + _PANEL / 2, -margin, ha="center", va="top")
        if place:
            label(-margin, bottom + _PANEL / 2, rotation=90)
    axes.add_collection(LineCollection(lines, colors=BAND, linewidths=0.6, clip_on=False))
