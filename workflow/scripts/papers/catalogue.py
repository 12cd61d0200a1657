"""Each figure and each topic of claims, with the results that it reads.

A module is imported only when its job runs, since matplotlib and scipy.stats are slow to load.
"""

from collections.abc import Sequence
from functools import partial
from importlib import import_module, resources
from pathlib import Path
from typing import Any, NamedTuple

GULL, BREWER = "Gull (1988)", "Brewer"
MAXENT = "maxent"  # the one source of results that is not a study


class PaperItem(NamedTuple):
    """A figure or a topic of claims, and the studies whose results it reads."""

    paper: str
    title: str
    sources: tuple[str, ...]  # in the order that its module takes their results
    takes_study: bool = False  # whether it then takes the first study too, for its functions


# By the name of a module in this package.
FIGURES = {
    "maxent": PaperItem(GULL, "Maximum entropy", (MAXENT,)),
    "gull_fig1": PaperItem(GULL, "Likelihood and posterior", ("decay_rate",)),
    "gull_fig2": PaperItem(GULL, "A decay rate as time passes", ("decay_watch",)),
    "gull_fig3": PaperItem(GULL, "The lighthouse in one dimension", ("lighthouse",)),
    "gull_fig4": PaperItem(GULL, "The lighthouse in two dimensions", ("lighthouse",)),
    "gull_fig5": PaperItem(GULL, "A Gaussian's mean and standard deviation", ("gaussian",)),
    "occam_factor": PaperItem(GULL, "Mr A and Mr B", ("prior_range",)),
    "gull_fig6": PaperItem(GULL, "The blind test: fits and residuals", ("blind_test",)),
    "gull_fig7": PaperItem(GULL, "The blind test: misfit", ("blind_test",)),
    "gull_fig8": PaperItem(GULL, "The blind test: the number of terms", ("blind_test",)),
    "spike": PaperItem(GULL, "The spike", ("spike", "spike_share")),
    "lottery": PaperItem(
        BREWER, "The sure thing", ("lottery", "lottery_jaynes", "lottery_references")
    ),
    "three_stages": PaperItem(BREWER, "Three stages of knowledge", ("three_stages",)),
    "lens": PaperItem(BREWER, "A gravitational lens", ("lens",), takes_study=True),
    "dark_energy": PaperItem(BREWER, "Dark energy", ("dark_energy",)),
}

# By the name of a module in `claims`.
TOPICS = {
    "maxent": PaperItem(GULL, "Maximum entropy", (MAXENT,)),
    "decay": PaperItem(GULL, "The radioactive solid", ("decay_rate", "decay_watch")),
    "lighthouse": PaperItem(GULL, "The lighthouse", ("lighthouse",)),
    "gaussian": PaperItem(GULL, "The Gaussian", ("gaussian",)),
    "occam": PaperItem(GULL, "Mr A and Mr B", ("prior_range",)),
    "curves": PaperItem(GULL, "Curve fitting", ("blind_test",)),
    "spike": PaperItem(GULL, "Shrinkage and the spike", ("spike", "spike_share")),
    "lottery": PaperItem(BREWER, "The sure thing", ("lottery", "lottery_jaynes")),
    "updating": PaperItem(BREWER, "Updating by maximum relative entropy", (MAXENT,)),
}

STUDIES = {name for entry in (*FIGURES.values(), *TOPICS.values()) for name in entry.sources}
STUDIES -= {MAXENT}


def caption(figure: str) -> str:
    """Return the figure's caption, on one line."""
    file = resources.files("papers") / "captions" / f"{figure}.rst"
    return " ".join(file.read_text(encoding="utf-8").split())


def draw(figure: str, results: Sequence[Any], paths: Sequence[Path]) -> None:
    """Draw the named figure from its sources' results, and save it at each path."""
    from occamflow.report.style import render

    render(partial(import_module(f"papers.{figure}").draw, *results), paths)
