"""The two forms in which a log likelihood and its prior are given in Python, each as a model."""

import numbers
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import special

from occamflow import limits
from occamflow.arrays import LOG_ROOT_TWO_PI, Array
from occamflow.errors import StudyError, listing, located
from occamflow.evidence.likelihood.base import Draws
from occamflow.inference.caller import UserFunction
from occamflow.model import checks
from occamflow.model.distribution import Distribution
from occamflow.model.expression import Name, call
from occamflow.model.families.frozen import Frozen
from occamflow.model.families.user_likelihood import USER_LIKELIHOOD
from occamflow.model.model import Model
from occamflow.model.observation import Observation
from occamflow.model.parser import parse
from occamflow.model.prior import Prior
from occamflow.model.program import Data
from occamflow.model.scope import Scope
from occamflow.model.settling import settle

_TRIAL_SCORE = 0.3
# What `Frozen` uses of scipy.stats.norm(), which is slow to import.
_STANDARD_NORMAL = SimpleNamespace(
    logpdf=lambda x: -0.5 * x**2 - LOG_ROOT_TWO_PI,
    cdf=special.ndtr,
    sf=lambda x: special.ndtr(-x),
    ppf=special.ndtri,
    isf=lambda tail: -special.ndtri(tail),
    support=lambda: (-np.inf, np.inf),
)


@dataclass(frozen=True)
class Form:
    """A user's log likelihood and prior, in the shape that the evidence engine needs.

    `transform` takes rows of the model's parameters to rows of the arguments of `function`.
    """

    model: Model  # which is integrated
    function: UserFunction
    transform: Callable[[Array], Array]
    reported: Model  # which has the function's parameters

    def transformed(self, draws: Draws) -> Draws:
        """Turn draws of the model's parameters into draws of the function's."""
        points = self.transform(np.hstack([draws.values[name] for name in self.model.parameters]))
        return draws._replace(
            values=dict(zip(self.function.names, points.T[..., None], strict=True))
        )


def by_name(function: Callable[..., Any], priors: Mapping[str, Any], is_vectorized: bool) -> Form:
    """Return the form of a function that takes each parameter by name, with a prior for each."""
    if not (isinstance(priors, Mapping) and priors and all(isinstance(key, str) for key in priors)):
        message = "priors: give a dict such as {'a': 'uniform(0, 5)'}."
        if callable(priors):
            message += " For a function of the unit cube, write prior_transform=."
        raise StudyError(message)
    distributions = {}
    for name, prior in priors.items():
        with located(f"priors.{name}"):
            distributions[name] = _distribution(prior, priors)
    model = _model(distributions)
    with np.errstate(all="ignore"):
        sample = checks.probes(model.prior)
        for name in (name for name in model.prior.names if isinstance(priors[name], str)):
            with located(f"priors.{name}"):
                checks.check_prior(name, model.prior, sample)
    discrete = {
        name for name, distribution in distributions.items() if distribution.family.is_discrete
    }
    named = partial(_with_names, function, list(distributions), discrete)
    return Form(model, UserFunction(named, list(distributions), is_vectorized), np.asarray, model)


def by_transform(
    function: Callable[[Array], Any],
    prior_transform: Callable[[Array], Any],
    ndim: int | None,
    names: Sequence[str] | None,
    is_vectorized: bool,
) -> Form:
    """Return the form of a function of one vector, whose prior is a transform of the unit cube."""
    if not (isinstance(ndim, numbers.Integral) and 0 < ndim <= limits.PARAMETERS):
        raise StudyError(f"ndim: give a whole number from 1 to {limits.PARAMETERS}, not {ndim!r}.")
    transform = partial(_from_scores, prior_transform, is_vectorized)
    count = transform(np.linspace(-_TRIAL_SCORE, _TRIAL_SCORE, ndim)[None]).shape[1]
    names = [f"x{place}" for place in range(count)] if names is None else list(names)
    if count < ndim or not len(names) == len(set(names)) == count:
        raise StudyError(
            f"prior_transform returns {count} values for ndim={ndim}. It needs at least as many, "
            f"and a different name for each, not {listing(names)}."
        )
    # The model's parameters are the cube's normal scores. Most transforms are even near its faces.
    family = Frozen(_STANDARD_NORMAL, "prior_transform")
    family.is_flat_at_its_edge = True
    distributions = dict.fromkeys(names, Distribution(family, ()))
    model = _model(dict(list(distributions.items())[:ndim]))
    return Form(
        model, UserFunction(function, names, is_vectorized), transform, _model(distributions)
    )


def _distribution(prior: Any, parameters: Collection[str]) -> Distribution:
    """Read a prior that is written as in a study, or is one of SciPy's frozen distributions."""
    if isinstance(prior, str):
        return Distribution.from_call(
            settle(Scope(parameters=parameters).resolve_distribution(parse(prior)), Data())
        )
    if not (hasattr(prior, "ppf") and hasattr(prior, "dist")):
        raise StudyError(
            "a prior is a text such as 'uniform(0, 5)', or a frozen distribution such as "
            f"scipy.stats.norm(0, 2), not {prior!r}."
        )
    arguments = [*map(str, prior.args), *(f"{key}={value}" for key, value in prior.kwds.items())]
    distribution = Distribution(Frozen(prior, f"scipy.stats.{prior.dist.name}", arguments), ())
    if np.ndim(median := prior.ppf(0.5)) or not np.isfinite(median):
        raise StudyError(
            f"{distribution} is not a distribution of one number. Check its arguments."
        )
    return distribution


def _model(distributions: Mapping[str, Distribution]) -> Model:
    """Return a model with these priors, whose only statement stands for the user's function."""
    checks.check_names(distributions, False)
    data = Data(0, {"": np.empty(0)})
    observation = Observation(
        "",
        data,
        Distribution(USER_LIKELIHOOD, (call(USER_LIKELIHOOD.name, *map(Name, distributions)),)),
    )
    return Model("model", (observation,), Prior(distributions, data))


def _with_names(
    function: Callable[..., Any], names: Sequence[str], discrete: Collection[str], points: Array
) -> Any:
    """Call the function by name. Discrete parameters are passed as integers, so they can index."""
    return function(
        **{
            name: values.astype(int) if name in discrete and np.all(values % 1 == 0) else values
            for name, values in zip(names, points.T, strict=True)
        }
    )


def _from_scores(transform: Callable[[Array], Any], is_vectorized: bool, scores: Array) -> Array:
    """Apply the user's prior transform to rows of normal scores, and check what it returns."""

    def at(cube: Array) -> Array:
        try:
            return np.array(transform(cube.copy()), dtype=float, ndmin=cube.ndim)
        except Exception as error:
            place = f" at {cube.tolist()}" if cube.ndim == 1 else ""
            raise StudyError(
                f"prior_transform failed{place}: {type(error).__name__}: {error}"
            ) from error

    cubes = special.ndtr(scores)
    points = at(cubes) if is_vectorized else np.array([at(cube) for cube in cubes])
    if points.ndim != 2 or len(points) != len(cubes) or np.isnan(points).any():
        raise StudyError(
            "prior_transform must return a vector of numbers, without NaN, for each point."
        )
    return points
