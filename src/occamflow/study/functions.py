"""The `functions` file: the only way in which a study runs code."""

import hashlib
import inspect
import sys
import traceback
from pathlib import Path
from types import ModuleType

from occamflow.errors import StudyError
from occamflow.model.distributions import DISTRIBUTIONS
from occamflow.model.vocabulary import BASIS_TERMS, FUNCTIONS, SUMMARIES, Function
from occamflow.study.files import reading

_RESERVED = {*DISTRIBUTIONS, "multinormal", *BASIS_TERMS, "repeat", *SUMMARIES, *FUNCTIONS}


def load_functions(path: Path) -> dict[str, Function]:
    with reading(path):
        source = path.read_bytes()
    # Not imported, because an import could reuse stale bytecode and would leave a cache behind.
    module = ModuleType(f"occamflow_functions_{hashlib.sha256(source).hexdigest()[:16]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}," for frame in frames if frame.filename == str(path)]
        raise StudyError(
            f"{path.name}{''.join(lines[-1:])} failed with {type(error).__name__}: {error}"
        ) from error

    functions = {}
    for name, value in vars(module).items():
        if name.startswith("_") or not callable(value) or inspect.isclass(value):
            continue
        if name not in _RESERVED:
            functions[name] = value
        elif getattr(value, "__module__", None) == module.__name__:
            raise StudyError(f"{name}() is already part of the study language. Rename yours.")
    return functions
