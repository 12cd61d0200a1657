"""Lists every figure by name, and draws one. Matplotlib is imported only to draw."""

from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from occamflow.errors import StudyError, listing, suggestion
from occamflow.report import sweeps
from occamflow.store.layout import Results
from occamflow.study.question import UNTITLED
from occamflow.study.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_CURVES = 3


class FigureKind(NamedTuple):
    """One of the figures that a study can have."""

    drawer: str  # "module.function" in this package, which takes Results and returns a Figure
    caption: str
    is_of: Callable[[Study], bool] = lambda _: True  # whether a study has this figure
    options: tuple[str, ...] = ()  # those of the drawer that a user may give
    fixed: Mapping[str, Any] = {}  # options that the drawer is always given


def _has_groups(study: Study) -> bool:
    return any(model.prior.groupings for model in study.models.values())


def _has_processes(study: Study) -> bool:
    return any(
        observation.processes
        for model in study.models.values()
        for observation in model.observations
    )


def _has_subsets(study: Study) -> bool:
    return any(model.selection for model in study.models.values())


def _later_posterior(rank: int, ordinal: str) -> FigureKind:
    """Return the corner plot of a model other than the most probable."""
    return FigureKind(
        "corner.corner_figure",
        f"The posterior of the {ordinal} most probable model that has parameters.",
        lambda study: sum(model.parameter_count > 0 for model in study.models.values()) >= rank,
        fixed={"rank": rank},
    )


KINDS = {
    "probability": FigureKind(
        "ranking.probability_figure", "The evidence and the posterior probability of each model."
    ),
    "fit": FigureKind(
        "curves.fit_figure",
        "The data and the leading models. A band holds 95% of the posterior of the curve, "
        "without the noise.",
        lambda study: bool(study.datasets),
        ("curves", "residuals"),
    ),
    "misfit": FigureKind(
        "ranking.misfit_figure", "The best fit of each model, before any penalty for its freedom."
    ),
    "posterior": FigureKind(
        "corner.corner_figure",
        "The posterior of the most probable model that has parameters: each alone, and the regions "
        "that hold 68% and 95% of each pair. What merely rescales another is left out.",
        options=("model",),
    ),
    "posterior_2": _later_posterior(2, "second"),
    "posterior_3": _later_posterior(3, "third"),
    "sensitivity": FigureKind(
        "width_figures.sensitivity_figure",
        "The Bayes factor of the leading model as each prior is narrowed and widened. Dotted "
        "stretches are not confirmed.",
    ),
    "effects": FigureKind(
        "effects.effects_figure",
        "Each group's own value, in the most probable model that has any: the median, and the "
        "intervals that hold 68% and 95%.",
        _has_groups,
    ),
    "process": FigureKind(
        "processes.process_figure",
        "Each Gaussian process of the most probable model that has any, with its 95% band, over "
        "the data less the mean and any other process.",
        _has_processes,
    ),
    "reference": FigureKind(
        "width_figures.reference_figure",
        "The probabilities under the entropic prior as the reference narrows and widens.",
        lambda study: study.entropic_prior is not None,
    ),
    "inclusion": FigureKind(
        "subset_figures.inclusion_figure",
        "Each term's probability of being in, with its range under other priors and the logarithm "
        "of its Bayes factor. Beside it is its coefficient times its standard deviation, or the "
        "difference between two labels, averaged over all subsets, in which it is zero while the "
        "term is out.",
        _has_subsets,
    ),
    "subsets": FigureKind(
        "subset_figures.subsets_figure",
        "The most probable subsets, and the terms that each has.",
        _has_subsets,
    ),
}


def captions(*kinds: str) -> dict[str, str]:
    """Return the caption of each of these figures, by name."""
    return {kind: KINDS[kind].caption for kind in kinds}


def figure(results: Results, kind: str, options: Mapping[str, Any] = {}) -> "Figure":
    """Draw a figure of the study, or of its sweep or recovery, with its title."""
    from occamflow.report import style

    if kind not in KINDS:
        return sweeps.named_figure(results, kind, list(KINDS))
    module, _, function = KINDS[kind].drawer.partition(".")
    drawer = getattr(import_module(f"{__package__}.{module}"), function)
    _check_options(results, kind, options)
    options = {**KINDS[kind].fixed, **options}
    title, is_simulated = results.table.attrs["title"], bool(results.data.attrs["simulated"])
    # A study without a title or a file has only a placeholder, which no paper wants.
    title = "" if title == UNTITLED and "study_file" not in results.table.attrs else title
    title += f" ({results.shown_group})" if results.shown_group else ""
    return style.drawn(
        lambda: style.titled(drawer(results, **options), title, is_simulated), results.labels
    )


def draw(results: Results, kind: str, options: Mapping[str, Any], paths: Sequence[Path]) -> None:
    """Draw a figure, and save it to each of the paths."""
    from occamflow.report import style

    style.save(figure(results, kind, options), paths)


def _check_options(results: Results, kind: str, options: Mapping[str, Any]) -> None:
    """Raise StudyError unless the figure takes these options, and they name possible models."""
    for key, given in options.items():
        if key not in (allowed := KINDS[kind].options):
            takes = f"It takes {listing(allowed)}." if allowed else "It takes none."
            raise StudyError(f"the figure '{kind}' has no option '{key}'. {takes}")
        is_one = key == "model"
        if isinstance(given, str) != is_one or (not is_one and len(given) > _MOST_CURVES):
            form = "one model's name" if is_one else f"a list of up to {_MOST_CURVES} models"
            raise StudyError(f"{key}: give {form}.")
        for name in {*([given] if is_one else given)} - {*results.possible()}:
            hint = suggestion(str(name), results.possible())
            raise StudyError(f"{key}: '{name}' is not a model that the data leave possible.{hint}")
