"""Templates that count the peaks in a spectrum, or the periods in a series."""

import numpy as np

from occamflow.errors import StudyError
from occamflow.study.starter import scales
from occamflow.study.starter.chooser import Chooser
from occamflow.study.starter.outline import Commented, Outline, up_to
from occamflow.study.starter.table_profile import ColumnProfile
from occamflow.study.starter.templates.response import ResponseKind, measured_or_counted

_MOST_PEAKS, _MOST_PERIODS = 3, 2
_MOST_CYCLES = 10_000  # in the span of the data, which sets the cost of a search
_FEWEST_VALUES = 8
_MORE = "If the last of these wins, add more."
_ACCURACY = {
    "accuracy": Commented(0.05, "Models with a term too many are slow to integrate finely.")
}


def peaks(chooser: Chooser) -> Outline:
    """Compare numbers of Gaussian peaks on a smooth background."""
    x, y = chooser.x_and_y("positions")
    most, response = _most_components(x, _MOST_PEAKS), measured_or_counted(chooser, y)
    count, height, centre, width, fwhm = chooser.names("K height centre width fwhm")
    extent, span = scales.extent(y.known), scales.extent(x.known)
    shape = f"repeat({count}, {height} * exp(-0.5 * (({x.name} - {centre}) / {width})**2))"
    if response.kind is ResponseKind.COUNT:
        background, tilt = chooser.names("background tilt")
        across = f"{scales.offset(x.name, x.known.mean(), span)} / {scales.near(span, span)}"
        curve, about = f"{background} * exp({tilt} * {across}) + {shape}", ""
        priors = {
            background: Commented(
                scales.loguniform(y.known.mean() / 100, 2 * y.known.mean()),
                "The background in the middle: from 1% of the mean count to twice it.",
            ),
            tilt: Commented("normal(0, 2)", "It may rise or fall several times from end to end."),
        }
    else:
        are_dips = _skew(x, y) < 0
        if are_dips:
            chooser.notes.append("the features seem to be dips. For peaks, write + before repeat.")
        curve, priors = f"polynomial({x.name}, 4) {'-' if are_dips else '+'} {shape}", {}
        about = "The background is a cubic; write 2 in place of 4 if it is straight. "
    narrowest = scales.step(x.known) / 2
    priors |= {
        height: Commented(
            scales.loguniform(extent / 20, 2 * extent),
            "From a twentieth of the data's range to twice it. Lower this to seek fainter peaks.",
        ),
        centre: Commented(f"uniform(min({x.name}), max({x.name}))", "Anywhere in the data."),
        width: Commented(
            scales.loguniform(min(narrowest, span / 50), span / 8),
            "A Gaussian's sd: from half a step, below which a peak hides between points, to an "
            "eighth of the span, above which it is background.",
        ),
    }
    model = {
        "likelihood": Commented(response.likelihood(curve), about + response.reason),
        "each": Commented({count: up_to(0, most)}, _MORE),
    }
    define = {fwhm: f"{width} * sqrt(8 * log(2))"}
    title = f"How many peaks are there in {y.title}?"
    return Outline(title, {"peaks": model}, priors, define, settings=_ACCURACY)


def period_search(chooser: Chooser) -> Outline:
    """Compare numbers of sinusoids, each with an unknown period."""
    x, y = chooser.x_and_y("times")
    most, error = _most_components(x, _MOST_PERIODS), chooser.error_bars(y)
    names = chooser.names("K level a b period jitter angle amplitude")
    count, level, a, b, period, jitter, angle, amplitude = names
    spread, span = scales.spread(y.known), scales.extent(x.known)
    shortest = max(2 * scales.step(x.known, 0.25), span / _MOST_CYCLES)
    swing = scales.normal(0, spread)
    priors = {
        level: Commented(
            scales.normal(y.known.mean(), 3 * spread), "The mean, about which it swings."
        ),
        a: Commented(swing, "Any phase, and an amplitude of about the data's standard deviation."),
        b: swing,
        period: Commented(
            f"loguniform({shortest:.3g}, {span:.3g})",
            "From two of the shorter steps in time, below which periods have aliases, to the whole "
            "span. Unevenly spaced times can show shorter ones.",
        ),
    }
    noise = ""
    if error:
        noise, typical = f", hypot({error.name}, {jitter})", float(np.median(error.known))
        priors[jitter] = Commented(
            scales.loguniform(min(typical, spread) / 10, 3 * spread),
            "Scatter beyond the error bars, which would otherwise pass for a period.",
        )
    waves = f"repeat({count}, {a} * cos({angle}) + {b} * sin({angle}))"
    model = {
        "likelihood": Commented(
            f"{y.name} ~ normal({level} + {waves}{noise})",
            "The noise is independent from row to row, so a slow drift counts as a long period.",
        ),
        "each": Commented({count: up_to(0, most)}, _MORE),
    }
    define = {
        angle: f"2 * pi * {scales.offset(x.name, x.known.mean(), span)} / {period}",
        amplitude: f"hypot({a}, {b})",
    }
    title = f"How many periods are there in {y.title}?"
    plot = Commented({"fold": period}, "The fit is also drawn over one cycle of each period.")
    return Outline(title, {"periods": model}, priors, define, settings=_ACCURACY | {"plot": plot})


def _most_components(x: ColumnProfile, most: int) -> int:
    """Return how many components of three parameters each the data allow, up to `most`."""
    if len(x.distinct) < _FEWEST_VALUES:
        raise StudyError(f"--x: '{x.title}' needs at least {_FEWEST_VALUES} different values.")
    return min(most, (len(x.distinct) - 5) // 3)


def _skew(x: ColumnProfile, y: ColumnProfile) -> float:
    """Return the skewness of the scatter about a cubic, or 0 if chance could explain it."""
    residuals = y.known - np.polynomial.Polynomial.fit(x.known, y.known, 3)(x.known)
    skew = float(np.mean((residuals / scales.spread(residuals)) ** 3))
    variance_by_chance = 6 / len(residuals)
    return skew if skew**2 > 4 * variance_by_chance else 0.0
