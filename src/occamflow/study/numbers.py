"""Settings that are numbers, written as such or as formulas of constants."""

from collections.abc import Mapping

from occamflow.errors import StudyError, located, suggestion
from occamflow.model.expression import Number, names_in
from occamflow.model.parser import parse
from occamflow.model.program import Data
from occamflow.model.scope import Scope
from occamflow.model.settling import require_plain, settle


def number(text: str, constants: Mapping[str, float]) -> float:
    """Evaluate a formula of constants, which must give a finite number."""
    formula = parse(text)
    for name in names_in(formula):
        if name not in (*constants, "pi"):
            raise StudyError(
                f"'{name}' is not a number or an earlier constant.{suggestion(name, constants)}"
            )
    formula = Scope(constants=constants).resolve(formula)
    require_plain(formula)
    value = settle(formula, Data())
    if not isinstance(value, Number):
        raise StudyError(f"'{text}' is not a finite number.")
    return value.value


def count(text: str, constants: Mapping[str, float], most: int) -> int:
    """Evaluate a formula of constants, which must give a whole number from 0 to `most`."""
    value = number(text, constants)
    if not (value.is_integer() and 0 <= value <= most):
        raise StudyError(f"this must be a whole number from 0 to {most:,}, not {value:g}.")
    return int(value)


def constants_of(formulas: Mapping[str, str]) -> dict[str, float]:
    """Evaluate a study's constants in order. Each may use the earlier ones."""
    constants: dict[str, float] = {}
    for name, text in formulas.items():
        with located(f"constants.{name}"):
            constants[name] = number(text, constants)
    return constants
