"""The Python objects that a study given as a dict may hold: data frames and callables."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from occamflow.errors import StudyError


class Parted(NamedTuple):
    """A study given as a dict, with its Python objects set apart."""

    written: dict[str, Any]  # all that a file could hold
    tables: dict[str, Any]  # by name. That under `data` has an empty one
    functions: dict[str, Callable[..., Any]]


def without_objects(study: Mapping[str, Any]) -> Parted:
    """Take the data frames and the functions out of a study, so that the rest can be validated."""
    written, tables = dict(study), {}

    def taken(name: str, source: Any) -> Any:
        if _is_frame(source):
            tables[name] = source
            return {}
        if isinstance(source, Mapping) and _is_frame(source.get("values")):
            tables[name] = source["values"]
            return {key: value for key, value in source.items() if key != "values"}
        return source

    if "data" in written:
        written["data"] = taken("", written["data"])
    if isinstance(named := written.get("tables"), Mapping):
        written["tables"] = {name: taken(name, source) for name, source in named.items()}
    given = written.get("functions")
    if not (callable(given) or isinstance(given, Mapping | list | tuple)):
        return Parted(written, tables, {})
    del written["functions"]
    return Parted(written, tables, _by_name(given))


def _is_frame(source: Any) -> bool:
    """Recognise a DataFrame, a Dataset, an Astropy table or a structured array,
    without an import.
    """
    return hasattr(source, "data_vars") or hasattr(source, "columns") or hasattr(source, "dtype")


def _by_name(given: Any) -> dict[str, Callable[..., Any]]:
    """Return the functions by name, from a dict of them, a list, or a single one."""
    if not isinstance(given, Mapping):
        each = [given] if callable(given) else given
        given = {getattr(function, "__name__", repr(function)): function for function in each}
    for name, function in given.items():
        if not (callable(function) and str(name).isidentifier()):
            raise StudyError(
                f"functions: {name} is not a function with a name that a formula can use. Give a "
                "file, a list of functions, or a dict such as {'shape': shape}."
            )
    return dict(given)
