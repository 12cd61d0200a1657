"""A model's text with every name resolved, before the rows of data are chosen."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from occamflow.errors import StudyError, listing, located, suggestion
from occamflow.model.expression import (
    Call,
    Column,
    Expression,
    Name,
    columns_in,
    names_in,
    rewrite,
)
from occamflow.model.model import NOISE
from occamflow.model.parser import parse, parse_likelihood
from occamflow.model.scope import Scope
from occamflow.model.vocabulary import SUMMARIES


@dataclass(frozen=True)
class Text:
    """A formula as written, and the key of the study under which it stands."""

    formula: str
    key: str


@dataclass(frozen=True)
class Draft:
    observed: str
    likelihood: Call
    priors: Mapping[str, Call]  # of the parameters used, less a noise that takes the default
    keys: Mapping[str | None, str]  # where each prior, and under None the likelihood, stands

    @property
    def columns(self) -> tuple[str, ...]:
        return columns_in(Column(self.observed), self.likelihood, *self.priors.values())


def draft_model(likelihood: Text, priors: Mapping[str, Text], scope: Scope) -> Draft:
    for name, prior in priors.items():
        with located(prior.key):
            replace(scope, parameters=[name]).check_clashes()
    scope = replace(scope, parameters=priors.keys())

    with located(likelihood.key):
        left, right = parse_likelihood(likelihood.formula)
        observed = scope.column(left)
        if observed is None:
            raise StudyError(
                f"'{left}' is not a column of the data.{suggestion(left, scope.columns)} "
                f"The columns are {listing(scope.columns)}."
            )
        if isinstance(right, Call) and right.function == "normal" and len(right.arguments) == 1:
            scope = _with_implicit_noise(scope)
            right = Call("normal", (*right.arguments, Name(NOISE)))
        law = scope.resolve_law(right)
        if observed in columns_in(_without(law, ["range="])):
            raise StudyError(
                f"'{observed}' is the observed column, so it cannot appear on the right of ~: "
                "the likelihood would not be a distribution of the data. Use the model's "
                "prediction or a column of error bars in its place."
            )

    resolved: dict[str, Call] = {}
    needed = list(names_in(law))
    for name in needed:  # grows with the parameters that priors use
        if name in priors:
            with located(priors[name].key):
                resolved[name] = _resolve_prior(priors[name].formula, scope)
            needed.extend(parent for parent in names_in(resolved[name]) if parent not in needed)
    keys: dict[str | None, str] = {name: priors[name].key for name in resolved}
    return Draft(observed, law, resolved, keys | {None: likelihood.key})


def _with_implicit_noise(scope: Scope) -> Scope:
    if NOISE in (*scope.columns, *scope.constants, *scope.matrices):
        raise StudyError(
            f"normal(mean) has an unknown noise named '{NOISE}', but that name is taken. To use "
            f"it as the known noise, write normal(mean, {NOISE}); otherwise rename it."
        )
    return replace(scope, parameters=[*scope.parameters, NOISE])


def _resolve_prior(text: str, scope: Scope) -> Call:
    law = scope.resolve_law(parse(text))
    if columns := columns_in(_without(law, list(SUMMARIES))):
        raise StudyError(
            f"a prior cannot use the column '{columns[0]}' row by row. "
            f"Use a summary, such as max({columns[0]})."
        )
    return law


def _without(formula: Expression, functions: list[str]) -> Expression:
    def empty(node: Expression) -> Expression:
        is_listed = isinstance(node, Call) and node.function in functions
        return Call("", ()) if is_listed else node

    return rewrite(formula, empty)
