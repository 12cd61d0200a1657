"""Entropic weights as datasets: one model's, and all models' beside the ordinary verdict."""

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
    """One model's numbers, along `width`."""
    numbers: dict[str, Any] = {
        "log_entropic_weight": weight.log_weight,
        "log_entropic_weight_error": weight.error,
    }
    if weight.tilted:
        numbers["log_tilted_evidence"] = [own.log_evidence for own in weight.tilted]
        numbers["log_tilted_evidence_error"] = [own.error for own in weight.tilted]
    order = np.argsort(widths)
    variables: dict[str, Any] = {
        name: ("width", np.asarray(own)[order]) for name, own in numbers.items()
    }
    variables["method"] = ((), weight.method, "how the entropic weight was computed")
    variables["warnings"] = ((), "\n".join(weight.warnings))
    return described(variables, width=_width_axis(np.sort(widths)))


def weight_tree(
    model: Model, weight: Weight, widths: Sequence[float], attributes: dict[str, Any]
) -> xr.DataTree:
    """With the posterior of the tilted prior, where there is one."""
    draw = weight.tilted[0].draw if weight.tilted else None
    groups = posterior_groups(model, draw(draw_count(model)).values, None) if draw else {}
    return xr.DataTree.from_dict(
        {"/": weight_row(weight, widths).assign_attrs(attributes), **groups}
    )


def entropic_table(table: xr.Dataset, rows: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """Along `width` and `model`. A width that rules all models out is left out."""
    first = next(iter(rows.values()))
    columns = {str(name): np.array([own[name].values for own in rows.values()]).T for name in first}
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
    columns = {name: own[is_kept] for name, own in columns.items()}
    columns["entropic_probability"] = normalised(log_odds[is_kept])
    variables = {name: (("width", "model"), own) for name, own in columns.items()}
    return described(
        variables | texts, width=_width_axis(first["width"].values[is_kept]), model=list(rows)
    )


def with_entropic_columns(table: xr.Dataset, entropic: xr.Dataset) -> xr.Dataset:
    own = entropic.sel(width=1.0, drop=True)
    pairs = zip(table["warnings"].values, own["warnings"].values, strict=True)
    warnings = table["warnings"].copy(
        data=np.array(["\n".join(filter(None, pair)) for pair in pairs])
    )
    return table.assign(own.drop_vars(_TEXT).data_vars).assign(warnings=warnings)


def _width_axis(widths: Any) -> tuple[Any, ...]:
    return "width", widths, {"long_name": "factor by which the reference is widened"}
