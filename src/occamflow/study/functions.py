"""A study's `functions`: the only way in which a study runs code."""

import inspect
import traceback
from collections.abc import Mapping
from pathlib import Path

from occamflow.errors import StudyError
from occamflow.model.distribution import DISTRIBUTION_NAMES
from occamflow.model.vocabulary import BASIS_TERMS, FUNCTIONS, SUMMARIES, Function
from occamflow.study.files import reading
from occamflow.study.user_code import UserCode

# Orbits are often fitted with a true_anomaly of the user's own, which then takes the place of ours.
_RESERVED = {*BASIS_TERMS, "repeat", *SUMMARIES, *FUNCTIONS} - {"true_anomaly"}
_TAKEN = "{}() is already part of the study language. Rename yours."


class Functions(dict[str, Function]):
    """A study's functions by name. `code` knows which files and libraries they use."""

    def __init__(self, code: UserCode) -> None:
        super().__init__()
        self.code = code


def given_functions(functions: Mapping[str, Function]) -> dict[str, Function]:
    """Return the functions of a study that is a dict, unless one has a reserved name."""
    for name in functions.keys() & _RESERVED:
        raise StudyError(_TAKEN.format(name))
    return dict(functions)


def load_functions(path: Path) -> Functions:
    """Run a study's file of functions, and return the public functions that it
    defines or imports.
    """
    with reading(path):
        source = path.read_bytes()
    code = UserCode(path)
    try:
        module = code.run(source)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}," for frame in frames if frame.filename == str(code.path)]
        raise StudyError(
            f"{path.name}{''.join(lines[-1:])} failed with {type(error).__name__}: {error}"
        ) from error

    functions = Functions(code)
    for name, value in vars(module).items():
        if name.startswith("_") or not callable(value) or inspect.isclass(value):
            continue
        is_defined_here = getattr(value, "__module__", None) == module.__name__
        # A distribution never stands where a function can, so the two may share a name, such as
        # powerlaw. One that was only imported, such as NumPy's normal, is not meant for formulas.
        if name not in _RESERVED and (is_defined_here or name not in DISTRIBUTION_NAMES):
            functions[name] = value
        elif is_defined_here:
            raise StudyError(_TAKEN.format(name))
    return functions
