"""Gull's Figure 7: the blind test's least sum of squares against the number of terms."""

from matplotlib.figure import Figure

from occamflow.report.ranking import misfit_figure
from occamflow.report.style import titled
from occamflow.store.layout import Results


def draw(blind_test: Results) -> Figure:
    figure = misfit_figure(blind_test)
    (axes,) = figure.axes
    axes.set(xlabel="number of terms $M$", ylabel="least sum of squared residuals $V(M)$")
    axes.set_yscale("log")  # again, for labels that are all powers of ten
    return titled(figure, "Gull's blind test: every term fits better", is_simulated=True)
