"""Templates for curves that approach a limit: with a dose, with a substrate, or in time.

Without groups, each template compares forms of curve. With them, it asks which parameters differ.
"""

from typing import Any

import numpy as np

from occamflow.arrays import Array
from occamflow.errors import StudyError
from occamflow.study.starter import scales
from occamflow.study.starter.chooser import Chooser
from occamflow.study.starter.outline import Commented, Outline, up_to
from occamflow.study.starter.table_profile import ColumnProfile
from occamflow.study.starter.templates.response import (
    ResponseKind,
    measured,
    measured_or_chance,
    measured_or_counted,
)

_DECADES = 30  # the ratio of values from which an axis is logarithmic
_MOST_EXPONENTIALS = 3


def dose_response(chooser: Chooser) -> Outline:
    """Compare no response, a hyperbola and Hill's sigmoid."""
    x, y = chooser.x_and_y("doses", cells="labels")
    response, by = measured_or_chance(chooser, y), chooser.groups()
    baseline, plateau, ec50, hill = chooser.names("baseline plateau ec50 hill")
    if x.known.min() < 0:
        chooser.notes.append(
            f"{x.title} has negative values, so it is taken to be log10 of a dose."
        )
        dose, doses = f"10**{x.name}", 10 ** x.known.clip(-100, 100)
    else:
        dose, doses = x.name, x.known
    if response.kind is ResponseKind.CHANCE:
        ends = Commented(
            "beta(0.5, 0.5)", "The probabilities at no dose and at a full one, often 0 or 1."
        )
    else:
        ends = Commented(
            scales.normal(_middle(y), scales.extent(y.known)),
            "The responses at no dose and at a full one: within about the data's range of their "
            "middle, and either way round.",
        )
    priors = {baseline: ends, plateau: ends.value, ec50: _half_way(doses, "dose")}
    slope = Commented("lognormal(0, 0.7)", "Hill's slope: most are between 0.25 and 4.")
    ratio = f"{dose} / {ec50}"
    curve = f"{plateau} + ({baseline} - {plateau}) / (1 + {{}})"
    sigmoid = {"likelihood": response.explained(curve.format(f"({ratio})**{hill}"))}
    if by:
        title = f"Does the response of {y.title} to {x.title} differ by {by.title}?"
        models = {"hill": sigmoid | _varying(by, plateau, ec50)}
    else:
        title = f"What is the response of {y.title} to {x.title}?"
        models = {
            "flat": {"likelihood": response.likelihood(baseline)},
            "hyperbolic": {"likelihood": response.likelihood(curve.format(ratio))},
            "hill": sigmoid,
        }
    is_log = dose == x.name and _DECADES * doses[doses > 0].min() <= doses.max()
    settings = {"plot": {"log_x": True}} if is_log else {}
    return Outline(title, models, priors | {hill: slope}, response.define, settings=settings)


def michaelis_menten(chooser: Chooser) -> Outline:
    """Compare Michaelis-Menten kinetics with first-order, cooperative and inhibited ones."""
    x, y = chooser.x_and_y("concentrations")
    if x.known.min() < 0:
        raise StudyError(f"--x: a concentration cannot be negative, but '{x.title}' is.")
    response, by = measured(chooser, y), chooser.groups()
    vmax, km, ki, hill, slope = chooser.names("vmax km ki hill slope")
    rate, most = float(np.abs(y.known).max()) or 1.0, float(x.known.max())
    sign = "-" * bool(y.known.mean() < 0)
    priors = {
        vmax: Commented(
            scales.loguniform(rate / 5, 20 * rate),
            "The limiting rate: from a fifth of the highest rate seen to 20 times it.",
        ),
        km: _half_way(x.known, "concentration"),
    }
    settings = {"plot": Commented({"log_x": False}, "Saturation shows best on a linear axis.")}
    saturating = {"likelihood": response.explained(f"{sign}{vmax} * {x.name} / ({km} + {x.name})")}
    if by:
        title = f"Do the kinetics of {y.title} differ by {by.title}?"
        return Outline(
            title, {"mm": saturating | _varying(by, vmax, km)}, priors, settings=settings
        )
    inhibited = f"{sign}{vmax} * {x.name} / ({km} + {x.name} + {x.name}**2 / {ki})"
    cooperative = f"{sign}{vmax} * (1 - 1 / (1 + ({x.name} / {km})**{hill}))"
    gradient = Commented(
        scales.loguniform(rate / most / 10, 10 * rate / most),
        "No saturation: within ten times the highest rate over the highest concentration.",
    )
    inhibition = Commented(
        f"lognormal(log({scales.text(scales.rounded(most))}), 1.5)",
        "Inhibition that is strong enough to show at the concentrations used.",
    )
    models = {
        "mm": saturating,
        "first_order": {
            "likelihood": response.likelihood(f"{sign}{slope} * {x.name}"),
            "priors": {slope: gradient},
        },
        "cooperative": {
            "likelihood": response.likelihood(cooperative),
            "priors": {hill: Commented("lognormal(0, 0.7)", "Most slopes are between 0.25 and 4.")},
        },
        "inhibited": {"likelihood": response.likelihood(inhibited), "priors": {ki: inhibition}},
    }
    title = f"Which rate law links {y.title} to {x.title}?"
    return Outline(title, models, priors, settings=settings)


def decay(chooser: Chooser) -> Outline:
    """Compare sums of up to three exponentials, and a stretched exponential."""
    x, y = chooser.x_and_y("times")
    response, by = measured_or_counted(chooser, y), chooser.groups()
    names = chooser.names("baseline a tau beta K elapsed half_life")
    baseline, a, tau, beta, count, elapsed, half_life = names
    extent, span = scales.extent(y.known), scales.extent(x.known)
    if response.kind is ResponseKind.COUNT:
        most = float(y.known.max())
        floor = Commented(
            f"halfnormal({scales.text(scales.rounded(most / 2))})", "The background count."
        )
        size = Commented(
            f"halfnormal({scales.text(scales.rounded(most))})", "About the highest count."
        )
    else:
        floor = Commented(
            scales.normal(_middle(y), extent),
            "The final level: within about the data's range of their middle. If it is known to be "
            "0, remove it.",
        )
        size = Commented(
            scales.normal(0, 3 * extent),
            "Up to a few times the data's range, as terms can cancel. A negative one is a rise.",
        )
    first_step = float(np.diff(x.distinct)[0])
    lifetime = Commented(
        scales.loguniform(min(first_step, span / 20), 2 * span),
        "The lifetime: from the first step in time to twice the whole span, beyond which a "
        "term is part of the baseline.",
    )
    priors = {baseline: floor, a: size, tau: lifetime}
    define: dict[str, Any] = {elapsed: f"{x.name} - min({x.name})"}
    term = f"{a} * exp(-{elapsed} / {tau})"
    per_term = {half_life: f"{tau} * log(2)"}
    plot = Commented({"log_y": True}, "The values span decades, and so an exponential is straight.")
    settings = {"plot": plot} if 0 <= _DECADES * y.known.min() < y.known.max() else {}
    if by:
        model = {"likelihood": response.explained(f"{baseline} + {term}"), "define": per_term}
        title = f"Does the decay of {y.title} differ by {by.title}?"
        return Outline(
            title, {"exp": model | _varying(by, a, tau)}, priors, define, settings=settings
        )
    most = int(np.clip((len(x.distinct) - 2) // 2, 1, _MOST_EXPONENTIALS))
    stretched = f"{baseline} + {a} * exp(-({elapsed} / {tau})**{beta})"
    models = {
        "exp": {
            "likelihood": response.explained(f"{baseline} + repeat({count}, {term})"),
            "each": {count: up_to(0, most)},
            "define": per_term,
            "probability": Commented(
                most + 1, "So that each member is as likely as the next model."
            ),
        },
        "stretched": {
            "likelihood": response.likelihood(stretched),
            "priors": {
                beta: Commented(
                    "beta(4, 3)", "Mostly 0.2 to 0.9. At 1 it would be one exponential."
                )
            },
        },
    }
    title = f"Which law does the decay of {y.title} follow?"
    return Outline(title, models, priors, define, settings=settings)


def _middle(y: ColumnProfile) -> float:
    return float(y.known.min() + y.known.max()) / 2


def _half_way(values: Array, noun: str) -> Commented:
    """Return the prior of the dose or concentration that gives half the effect."""
    return Commented(
        scales.loguniform(values[values > 0].min() / 10, 10 * values.max()),
        f"The {noun} of half the effect: from a tenth of the lowest to ten times the highest.",
    )


def _varying(by: ColumnProfile, *parameters: str) -> dict[str, Any]:
    """Return the key that lets these parameters differ between the groups."""
    reason = f"A model for each choice of which of these differ by {by.name}."
    return {"vary": Commented({by.name: list(parameters)}, reason)}
