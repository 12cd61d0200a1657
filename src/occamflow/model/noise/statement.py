"""Reading the covariance out of a normal or multinormal distribution."""

from collections.abc import Callable

from occamflow.errors import StudyError, listing
from occamflow.model.expression import (
    ONE,
    ZERO,
    Call,
    Expression,
    Matrix,
    Name,
    NoiseTerm,
    Number,
    add,
    call,
    holds_noise_term,
    multiply,
    names_in,
    rewrite,
    show,
    summands,
)
from occamflow.model.linearity import linear_form
from occamflow.model.noise.covariance import Covariance
from occamflow.model.noise.kernels import KERNELS
from occamflow.model.noise.terms import CovarianceTerm, Diagonal, Process, ScaledMatrix
from occamflow.model.program import Data

_SUM = (
    "Write the covariance as a sum such as s**2 * C + diagonal(error**2), in which each matrix "
    "is named under 'matrices' and its factor is the same for all rows."
)


def as_normal(distribution: Call, data: Data) -> tuple[Call, Covariance | None]:
    """Return correlated noise as `normal(mean, sd)`, and the covariance that sd**2 multiplies.

    The sd is 1, except that `multinormal(mean, k * C)` has sqrt(k). Any other distribution is
    returned as it is, with None. A term that is out of place stays too, for `require_plain` to
    refuse.
    """
    if distribution.function not in ("normal", "multinormal") or len(distribution.arguments) != 2:
        if distribution.function == "multinormal":
            raise StudyError(
                f"cannot use {show(distribution)}. Write multinormal(mean, covariance)."
            )
        return distribution, None
    mean, processes = _split_mean(distribution.arguments[0])
    spread = distribution.arguments[1]
    if distribution.function == "normal":
        if not processes:
            return distribution, None
        terms = (Diagonal((squared(spread),)), *processes)
        return call("normal", mean, ONE), Covariance(terms, data, spread)
    match [*_split_covariance(spread, data), *processes]:
        case [ScaledMatrix((factor,), name, known)]:
            sd = ONE if factor == ONE else call("sqrt", factor)
            return call("normal", mean, sd), Covariance((ScaledMatrix((ONE,), name, known),), data)
        case [Diagonal((variance,))]:
            return call("normal", mean, call("sqrt", variance)), None
        case several:
            return call("normal", mean, ONE), Covariance(tuple(several), data)


def _split_mean(mean: Expression) -> tuple[Expression, list[CovarianceTerm]]:
    """Split the Gaussian processes off a mean. Each gp() that is written is an independent draw."""
    if not holds_noise_term(mean):
        return mean, []
    rest, scaled = _as_sum(mean, lambda node: _is_call(node, "gp")) or (mean, [])
    return rest, [process for factor, node in scaled for process in _processes(factor, node)]


def _processes(factor: Expression, node: Expression) -> list[CovarianceTerm]:
    """Return a process for each kernel that is added in `gp(time, kernels)`."""
    assert isinstance(node, Call)
    if len(node.positional) != 2:
        raise StudyError(f"cannot use {show(node)}. Write gp(t, matern32(amplitude, length)).")
    time, kernels = node.positional
    (group,) = node.keyword("by") or (ZERO,)
    if names_in(group):
        raise StudyError(f"by={show(group)} must name a column, and can hold no parameter.")
    processes: list[CovarianceTerm] = []
    for kernel in summands(kernels):
        if not (isinstance(kernel, Call) and _is_call(kernel, *KERNELS)):
            raise StudyError(
                f"'{show(kernel)}' is not a kernel. The second argument of gp() is one of "
                f"{listing(KERNELS)}, or a sum of them, each with its own amplitude."
            )
        wanted = ("amplitude", *KERNELS[kernel.function].arguments)
        if len(kernel.arguments) != len(wanted):
            raise StudyError(
                f"{show(kernel)} has the wrong number of arguments. "
                f"Write {kernel.function}({', '.join(wanted)})."
            )
        amplitude, *shape = kernel.arguments
        processes.append(
            Process((multiply(factor, amplitude), time, group, *shape), kernel.function)
        )
    return processes


def _split_covariance(covariance: Expression, data: Data) -> list[CovarianceTerm]:
    """Return the terms of the C in multinormal(mean, C): known matrices and diagonals."""
    split = _as_sum(covariance, lambda node: isinstance(node, Matrix) or _is_call(node, "diagonal"))
    if split is None or split[0] != ZERO or not split[1]:
        raise StudyError(f"cannot use {show(covariance)} as a covariance. {_SUM}")
    sizes = {name: len(known.matrix) for name, known in data.matrices.items()}
    terms: list[CovarianceTerm] = []
    for factor, node in split[1]:
        match node:
            case Matrix(name) if sizes.get(name) != data.rows:
                raise StudyError(f"the matrix '{name}' needs one row for each row of this table.")
            case Matrix(name) if not data.varies_by_row(factor):
                terms.append(ScaledMatrix((factor,), name, data.matrices[name]))
            case Call("diagonal", (variance,)):
                parts = summands(rewrite(variance, _multiplied_out))
                terms.append(Diagonal((add(*(multiply(factor, part) for part in parts)),)))
            case _:
                raise StudyError(f"cannot use {show(multiply(factor, node))}. {_SUM}")
    return terms


def _is_call(node: Expression, *names: str) -> bool:
    """Return whether it calls one of these noise terms, and not a user's function of that name."""
    return (
        isinstance(node, Call) and isinstance(node.function, NoiseTerm) and node.function in names
    )


def _as_sum(
    formula: Expression, is_wanted: Callable[[Expression], bool]
) -> tuple[Expression, list[tuple[Expression, Expression]]] | None:
    """Return the rest of a formula, and each wanted node with its factor, if it
    is linear in them.
    """
    wanted: dict[str, Expression] = {}

    def marked(node: Expression) -> Expression:
        if not is_wanted(node):
            return node
        wanted[mark := f" {len(wanted)}"] = node  # no parameter can have this name
        return Name(mark)

    form = linear_form(rewrite(formula, marked), wanted)
    if form is None or not wanted.keys() <= form.keys():
        return None
    return form.get(None, ZERO), [(form[mark], node) for mark, node in wanted.items()]


def squared(sd: Expression) -> Expression:
    """Return the square of an sd multiplied out, so that a jitter stands apart
    from the error bars.
    """
    match sd:
        case Number(value):
            return Number(value * value)
        case Call("sqrt", (variance,)):
            return rewrite(variance, _multiplied_out)
        case Call("hypot", parts):
            return add(*map(squared, parts))
        case Call("*", (left, right)):
            pairs = ((a, b) for a in summands(squared(left)) for b in summands(squared(right)))
            return add(*(multiply(*pair) for pair in pairs))
    return call("square", sd)


def _multiplied_out(node: Expression) -> Expression:
    match node:
        case Call("square", (base,)) | Call("**", (base, Number(2.0))):
            return squared(base)
    return node
