"""Gull's Figure 6: polynomials through the blind test's data, and their residuals."""

from matplotlib.figure import Figure

from occamflow.report.curves import fit_figure
from occamflow.report.style import titled
from occamflow.store.layout import Results

_CURVES, _RESIDUALS = (4, 5, 8), (8, 9, 10)


def draw(blind_test: Results) -> Figure:
    names = ([f"polynomial[M={terms}]" for terms in shown] for shown in (_CURVES, _RESIDUALS))
    figure = fit_figure(blind_test, *names)
    top, *lower = figure.axes
    labels = ["data", *(f"$M = {terms}$" for terms in _CURVES)]
    # Without the band, which is thinner than the lines.
    top.legend(top.lines, labels, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(labels))
    top.set_ylabel("$y$")
    for axes, terms in zip(lower, _RESIDUALS, strict=True):
        axes.set_title(f"$M = {terms}$", loc="right", y=1, pad=2)
        axes.ticklabel_format(axis="y", useMathText=True)
    lower[-1].set_xlabel("$x$")
    return titled(figure, "Gull's blind test: fits and residuals", is_simulated=True)
