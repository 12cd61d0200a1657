"""Binding a draft to its data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from occamflow import limits
from occamflow.arrays import Values, take
from occamflow.errors import StudyError, located
from occamflow.model import checks, defaults
from occamflow.model.blocks import split_mean
from occamflow.model.distribution import Distribution
from occamflow.model.expression import (
    ONE,
    Call,
    Column,
    Expression,
    call,
    calls_in,
    columns_in,
    holds_noise_term,
    names_in,
    rewrite,
    stem,
)
from occamflow.model.families import HALFNORMAL, NORMAL
from occamflow.model.families.user_likelihood import USER_LIKELIHOOD
from occamflow.model.grouping import bind_indices, uses_of_indices, with_places
from occamflow.model.model import RANGE, Derived, Model
from occamflow.model.noise.checks import check_covariance
from occamflow.model.noise.statement import as_normal
from occamflow.model.observation import RECORDED, Observation
from occamflow.model.ode.binding import bind_equations, solved_to
from occamflow.model.ode.system import states_in
from occamflow.model.one_point import one_at_a_time, with_batchable_functions
from occamflow.model.prior import Prior
from occamflow.model.program import Data, evaluate
from occamflow.model.regression import write_out
from occamflow.model.repeat import copies_of, expand_repeats
from occamflow.model.settling import require_plain, settle
from occamflow.model.specification import Specification, Statement
from occamflow.model.transforms import TRANSFORMS
from occamflow.model.vocabulary import BASIS_TERMS


@np.errstate(all="ignore")
def build_model(
    name: str,
    specification: Specification,
    datasets: Mapping[str, Data],
    context: Data | None = None,
) -> Model:
    """`datasets` holds the rows of each observed column. With none, `context` has the functions."""
    statements, everywhere = (
        specification.statements,
        list(datasets.values()) or [context or Data()],
    )
    datasets = {**datasets, "": Data(0, {"": np.empty(0)}, functions=everywhere[0].functions)}
    formulas, own_data, default_noises = [], [], {}
    for statement in statements:
        with located(statement.key):
            formula, data = _settled(statement, datasets[statement.column], everywhere)
            if statement.noise and statement.noise not in specification.priors:
                y = data.columns[statement.column]
                y = TRANSFORMS[statement.transform].forward(y) if statement.transform else y
                default_noises[statement.noise] = defaults.noise_prior(y).as_call()
        formulas.append(formula)
        own_data.append(data)
    priors: dict[str, Expression] = dict(default_noises)
    for parameter, written in specification.priors.items():
        with located(specification.keys[stem(parameter)]):
            priors[parameter] = settle(written, *everywhere)
            require_plain(priors[parameter])
            Distribution.from_call(priors[parameter])

    with located(specification.key):
        formulas, priors = expand_repeats(formulas, priors)
        priors = _in_use(formulas, priors)
        formulas, priors, coefficients, selection = write_out(formulas, own_data, priors)
        if selection and len(statements) > len(specification.described):
            raise StudyError("subsets() cannot stand beside a log_likelihood. Use a family.")
        formulas, own_data, priors, groupings = bind_indices(formulas, own_data, priors)
        distributions = {
            parameter: Distribution.from_call(written) for parameter, written in priors.items()
        }
        prior = Prior(distributions, own_data[0], groupings)
        own_data = [
            with_batchable_functions(data, formula, prior)
            if statement.column
            else one_at_a_time(with_batchable_functions(data, ONE, prior), formula)
            for statement, data, formula in zip(statements, own_data, formulas, strict=True)
        ]
        if own_data[0] is not prior.data:
            prior = Prior(distributions, own_data[0], groupings)
        stated = [own for own in prior.names if stem(own) in specification.keys]
        sample = checks.probes(prior) if stated else prior.fixed_spread(2)
    unstated = distributions.keys() - {*stated, *(selection.priors if selection else ())}
    for parameter in stated:
        with located(specification.keys[stem(parameter)]):
            checks.check_prior(parameter, prior, sample)
    if specification.ode_key and states_in(*formulas):
        with located(specification.ode_key):
            formulas, sample = bind_equations(formulas, own_data, prior)

    observations = []
    for statement, formula, data in zip(statements, formulas, own_data, strict=True):
        tag = f"[{statement.column}]" * (len(specification.described) > 1)
        with located(statement.key):
            observations.append(_observation(statement, formula, data, tag, sample))
            checks.check_names(
                [*distributions, *specification.derived],
                bool(observations[-1].block or coefficients),
            )
    precisions = [own.precision for own in observations if own.precision in own.parameters]
    if precisions:
        prior = prior.with_distributions(
            distributions | dict.fromkeys(precisions, Distribution(HALFNORMAL, (ONE,)))
        )
    from_data = {*unstated, *_set_from_data(specification, distributions, observations)}
    derived = _derived(specification, prior, everywhere)
    origins = frozenset(unstated), frozenset(from_data)
    model = Model(name, tuple(observations), prior, derived, *origins, coefficients, selection)
    return solved_to(model) if specification.ode_key else model


def _settled(statement: Statement, data: Data, others: Sequence[Data]) -> tuple[Expression, Data]:
    """Its law with the summaries worked out, and with any limits in a column of their own."""
    column, distribution = statement.column, statement.distribution
    checks.check_scale(column, data.columns[column])
    if statement.transform:
        checks.check_transform(column, TRANSFORMS[statement.transform], data)
    if distribution.function == "censored":
        recorded = Column(column + RECORDED)
        data = data.with_columns(
            {recorded.name: data.columns.get(recorded.name, data.columns[column])}
        )
        limit = call(statement.transform, recorded) if statement.transform else recorded
        distribution = call(
            distribution.function, *distribution.arguments, call("recorded=", limit)
        )
        return settle(
            rewrite(distribution, lambda own: recorded if own == Column(column) else own),
            data,
            *others,
        ), data
    return settle(distribution, data, *others), data


def _in_use(
    formulas: Iterable[Expression], priors: Mapping[str, Expression]
) -> dict[str, Expression]:
    needed = list(names_in(*formulas))
    for name in needed:  # grows with the parameters that priors use
        needed.extend(parent for parent in names_in(priors[name]) if parent not in needed)
    if len(needed) > limits.PARAMETERS:
        raise StudyError(
            f"a model may have at most {limits.PARAMETERS} parameters; this has {len(needed)}. "
            "Coefficients inside basis() do not count, and a[group] counts as one."
        )
    return {name: priors[name] for name in needed}


def _observation(
    statement: Statement, formula: Expression, data: Data, tag: str, sample: Values
) -> Observation:
    assert isinstance(formula, Call)
    if not statement.column:
        require_plain(formula.arguments[0])
        return Observation("", data, Distribution(USER_LIKELIHOOD, formula.arguments))
    transform = TRANSFORMS[statement.transform] if statement.transform else None
    has_basis = any(node.function in BASIS_TERMS for node in calls_in(formula))
    if (
        formula.function == "lognormal"
        and (has_basis or holds_noise_term(formula))
        and not transform
    ):
        transform, formula = TRANSFORMS["log"], Call("normal", formula.arguments)
        checks.check_transform(statement.column, transform, data)
    formula, covariance = as_normal(formula, data)
    distribution, block = Distribution.from_call(formula), None
    if distribution.family is NORMAL:
        mean, block = split_mean(distribution.arguments[0], data, take(sample, slice(3)))
        distribution = Distribution(NORMAL, (mean, distribution.arguments[1]))
    for argument in distribution.arguments:
        require_plain(argument)
    observation = Observation(
        statement.column, data, distribution, block, covariance, None, transform, tag
    )
    checks.check_observed(observation)
    checks.check_likelihood(distribution, block, data, sample)
    if covariance:
        check_covariance(covariance, sample)
    if not (block and block.has_level):
        return observation
    if names_in(sd := distribution.arguments[1]) or (covariance and covariance.parameters):
        return replace(observation, level=defaults.level_prior(observation.y, None, None))
    known = covariance.at({}) if covariance else None
    return replace(
        observation, level=defaults.level_prior(observation.y, evaluate(sd, data), known)
    )


def _set_from_data(
    specification: Specification, parameters: Iterable[str], observations: Sequence[Observation]
) -> list[str]:
    observed = {statement.column for statement in specification.statements}
    stems = {
        stem(name)
        for name, distribution in specification.priors.items()
        if observed & {*columns_in(distribution)}
    }
    found = [name for name in parameters if stem(name) in stems]
    for statement, own in zip(specification.statements, observations, strict=True):
        if own.block and (
            own.block.range is None or own.column in columns_in(statement.distribution)
        ):
            found.append(RANGE)
    return found


def _derived(
    specification: Specification, prior: Prior, datasets: Sequence[Data]
) -> dict[str, Derived]:
    found = {}
    for name, written in specification.derived.items():
        for mark, formula in copies_of(settle(written, *datasets), prior.distributions).items():
            indexed = [parameter for parameter, _ in uses_of_indices(formula)]
            grouping = prior.groupings.get(indexed[0]) if indexed else None
            formula = with_places(formula)
            places = grouping.indices.keys() if grouping else set()
            # It is left out if the model does not index its parameters as the definition does.
            is_alike = set(indexed) == prior.groupings.keys() & names_in(formula)
            if is_alike and set(columns_in(formula)) <= places:
                found[name + mark] = Derived(formula, grouping)
    return found
