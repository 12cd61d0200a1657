"""Building a `Model` from its specification and its data, with every check that needs both."""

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

_TRIAL_DRAWS = 3  # that show which basis functions are constant or zero


@np.errstate(all="ignore")
def build_model(
    name: str,
    specification: Specification,
    datasets: Mapping[str, Data],
    context: Data | None = None,
) -> Model:
    """Return the model that a specification makes on these data, or raise a StudyError.

    `datasets` holds the rows of each observed column. If there are none, `context` supplies the
    user's functions.
    """
    statements = specification.statements
    all_data = list(datasets.values()) or [context or Data()]
    formulas, statement_data, priors = _settled(specification, datasets, all_data)

    # Write out repeats, regressions and indices, after which every parameter is a plain name.
    with located(specification.key):
        formulas, priors = expand_repeats(formulas, priors)
        priors = _in_use(formulas, priors)
        formulas, priors, coefficients, selection = write_out(formulas, statement_data, priors)
        if selection and len(statements) > len(specification.described):
            raise StudyError("subsets() cannot stand beside a log_likelihood. Use a family.")
        formulas, statement_data, priors, groupings = bind_indices(formulas, statement_data, priors)
        distributions = {key: Distribution.from_call(written) for key, written in priors.items()}
        prior = Prior(distributions, statement_data[0], groupings)
        statement_data = [
            with_batchable_functions(data, formula, prior)
            if statement.column
            else one_at_a_time(with_batchable_functions(data, ONE, prior), formula)
            for statement, data, formula in zip(statements, statement_data, formulas, strict=True)
        ]
        if statement_data[0] is not prior.data:
            prior = Prior(distributions, statement_data[0], groupings)
        stated = [parameter for parameter in prior.names if stem(parameter) in specification.keys]
        # The defaults are sound throughout, so they need no search for faults.
        sample = checks.probes(prior) if stated else prior.fixed_spread(2)

    # Check the priors, any differential equations and the statements, on draws from the prior.
    for parameter in stated:
        with located(specification.keys[stem(parameter)]):
            checks.check_prior(parameter, prior, sample)
    if specification.ode_key and states_in(*formulas):
        with located(specification.ode_key):
            formulas, sample = bind_equations(formulas, statement_data, prior)
    observations = []
    for statement, formula, data in zip(statements, formulas, statement_data, strict=True):
        tag = f"[{statement.column}]" if len(specification.described) > 1 else ""
        with located(statement.key):
            observations.append(_observation(statement, formula, data, tag, sample))
            has_terms = bool(observations[-1].block or coefficients)
            checks.check_names([*distributions, *specification.derived], has_terms)

    prior = _with_basis_precisions(prior, observations)
    unstated = distributions.keys() - {*stated, *(selection.priors if selection else ())}
    model = Model(
        name,
        tuple(observations),
        prior,
        derived=_derived(specification, prior, all_data),
        defaults=frozenset(unstated),
        data_priors=frozenset(
            [*unstated, *_set_from_data(specification, distributions, observations)]
        ),
        coefficients=coefficients,
        selection=selection,
    )
    return solved_to(model) if specification.ode_key else model


def _settled(
    specification: Specification, datasets: Mapping[str, Data], all_data: Sequence[Data]
) -> tuple[list[Expression], list[Data], dict[str, Expression]]:
    """Return each statement's distribution and data, and the priors, with summaries worked out.

    A noise that has no prior gets the default one, which is set from the observed column.
    """
    no_rows = Data(0, {"": np.empty(0)}, functions=all_data[0].functions)
    formulas, statement_data = [], []
    priors: dict[str, Expression] = {}
    for statement in specification.statements:
        data = datasets[statement.column] if statement.column else no_rows
        with located(statement.key):
            formula, data = _settled_statement(statement, data, all_data)
            if statement.noise and statement.noise not in specification.priors:
                y = data.columns[statement.column]
                y = TRANSFORMS[statement.transform].forward(y) if statement.transform else y
                priors[statement.noise] = defaults.noise_prior(y).as_call()
        formulas.append(formula)
        statement_data.append(data)
    for parameter, written in specification.priors.items():
        with located(specification.keys[stem(parameter)]):
            priors[parameter] = settle(written, *all_data)
            require_plain(priors[parameter])
            Distribution.from_call(priors[parameter])  # which refuses a malformed one
    return formulas, statement_data, priors


def _settled_statement(
    statement: Statement, data: Data, all_data: Sequence[Data]
) -> tuple[Expression, Data]:
    """Return its settled distribution and its data, which gain a column for censoring limits."""
    column, distribution = statement.column, statement.distribution
    checks.check_scale(column, data.columns[column])
    if statement.transform:
        checks.check_transform(column, TRANSFORMS[statement.transform], data)
    if distribution.function != "censored":
        return settle(distribution, data, *all_data), data
    recorded = Column(column + RECORDED)
    data = data.with_columns({recorded.name: data.columns.get(recorded.name, data.columns[column])})
    limit = call(statement.transform, recorded) if statement.transform else recorded
    with_limit = call(distribution.function, *distribution.arguments, call("recorded=", limit))
    on_record = rewrite(with_limit, lambda node: recorded if node == Column(column) else node)
    return settle(on_record, data, *all_data), data


def _with_basis_precisions(prior: Prior, observations: Sequence[Observation]) -> Prior:
    """Add the parameter behind Zellner and Siow's prior, for each basis that takes the default."""
    precisions = {
        observation.precision: Distribution(HALFNORMAL, (ONE,))
        for observation in observations
        if observation.precision in observation.parameters
    }
    return prior.with_distributions(prior.distributions | precisions) if precisions else prior


def _in_use(
    formulas: Iterable[Expression], priors: Mapping[str, Expression]
) -> dict[str, Expression]:
    """Return the priors of the parameters that these formulas use, directly or through a prior."""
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
    """Return one checked statement, with its basis terms and its covariance split off the mean."""
    assert isinstance(formula, Call)
    if not statement.column:
        require_plain(formula.arguments[0])
        return Observation("", data, Distribution(USER_LIKELIHOOD, formula.arguments))
    transform = TRANSFORMS[statement.transform] if statement.transform else None
    has_basis = any(node.function in BASIS_TERMS for node in calls_in(formula))
    needs_normal = has_basis or holds_noise_term(formula)
    if formula.function == "lognormal" and needs_normal and not transform:
        # Such terms can be integrated out only of a normal mean, which that of log(y) is.
        transform, formula = TRANSFORMS["log"], Call("normal", formula.arguments)
        checks.check_transform(statement.column, transform, data)
    formula, covariance = as_normal(formula, data)
    distribution, block = Distribution.from_call(formula), None
    if distribution.family is NORMAL:
        mean, block = split_mean(distribution.arguments[0], data, take(sample, slice(_TRIAL_DRAWS)))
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
    if block and block.has_level:
        return replace(observation, level=_level_prior(observation))
    return observation


def _level_prior(observation: Observation) -> defaults.Level:
    """Return the default prior on the mean level. It uses the noise only if that is known."""
    sd, covariance = observation.distribution.arguments[1], observation.covariance
    if names_in(sd) or (covariance and covariance.parameters):
        return defaults.level_prior(observation.y, None, None)
    root = covariance.at({}) if covariance else None
    return defaults.level_prior(observation.y, evaluate(sd, observation.data), root)


def _set_from_data(
    specification: Specification, parameters: Iterable[str], observations: Sequence[Observation]
) -> list[str]:
    """Return the parameters whose priors use an observed column, and RANGE if a basis's does."""
    observed = {statement.column for statement in specification.statements}
    stems = {
        stem(name)
        for name, distribution in specification.priors.items()
        if observed & {*columns_in(distribution)}
    }
    names = [name for name in parameters if stem(name) in stems]
    for statement, observation in zip(specification.statements, observations, strict=True):
        if observation.block and (
            observation.block.range is None
            or observation.column in columns_in(statement.distribution)
        ):
            names.append(RANGE)
    return names


def _derived(
    specification: Specification, prior: Prior, datasets: Sequence[Data]
) -> dict[str, Derived]:
    """Return the derived quantities by name, with a copy for each copy of their parameters."""
    quantities = {}
    for name, written in specification.derived.items():
        for mark, formula in copies_of(settle(written, *datasets), prior.distributions).items():
            indexed = [parameter for parameter, _ in uses_of_indices(formula)]
            grouping = prior.groupings.get(indexed[0]) if indexed else None
            formula = with_places(formula)
            places = grouping.indices.keys() if grouping else set()
            # It is left out if the model does not index its parameters as the definition does.
            is_alike = set(indexed) == prior.groupings.keys() & names_in(formula)
            if is_alike and set(columns_in(formula)) <= places:
                quantities[name + mark] = Derived(formula, grouping)
    return quantities
