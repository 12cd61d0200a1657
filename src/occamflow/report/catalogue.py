"""Every figure by name. Matplotlib is imported only when one is drawn."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from occamflow.store.layout import Results

# The figures of every study, with their captions.
KINDS = {
    "probability": "The evidence and the posterior probability of each model.",
    "fit": "The data, the leading models and their residuals, and the band averaged over models.",
    "misfit": "The best fit of each model, before any penalty for its freedom.",
    "posterior": "The posterior of the most probable model that has parameters: each alone, and "
    "the regions that hold 68% and 95% of each pair. A term in brackets stands for its "
    "coefficient.",
    "sensitivity": "The Bayes factor of the leading model as each prior is narrowed and widened. "
    "Dotted stretches are not confirmed.",
}
# That of a study with a reference.
ENTROPIC_KINDS = {
    "reference": "The probabilities under the entropic prior as the reference narrows and widens."
}
# Those of a study with subsets.
SUBSET_KINDS = {
    "inclusion": "Each term's probability of being in, with its range under other priors and the "
    "logarithm of its Bayes factor. Beside it is its coefficient, averaged over all subsets, in "
    "which it is zero while the term is out.",
    "subsets": "The most probable subsets, and the terms that each has.",
}


def draw(
    results: Results,
    kind: str,
    options: Mapping[str, Any],
    paths: Sequence[Path],
    is_quick: bool = False,
) -> None:
    from occamflow.report import corner, curves, ranking, style, subset_figures, width_figures

    drawers: dict[str, Any] = {
        "probability": ranking.probability_figure,
        "fit": curves.fit_figure,
        "misfit": ranking.misfit_figure,
        "posterior": corner.corner_figure,
        "sensitivity": width_figures.sensitivity_figure,
        "reference": width_figures.reference_figure,
        "inclusion": subset_figures.inclusion_figure,
        "subsets": subset_figures.subsets_figure,
    }
    title, is_simulated = results.table.attrs["title"], bool(results.data.attrs["simulated"])
    style.render(
        lambda: style.titled(drawers[kind](results, **options), title, is_simulated),
        paths,
        is_quick,
    )
