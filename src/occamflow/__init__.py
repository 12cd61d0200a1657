"""Which model do my data support, and does that survive the prior?"""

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
    """The workflow's Snakefile, for a `module`: that in the wheel, or else that of the checkout."""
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
