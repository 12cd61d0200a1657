"""What each name and call in a formula refers to."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np

from occamflow.errors import StudyError, listing, suggestion
from occamflow.model.distributions import DISTRIBUTIONS
from occamflow.model.expression import (
    Call,
    Column,
    Expression,
    Matrix,
    Name,
    Number,
    is_keyword,
    names_in,
    rewrite,
    show,
)
from occamflow.model.law import Law
from occamflow.model.program import Data, evaluate
from occamflow.model.vocabulary import BASIS_TERMS, FUNCTIONS, OPERATORS, SUMMARIES

_OTHER_SPELLINGS = {"ln": "log", "pow": "power", "expit": "logistic", "sigmoid": "logistic"} | {
    f"a{name}": f"arc{name}" for name in ("sin", "cos", "tan", "tan2", "sinh", "cosh", "tanh")
}


def loose_name(name: str) -> str:
    """What is left of a header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "_", name).strip("_").casefold()


@dataclass(frozen=True)
class Scope:
    columns: Collection[str] = ()
    constants: Mapping[str, float] = field(default_factory=dict)
    parameters: Collection[str] = ()
    matrices: Collection[str] = ()
    functions: Collection[str] = ()

    def check_clashes(self) -> None:
        kinds = {
            "a column": self.columns,
            "a constant": self.constants,
            "a matrix": self.matrices,
            "a parameter with a prior": self.parameters,
        }
        seen: dict[str, str] = {}
        for kind, names in kinds.items():
            for name in names:
                if seen.setdefault(name, kind) != kind:
                    raise StudyError(f"'{name}' is both {seen[name]} and {kind}. Rename one.")

    def resolve(self, formula: Expression) -> Expression:
        """The formula with its calls checked and its names replaced by what they mean."""
        return rewrite(formula, self._resolve)

    def resolve_law(self, law: Expression) -> Call:
        """The same for a distribution, whose own name is no function."""
        if not isinstance(law, Call) or law.function not in ("normal", "multinormal"):
            Law.from_call(law)
        assert isinstance(law, Call)
        return Call(law.function, tuple(map(self.resolve, law.arguments)))

    def column(self, name: str) -> str | None:
        if name in self.columns:
            return name
        matches = [column for column in self.columns if loose_name(column) == loose_name(name)]
        if len(matches) > 1:
            raise StudyError(f"'{name}' could be any of the columns {listing(matches)}. Name one.")
        return matches[0] if matches else None

    def _resolve(self, node: Expression) -> Expression:
        if isinstance(node, Name):
            return self._meaning(node.name)
        if isinstance(node, Call):
            self._check_call(node)
        return node

    def _meaning(self, name: str) -> Expression:
        if name in self.constants:
            return Number(float(self.constants[name]))
        if name in self.parameters:
            return Name(name)
        if name in self.matrices:
            return Matrix(name)
        if name == "pi":
            if name in self.columns:
                raise StudyError("'pi' is both a column and a number. Rename it under 'columns'.")
            return Number(math.pi)
        if column := self.column(name):
            return Column(column)
        known = [*self.columns, *self.constants, *self.parameters, *self.matrices]
        columns = f" The columns are {listing(self.columns)}." if self.columns else ""
        raise StudyError(
            f"'{name}' is not a column or a constant, and has no prior.{suggestion(name, known)} "
            f"If it is a parameter, add '{name}: uniform(low, high)' under 'priors'.{columns}"
        )

    def _check_call(self, node: Call) -> None:
        name, count = node.function, len(node.arguments)
        if (
            name in self.functions
            or name in (*OPERATORS, *BASIS_TERMS, "repeat")
            or is_keyword(node)
        ):
            return
        if name in SUMMARIES:
            if count != 1 or names_in(node):
                cure = f" For the {name} of two values, write {name}imum(a, b)."
                raise StudyError(
                    f"{name}() summarises one column, without parameters."
                    + (cure if name in ("min", "max") else "")
                )
        elif name in FUNCTIONS:
            if count != FUNCTIONS[name][1]:
                raise StudyError(f"{name}() takes {FUNCTIONS[name][1]} argument(s), not {count}.")
        elif name in DISTRIBUTIONS or name == "multinormal":
            raise StudyError(
                f"{name}() is a distribution, and cannot stand inside a formula. Write a "
                "parameter there, and give it that prior."
            )
        else:
            known = [*FUNCTIONS, *SUMMARIES, *BASIS_TERMS, "repeat", *self.functions]
            raise StudyError(
                f"'{name}' is not a function.{suggestion(_OTHER_SPELLINGS.get(name, name), known)} "
                "Write products with *, and put functions of your own in a 'functions' file."
            )


def settle(formula: Expression, data: Data) -> Expression:
    """A resolved formula with its column summaries and plain arithmetic worked out."""

    def fold(node: Expression) -> Expression:
        if not isinstance(node, Call):
            return node
        name = node.function
        if name in SUMMARIES and name not in data.functions:
            if data.rows == 0:
                raise StudyError(f"{show(node)} needs at least one row of data.")
            require_plain(node.arguments[0])
            column = np.broadcast_to(evaluate(node.arguments[0], data), data.rows)
            with np.errstate(all="ignore"):
                value = float(SUMMARIES[name](column))
            if not math.isfinite(value):
                raise StudyError(f"{show(node)} is not a finite number on these data.")
            return Number(value)
        is_built_in = name in OPERATORS or name in FUNCTIONS or name in data.functions
        if is_built_in and all(isinstance(argument, Number) for argument in node.arguments):
            result = evaluate(node, data)
            return Number(float(result)) if result.ndim == 0 and np.isfinite(result) else node
        return node

    return rewrite(formula, fold)


def require_plain(formula: Expression) -> None:
    """Refuse the parts that have a meaning only in certain places of a likelihood."""

    def check(node: Expression) -> Expression:
        if isinstance(node, Matrix):
            raise StudyError(f"the matrix '{node.name}' can only be the C of multinormal(mean, C).")
        if isinstance(node, Call) and node.function in BASIS_TERMS:
            raise StudyError(
                f"{node.function}() can only be added to the mean of a normal or multinormal "
                "likelihood. Move any factor inside basis(...), or write the terms out with "
                "parameters and priors."
            )
        if isinstance(node, Call) and node.function == "repeat":
            raise StudyError("repeat() can only stand in a likelihood, outside any summary.")
        return node

    rewrite(formula, check)
