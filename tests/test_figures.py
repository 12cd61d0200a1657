"""What the figures show, read back from their artists."""

from matplotlib.backends.backend_agg import FigureCanvasAgg

from occamflow.report.style import Stack, titled


def test_a_sentence_in_place_of_a_figure_lies_below_the_title():
    figure = titled(Stack.of_text("There are no data."), "A title", is_simulated=False)
    FigureCanvasAgg(figure).draw()
    sentence, title = (own.texts[0].get_window_extent() for own in (figure.panels[0], figure))
    assert 0 < sentence.y0 < sentence.y1 < title.y0
