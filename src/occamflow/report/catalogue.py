"""Every figure by name. Matplotlib is imported only when one is drawn."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from occamflow.store.layout import Results

# The figures of every study, with their captions.
KINDS = {
    "probability": "The evidence and the posterior probability of each model.",
    "fit": "The data and the leading models. A band holds 95% of the posterior of the curve, "
    "without the noise. Arrows and ticks mark values that are only limits.",
    "misfit": "The best fit of each model, before any penalty for its freedom.",
    "posterior": "The posterior of the most probable model that has parameters: each alone, and "
    "the regions that hold 68% and 95% of each pair. A term in brackets stands for its "
    "coefficient.",
    "sensitivity": "The Bayes factor of the leading model as each prior is narrowed and widened. "
    "Dotted stretches are not confirmed.",
}
# That of a study with groups.
GROUP_KINDS = {
    "effects": "Each group's own value, in the most probable model that has any: the median, and "
    "the intervals that hold 68% and 95%."
}
# That of a study with a gp term.
PROCESS_KINDS = {
    "process": "Each Gaussian process of the most probable model that has any, with its 95% band, "
    "over the data less the mean and any other process. The figure of the fit shows that mean."
}
# That of a study with a reference.
ENTROPIC_KINDS = {
    "reference": "The probabilities under the entropic prior as the reference narrows and widens."
}


def draw(
    results: Results,
    kind: str,
    options: Mapping[str, Any],
    paths: Sequence[Path],
    is_quick: bool = False,
) -> None:
    from occamflow.report import corner, curves, effects, processes, ranking, style, width_figures

    drawers: dict[str, Any] = {
        "probability": ranking.probability_figure,
        "fit": curves.fit_figure,
        "process": processes.process_figure,
        "misfit": ranking.misfit_figure,
        "posterior": corner.corner_figure,
        "effects": effects.effects_figure,
        "sensitivity": width_figures.sensitivity_figure,
        "reference": width_figures.reference_figure,
    }
    title, is_simulated = results.table.attrs["title"], bool(results.data.attrs["simulated"])
    title += f" ({results.shown_group})" * bool(results.shown_group)
    style.render(
        lambda: style.titled(drawers[kind](results, **options), title, is_simulated),
        paths,
        is_quick,
    )
