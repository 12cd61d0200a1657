"""Gull's Figure 6: polynomials through the blind test's data, and their residuals."""

from matplotlib.figure import Figure

from occamflow.report.curves import fit_figure
from occamflow.report.style import titled
from occamflow.store.layout import Results


def draw(blind_test: Results) -> Figure:
    curves, residuals = (
        [f"polynomial[M={terms}]" for terms in shown] for shown in ((4, 5, 8), (8, 9, 10))
    )
    figure = fit_figure(blind_test, curves, residuals)
    return titled(figure, "Gull's blind test: fits and residuals", is_simulated=True)
