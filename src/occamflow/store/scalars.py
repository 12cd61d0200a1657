"""Single numbers from many fits."""

from collections.abc import Sequence

import h5py
import numpy as np

from occamflow.arrays import Array
from occamflow.store.layout import Results


def fit_scalars(results: Results, models: Sequence[str], variables: Sequence[str]) -> Array:
    """(models, variables), NaN where a fit has none. Xarray takes 30 times as long to open each."""
    paths = results.layout.fits(results.models)
    values = np.full((len(models), len(variables)), np.nan)
    for row, model in zip(values, models, strict=True):
        with h5py.File(paths[model]) as file:
            row[:] = [file[name][()] if name in file else np.nan for name in variables]
    return values
