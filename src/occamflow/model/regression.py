"""Writing out `subsets`, and terms with `prior=`, by means of ordinary parameters.

`basis(x, prior=D)` becomes `b * x` with a parameter b ~ D. In `subsets`, each term also gets a
switch: a factor under `prior=`, and otherwise a mark on a term of the basis.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from occamflow import limits
from occamflow.errors import StudyError
from occamflow.model.basis import Contrasts, distinct
from occamflow.model.blocks import contrasts_of
from occamflow.model.definitions import PRIOR
from occamflow.model.expression import (
    ONE,
    OPTIONAL,
    Call,
    Expression,
    Name,
    Number,
    add,
    call,
    calls_in,
    multiply,
    rewrite,
    show,
)
from occamflow.model.program import Data
from occamflow.model.selection import Selection

COEFFICIENT = "basis coefficient"  # no formula can spell it


class CoefficientPriors:
    """Gives each marked `prior=` of a model a parameter, which stands for all its coefficients.

    That parameter is resolved, checked and copied by `repeat` as any other is.
    """

    def __init__(self) -> None:
        self.distributions: dict[str, Expression] = {}
        self._names: dict[Expression, str] = {}

    def taken_from(self, formula: Expression) -> Expression:
        """Return the formula with those parameters in place of the priors, which are noted."""

        def take(node: Expression) -> Expression:
            if not (isinstance(node, Call) and node.function == PRIOR):
                return node
            number = f" {len(self._names) + 1}" if self._names else ""
            name = self._names.setdefault(node, COEFFICIENT + number)
            self.distributions[name] = node.arguments[0]
            return call(PRIOR, Name(name))

        return rewrite(formula, take)


class Written(NamedTuple):
    """Statements and priors in which `subsets` and `prior=` have become ordinary parameters."""

    formulas: list[Expression]
    priors: dict[str, Expression]
    coefficients: dict[str, str]  # the label of each parameter that is one
    selection: Selection | None


def write_out(
    formulas: Sequence[Expression], datasets: Sequence[Data], priors: Mapping[str, Expression]
) -> Written:
    """Write out every `subsets` and `prior=`. `formulas` and `datasets` are the statements'."""
    if not any(map(_is_written_out, calls_in(*formulas))):
        return Written(list(formulas), dict(priors), {}, None)
    writer = _Writer(priors)
    written = [writer.write(*pair) for pair in zip(formulas, datasets, strict=True)]
    if len(writer.coefficients) > limits.BASIS_FUNCTIONS:
        raise StudyError(
            f"a model may have at most {limits.BASIS_FUNCTIONS} coefficients under prior=; this "
            f"has {len(writer.coefficients)}."
        )
    selection = writer.selection
    used = {
        name: distribution
        for name, distribution in writer.priors.items()
        if name not in writer.templates
    }
    used |= selection.priors if selection else {}
    return Written(written, used, writer.coefficients, selection)


def _is_written_out(node: Call) -> bool:
    return node.function == "subsets" or bool(node.keyword("prior"))


class _Writer:
    """The work of `write_out`, which collects the new parameters of all the statements."""

    def __init__(self, priors: Mapping[str, Expression]) -> None:
        self.priors = dict(priors)
        self.coefficients: dict[str, str] = {}
        self.templates: dict[str, Expression] = {}  # each with the sum that it has become
        self.selection: Selection | None = None

    def write(self, formula: Expression, data: Data) -> Expression:
        """Return one statement's formula, written out."""

        def change(node: Expression) -> Expression:
            if not (isinstance(node, Call) and _is_written_out(node)):
                return node
            _check(node)
            match node.keyword("prior"):
                case (Name(template),):
                    if template not in self.templates:
                        self.templates[template] = self._sum(node, template, data)
                    return self.templates[template]
            switches = map(Name, self._select(node).switches)
            optional = (
                call(OPTIONAL, *pair) for pair in zip(switches, node.positional, strict=True)
            )
            return call("basis", ONE, *optional)

        return rewrite(formula, change)

    def _sum(self, node: Call, template: str, data: Data) -> Expression:
        """Return the call as a sum of coefficients times functions, each with
        `template`'s prior.
        """
        terms = [_functions(formula, data) for formula in node.positional]
        labels = iter(distinct(label for term in terms for label, _ in term))
        # A second call, or a copy that `repeat` has made, is told apart by its number.
        mark = template.removeprefix(COEFFICIENT).strip()
        functions: list[dict[str, Expression]] = []
        for term in terms:
            functions.append({})
            for (_, function), label in zip(term, labels, strict=False):
                name = f"{template}[{label}]"
                self.priors[name] = self.priors[template]
                self.coefficients[name] = f"{mark}: {label}" if mark else label
                functions[-1][name] = function
        factors: Sequence[Expression] = [ONE] * len(terms)
        if node.function == "subsets":
            factors = [*map(Name, self._select(node, tuple(map(tuple, functions))).switches)]
        return add(
            *(
                multiply(multiply(factor, Name(name)), function)
                for factor, term in zip(factors, functions, strict=True)
                for name, function in term.items()
            )
        )

    def _select(self, node: Call, coefficients: tuple[tuple[str, ...], ...] = ()) -> Selection:
        """Note the model's one call of subsets(), and return its selection."""
        if self.selection:
            raise StudyError(
                "a model may hold subsets() only once, and not inside repeat(). List all its "
                "optional terms in one call."
            )
        labels = tuple(distinct(map(show, node.positional)))
        self.selection = Selection(labels, _inclusion(node), coefficients, node.positional)
        return self.selection


def _functions(formula: Expression, data: Data) -> list[tuple[str, Expression]]:
    """Return the functions of one term with their labels: several for a column of text."""
    contrasts: Contrasts | None = contrasts_of(formula, data)
    if contrasts is None:
        return [(show(formula), formula)]
    tests = (call("==", formula, Number(code)) for code in contrasts.codes)
    return list(zip(contrasts.labels(), tests, strict=True))


def _check(node: Call) -> None:
    """Refuse a call with no terms, with too many, or with both range= and prior=."""
    name, count = node.function, len(node.positional)
    if not count:
        raise StudyError(f"{name}() needs at least one term, as in {name}(x1, x2).")
    if node.keyword("range"):
        raise StudyError("range= and prior= are two priors for the same coefficients. Keep one.")
    if name == "subsets" and count > limits.OPTIONAL_TERMS:
        raise StudyError(
            f"subsets() may have at most {limits.OPTIONAL_TERMS} terms; this has {count}."
        )


def _inclusion(node: Call) -> float | tuple[float, float]:
    """Return the probability that inclusion= gives, or the shapes of its beta prior."""
    match node.keyword("inclusion"):
        case ():
            return 1.0, 1.0
        case (Number(probability),) if 0 < probability < 1:
            return probability
        case (Call("beta", (Number(a), Number(b))),) if a > 0 and b > 0:
            return a, b
    raise StudyError(
        f"inclusion={show(node.keyword('inclusion')[0])} must be a number between 0 and 1, or "
        "beta(a, b) of two positive numbers. Put terms that are always in outside subsets()."
    )
