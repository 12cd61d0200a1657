"""Templates that ask whether and how one column depends on others."""

import numpy as np

from occamflow.errors import StudyError
from occamflow.study.starter import roles, scales
from occamflow.study.starter.chooser import Chooser, complete_rows
from occamflow.study.starter.outline import Commented, Outline, up_to
from occamflow.study.starter.table_profile import ColumnProfile
from occamflow.study.starter.templates.response import ResponseKind, measured, measured_or_chance

_MOST_TERMS = 8


def correlation(chooser: Chooser) -> Outline:
    """Outline Jeffreys's test, for a bivariate normal written as x and then y given x."""
    x, y = chooser.x_and_y("the other values")
    wishes = f"rho mean_{x.name} sd_{x.name} mean_{y.name} sd_{y.name}"
    rho, mean_x, sd_x, mean_y, sd_y = chooser.names(wishes)
    priors: dict[str, str | Commented] = {}
    for mean, sd, values in ((mean_x, sd_x, x.known), (mean_y, sd_y, y.known)):
        spread = scales.spread(values)
        priors[mean] = scales.normal(values.mean(), 100 * spread)
        priors[sd] = scales.loguniform(spread / 100, 100 * spread)
    reason = "These are 100 times as wide as the data, so that they cancel between the models."
    priors[mean_x] = Commented(priors[mean_x], reason)
    first = f"{x.name} ~ normal({mean_x}, {sd_x})"
    line = f"{mean_y} + {rho} * {sd_y} * ({x.name} - {mean_x}) / {sd_x}"
    return Outline(
        f"Are {x.title} and {y.title} correlated?",
        priors=priors,
        models={
            "independent": {"likelihood": [first, f"{y.name} ~ normal({mean_y}, {sd_y})"]},
            "correlated": {
                "likelihood": Commented(
                    [first, f"{y.name} ~ normal({line}, {sd_y} * sqrt(1 - {rho}**2))"],
                    "Together these are a bivariate normal.",
                ),
                "priors": {
                    rho: Commented(
                        "uniform(-1, 1)", "Every correlation is as likely, as in Jeffreys's test."
                    )
                },
            },
        },
    )


def regression(chooser: Chooser) -> Outline:
    """Average a linear or logistic regression over every subset of the predictors."""
    y = chooser.y(cells="labels")
    response = measured_or_chance(chooser, y)
    groupings = [column for column in roles.groupings(chooser.spare) if column.is_text]
    guesses = sorted([*chooser.spare_measurements, *groupings], key=lambda column: column.position)
    predictors = chooser.several("x", guesses, cells="labels")
    if not predictors:
        raise StudyError("give --x, the columns of the predictors.")
    y, *predictors = complete_rows(y, *predictors)
    title = f"Which columns predict {y.title}?"
    if response.kind is ResponseKind.MEASURED:
        terms = ", ".join(column.name for column in map(_checked, predictors))
        reason = (
            "This averages over every subset of the predictors, each size of subset being as "
            "likely. The coefficients have Zellner and Siow's prior, which scales itself to the "
            f"data. {response.reason}"
        )
        likelihood = Commented(response.likelihood(f"subsets({terms})"), reason)
        return Outline(title, {"linear": {"likelihood": likelihood}})
    intercept = chooser.free("intercept")
    terms = ", ".join(_standardised(_checked(column)) for column in predictors)
    effects = f"subsets({terms}, prior=normal(0, 1))"
    reason = (
        f"{response.reason} This averages over every subset of the predictors. Each is in "
        "units of about its standard deviation, and one unit may change the log odds by about 1."
    )
    likelihood = Commented(response.likelihood(f"logistic({intercept} + {effects})"), reason)
    return Outline(
        title,
        define=response.define,
        priors={
            intercept: Commented("normal(0, 2.5)", "The log odds of an average row: 1% to 99%.")
        },
        models={"logistic": {"likelihood": likelihood}},
    )


def _standardised(predictor: ColumnProfile) -> str:
    """Return the formula of a predictor, centred and scaled. Labels and flags stay as they are.

    The numbers are round, because the results name each term by its formula.
    """
    if predictor.is_text or np.array_equal(predictor.distinct, [0, 1]):
        return predictor.name
    spread = scales.rounded(scales.spread(predictor.known))
    centred = scales.offset(predictor.name, predictor.known.mean(), spread)
    return centred if spread == 1 else f"{centred} / {scales.text(spread)}"


def polynomial(chooser: Chooser) -> Outline:
    """Compare polynomials with different numbers of terms."""
    x, y = chooser.x_and_y("values that y depends on")
    response = measured(chooser, y)
    terms, a, tau = chooser.names("M a tau")
    most = min(_MOST_TERMS, len(x.distinct), len(x.known) - 2)
    size = scales.text(scales.rounded(5 * abs(y.known).max() or 1))
    reason = f"The coefficients have a prior that scales itself to the data. {response.reason}"
    likelihood = Commented(response.likelihood(f"polynomial({x.name}, {terms})"), reason)
    decay = {
        "likelihood": response.likelihood(f"{a} * exp(-({x.name} - min({x.name})) / {tau})"),
        "priors": {
            a: f"uniform(-{size}, {size})",
            tau: f"loguniform(std({x.name}) / 100, std({x.name}) * 100)",
        },
    }
    return Outline(
        f"How many terms does a polynomial in {x.title} need to describe {y.title}?",
        models={"poly": {"likelihood": likelihood, "each": {terms: up_to(1, most)}}},
        spare_models={"decay": decay},
    )


def _checked(predictor: ColumnProfile) -> ColumnProfile:
    """Return the predictor, unless it is unreadable or constant."""
    if predictor.fault:
        raise StudyError(f"--x: {predictor.fault}")
    if not roles.varies(predictor):
        raise StudyError(f"--x: the column '{predictor.title}' has only one value.")
    return predictor
