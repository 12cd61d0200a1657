"""Presents the summary as an object, for Python and for notebooks."""

import html
import io
import os
from functools import cached_property
from pathlib import Path

from occamflow.report import catalogue
from occamflow.report.latex import evidence_latex, parameters_latex
from occamflow.report.summary import summary_text
from occamflow.report.terminal import for_terminal
from occamflow.report.verdict import shown_verdict
from occamflow.store.files import write_text
from occamflow.store.layout import Results


class Summary:
    """A study's verdict and checks. It prints as text, and a notebook shows it as the page."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._text = for_terminal(results)

    @property
    def verdict(self) -> str:
        """Which model the data support, in one sentence."""
        return shown_verdict(self._results)

    @cached_property
    def html(self) -> str:
        """The whole page, with its figures inside it."""
        return summary_text(self._results, ".html", None, self._picture)

    @property
    def evidence_latex(self) -> str:
        """What evidence.tex holds."""
        return evidence_latex(self._results)

    @property
    def parameters_latex(self) -> str:
        """What parameters.tex holds."""
        return parameters_latex(self._results)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the page to a file."""
        write_text(self.html, Path(path))

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        # In a frame, the page's styles stay apart from the notebook's.
        style = "width: 100%; height: 44rem; border: 0; background: #fff"
        return f'<iframe sandbox srcdoc="{html.escape(self.html)}" style="{style}"></iframe>'

    def _picture(self, name: str) -> bytes:
        picture = io.BytesIO()
        catalogue.figure(self._results, name).savefig(picture, format="png")
        return picture.getvalue()
