"""`occamflow.integrate`: the fit of a log likelihood that is given in Python."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from occamflow.arrays import Array
from occamflow.calling.checkpoint import checkpointed
from occamflow.calling.forms import Form, by_name, by_transform
from occamflow.calling.pool import Pool, pooled
from occamflow.datasets.fits import fit_tree
from occamflow.errors import StudyError
from occamflow.evidence.engine import AUTOMATIC, numerics
from occamflow.evidence.result import Evidence
from occamflow.evidence.user_likelihood import evidence_by_calls
from occamflow.inference.budget import Budget
from occamflow.inference.caller import Caller
from occamflow.progress import meter
from occamflow.store.provenance import provenance
from occamflow.study.fields import Accuracy, Seed
from occamflow.study.schema import SettingsSection, validated

FilePath = str | os.PathLike[str]


class _Options(SettingsSection):
    accuracy: Accuracy
    seed: Seed


def integrate(
    log_likelihood: Callable[..., Any],
    priors: Mapping[str, Any] | None = None,
    *,
    prior_transform: Callable[[Array], Any] | None = None,
    ndim: int | None = None,
    names: Sequence[str] | None = None,
    accuracy: float = 0.01,
    seed: int | None = None,
    vectorized: bool = False,
    pool: Pool | int | None = None,
    checkpoint: FilePath | None = None,
) -> xr.DataTree:
    """The evidence and posterior of a log likelihood of your own, as `fit` returns them.

    With `priors`, the function takes each parameter by name. A prior is written as in a study,
    such as "uniform(0, 5)", or is a frozen distribution of SciPy's. With `prior_transform` and
    `ndim`, both functions take one vector, as in dynesty, and `names` names its entries.

    `accuracy` is the standard error to reach in ln Z, and the calls follow it. A `vectorized`
    function takes many points along the first axis. `pool` is a number of processes, or anything
    with a `map`. `checkpoint` is a file that keeps every call, from which the same line resumes.
    Neither changes the result. Raises StudyError.
    """
    options = validated({"accuracy": accuracy, "seed": seed or 0}, _Options)
    if not callable(log_likelihood):
        raise StudyError(f"log_likelihood: this must be a function, not {log_likelihood!r}.")
    if priors is not None and (prior_transform, ndim, names) == (None, None, None):
        form = by_name(log_likelihood, priors, vectorized)
    elif priors is None and prior_transform is not None:
        form = by_transform(log_likelihood, prior_transform, ndim, names, vectorized)
    else:
        raise StudyError("give either priors, or prior_transform with ndim and any names.")
    evidence, calls = evidence_of(form, options.accuracy, options.seed, pool, checkpoint)
    model, label = form.reported, getattr(log_likelihood, "__name__", "log_likelihood")
    text = f"{label}({', '.join(model.parameters)})"
    distributions = {
        name: str(distribution) for name, distribution in model.prior.distributions.items()
    }
    study = options.model_dump() | {
        "models": {model.name: {"log_likelihood": text, "priors": distributions}}
    }
    attributes = provenance(study, hashlib.sha256().hexdigest(), {})
    attributes |= {"model": model.name, "family": model.name, "described": ""}
    attributes["likelihood"] = f"log_likelihood: {text}"
    return fit_tree(model, evidence, calls, {}, attributes, pointwise=False)


def evidence_of(
    form: Form, accuracy: float, seed: int, pool: Pool | int | None, checkpoint: FilePath | None
) -> tuple[Evidence, int]:
    """Return the evidence of a form, and the number of calls that it took.

    The evidence's draws are of the function's parameters, after any prior transform.
    """
    caller = Caller(form.function)
    with ExitStack() as stack:
        stack.enter_context(pooled(caller, 1 if pool is None else pool))
        stack.enter_context(numerics())
        if checkpoint is not None:
            stack.enter_context(checkpointed(caller, Path(checkpoint)))
        caller.progress = stack.enter_context(meter("log_likelihood"))
        evidence = evidence_by_calls(
            form.model,
            lambda points: caller(form.transform(points)),
            *(seed, accuracy, AUTOMATIC, Budget(np.inf)),
        )
    draw = evidence.draw
    return replace(
        evidence,
        warnings=(*evidence.warnings, *caller.warnings),
        draw=draw and (lambda count: form.transformed(draw(count))),
    ), caller.count
