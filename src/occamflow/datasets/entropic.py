"""Arranges entropic weights as datasets: one model's, and those of all models with their odds."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from occamflow.arrays import normalised
from occamflow.datasets.fits import draw_count, posterior_groups
from occamflow.entropy.result import Weight
from occamflow.errors import StudyError
from occamflow.model.model import Model
from occamflow.store.variables import described

_TEXT = ("method", "warnings")


def weight_row(weight: Weight, widths: Sequence[float]) -> xr.Dataset:
    """Return one model's entropic weight and any tilted evidence at each reference width."""
    numbers: dict[str, Any] = {
        "log_entropic_weight": weight.log_weight,
        "log_entropic_weight_error": weight.error,
    }
    if weight.tilted:
        numbers["log_tilted_evidence"] = [tilted.log_evidence for tilted in weight.tilted]
        numbers["log_tilted_evidence_error"] = [tilted.error for tilted in weight.tilted]
    order = np.argsort(widths)
    variables: dict[str, Any] = {
        name: ("width", np.asarray(values)[order]) for name, values in numbers.items()
    }
    variables["method"] = ((), weight.method, "how the entropic weight was computed")
    variables["warnings"] = ((), "\n".join(weight.warnings))
    return described(variables, width=_width_axis(np.sort(widths)))


def weight_tree(
    model: Model, weight: Weight, widths: Sequence[float], attributes: dict[str, Any]
) -> xr.DataTree:
    """Return what a model's file in entropy/ holds: its weights, and any tilted posterior."""
    draw = weight.tilted[0].draw if weight.tilted else None
    groups = posterior_groups(model, draw(draw_count(model)).values, None) if draw else {}
    return xr.DataTree.from_dict(
        {"/": weight_row(weight, widths).assign_attrs(attributes), **groups}
    )


def entropic_table(table: xr.Dataset, rows: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """Combine each model's `weight_row` with the evidences in `table`, along `width` and `model`.

    A width at which the reference rules out every model is left out. If that happens at the width
    as written, StudyError is raised.
    """
    first = next(iter(rows.values()))
    columns = {str(name): np.array([row[name].values for row in rows.values()]).T for name in first}
    texts = {name: ("model", columns.pop(name), first[name].attrs["long_name"]) for name in _TEXT}
    evidence = columns.get("log_tilted_evidence", table["log_evidence"].values)
    with np.errstate(divide="ignore"):
        log_odds = (
            np.log(table["prior_probability"].values) + columns["log_entropic_weight"] + evidence
        )
    is_kept = log_odds.max(1) > -np.inf
    if not is_kept[first["width"].values == 1]:
        raise StudyError(
            "reference: it rules out every model that the data allow. Write flat, or a reference "
            "that allows these data."
        )
    columns = {name: values[is_kept] for name, values in columns.items()}
    columns["entropic_probability"] = normalised(log_odds[is_kept])
    variables = {name: (("width", "model"), values) for name, values in columns.items()}
    return described(
        variables | texts, width=_width_axis(first["width"].values[is_kept]), model=list(rows)
    )


def with_entropic_columns(table: xr.Dataset, entropic: xr.Dataset) -> xr.Dataset:
    """Add to the table of evidences the entropic results under the reference as written."""
    as_written = entropic.sel(width=1.0, drop=True)
    pairs = zip(table["warnings"].values, as_written["warnings"].values, strict=True)
    warnings = table["warnings"].copy(
        data=np.array(["\n".join(filter(None, pair)) for pair in pairs])
    )
    return table.assign(as_written.drop_vars(_TEXT).data_vars).assign(warnings=warnings)


def _width_axis(widths: Any) -> tuple[Any, ...]:
    return "width", widths, {"long_name": "factor by which the reference is widened"}
