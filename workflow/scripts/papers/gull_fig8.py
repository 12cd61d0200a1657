"""Gull's Figure 8: the posterior of the number of terms in the blind test."""

from matplotlib.figure import Figure

from occamflow.report.ranking import probability_figure
from occamflow.report.style import titled
from occamflow.store.layout import Results


def draw(blind_test: Results) -> Figure:
    figure = probability_figure(blind_test)
    upper, lower = figure.axes
    upper.set_ylabel(r"$\ln Z - \ln Z_\mathrm{best}$")
    lower.set(xlabel="number of terms $M$", ylabel=r"pr$(M \mid y)$")
    return titled(figure, "Gull's blind test: how many terms?", is_simulated=True)
