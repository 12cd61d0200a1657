"""Compare our corner plot and our LaTeX escaping with the libraries that do those jobs.

Run it as `python -m benchmarks.libraries_report`.
"""

import io
import re
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import arviz
import corner
import matplotlib.pyplot as plt
import numpy as np
from pylatexenc.latexencode import UnicodeToLatexEncoder

from benchmarks.timing import median_seconds, print_table
from occamflow.report import latex, style
from occamflow.report.corner import corner_plot

LEVELS = (0.68, 0.95)
# Texts such as headers and model names, which must print as they are written.
TEXTS = ["a_b & 5%", "m[k=1--3]", 'the "best"', "x < 1 | y", "a`b", "β²", "CO₂", "µm", "温度"]


def with_ours(draws):
    return style.drawn(lambda: corner_plot(draws, ""), {})


def with_corner(draws):
    options = {"plot_datapoints": False, "plot_density": False, "fill_contours": True, "smooth": 1}
    samples = np.column_stack(list(draws.values()))
    return corner.corner(samples, labels=list(draws), levels=LEVELS, quiet=True, **options)


def with_arviz(draws):
    with arviz.rc_context({"plot.max_subplots": None}):
        axes = arviz.plot_pair(draws, kind="kde", marginals=True, kde_kwargs={"hdi_probs": LEVELS})
    return axes.flat[0].figure


PLOTTERS = {"occamflow.report.corner": with_ours, "corner": with_corner, "arviz": with_arviz}


def draw_and_save(plotter, draws, _repeat=0):
    """Draw a figure and save it in both formats, as a run does. Return its width in inches."""
    figure = plotter(draws)
    for suffix in ("png", "pdf"):
        figure.savefig(io.BytesIO(), format=suffix, dpi=160)
    plt.close(figure)
    return figure.get_figwidth()


def import_seconds(module):
    """Return the CPU time of an import, once occamflow and Matplotlib's figures are loaded."""
    code = (
        "import time, occamflow.api, matplotlib.figure; start = time.process_time(); "
        f"import {module}; print(time.process_time() - start)"
    )
    return float(subprocess.run([sys.executable, "-c", code], capture_output=True).stdout)


def copes(plotter, draws):
    try:
        draw_and_save(plotter, draws)
    except Exception as error:
        return type(error).__name__
    return "draws"


def compare_corner_plots():
    """Print each library's CPU seconds, its page width, and what it does with awkward draws."""
    random = np.random.default_rng(0)
    ten = {f"p{place}": random.normal(size=4000) for place in range(10)}
    three = dict(list(ten.items())[:3])
    awkward = {
        "a count": three | {"n": random.poisson(2, 4000).astype(float)},
        "30 distinct draws": {name: np.resize(values[:30], 4000) for name, values in three.items()},
        "a constant": three | {"c": np.ones(4000)},
        "a name with $^$": three | {"a$^$": ten["p9"]},
    }
    rows = (
        [
            module,
            f"{import_seconds(module):.2f}",
            *(
                f"{median_seconds(partial(draw_and_save, plotter, draws), 1):.2f}"
                for draws in (three, ten)
            ),
            f"{plotter(ten).get_figwidth():.1f}",
            *(copes(plotter, draws) for draws in awkward.values()),
        ]
        for module, plotter in PLOTTERS.items()
    )
    print_table(["", "import", "3 parameters", "10 parameters", "inches for 10", *awkward], rows)


def latex_errors(texts):
    """Return how many of the texts stop pdflatex in an article with no packages."""
    if not shutil.which("pdflatex"):
        return "needs pdflatex"
    body = "".join(f"{text}\\par\n" for text in texts)
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "a.tex")
        source.write_text(f"\\documentclass{{article}}\\begin{{document}}\n{body}\\end{{document}}")
        command = [
            "pdflatex",
            "-no-shell-escape",
            "-interaction=nonstopmode",
            "-draftmode",
            "a.tex",
        ]
        log = subprocess.run(command, cwd=folder, capture_output=True).stdout
    return len(set(re.findall(rb"^l\.(\d+) ", log, re.MULTILINE)))


def compare_escaping():
    """Print what each makes of some texts, and how many characters each cannot set.

    Our tables must compile in the default font encoding with no package. In that encoding, a bare
    | prints as a dash, and a bare " as a closing quote.
    """
    encoder = UnicodeToLatexEncoder(unknown_char_policy="unihex", unknown_char_warning=False)
    escapers = {"occamflow": latex.text, "pylatexenc": encoder.unicode_to_latex}
    rows = [[text, *(escape(text) for escape in escapers.values())] for text in TEXTS]
    letters = [chr(code) for code in (*range(0xA1, 0x180), *range(0x391, 0x3CA))]
    unset = (sum(bool(re.search(r"U\+", f(x))) for x in letters) for f in escapers.values())
    errors = (latex_errors(map(escape, letters)) for escape in escapers.values())
    rows += [[f"given by code, of {len(letters)} characters", *unset], ["do not compile", *errors]]
    print_table(["text", *escapers], rows)


if __name__ == "__main__":
    compare_corner_plots()
    compare_escaping()
