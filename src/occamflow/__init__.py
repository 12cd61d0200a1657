"""Bayesian model comparison: which model do my data support, and does that survive the prior?

A study names the data and the competing models. Give it, as a YAML file or a dict, to `compare` for
the evidences, to `fit` or `predict` for a model's posterior, and to `summary` for the verdict with
its checks:

    import occamflow

    table = occamflow.compare("study.yaml")
    print(occamflow.summary("study.yaml"))
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from occamflow.errors import DataWarning, StudyError

if TYPE_CHECKING:
    from occamflow.api import check, compare, fit, load, plot, predict, recover, summary, sweep
    from occamflow.calling.integration import integrate
    from occamflow.entropy.maxent import maximum_entropy
    from occamflow.study.study import Study

__version__ = "0.1.0"
__all__ = [
    "DataWarning",
    "Study",
    "StudyError",
    "check",
    "compare",
    "fit",
    "integrate",
    "load",
    "maximum_entropy",
    "plot",
    "predict",
    "recover",
    "snakefile",
    "summary",
    "sweep",
]
_HOMES = {"integrate": "calling.integration", "maximum_entropy": "entropy.maxent"}


def snakefile() -> Path:
    """Return the path of the workflow's Snakefile, for use in a Snakemake `module`.

    That is the one in the installed wheel, or else the one at the root of the checkout.

    Example:
        module comparison:
            snakefile: str(occamflow.snakefile())
    """
    package = Path(__file__).resolve().parent
    shipped = package / "shipped" / "Snakefile"
    return shipped if shipped.exists() else package.parents[1] / "Snakefile"


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that the command line answers without importing NumPy.
    if name in __all__:
        home = _HOMES.get(name, "api")
        return getattr(import_module(f"occamflow.{home}"), name)
    raise AttributeError(f"module 'occamflow' has no attribute '{name}'")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
