"""Writes the evidences and parameters as LaTeX tables, which are ASCII and need no package."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from occamflow.arrays import Array
from occamflow.report import formats
from occamflow.report.estimates import estimated_draws, leaders_with_parameters
from occamflow.report.models import COLUMNS, UNRELIABLE, ranking
from occamflow.store.layout import Results
from occamflow.study.mathematics import Piece, label_of

_ROWS_ON_A_PAGE = 36
_MOST_ELEMENTS, _MOST_PARAMETERS = 12, 200
_LONGEST_NAME = 24  # that is not wrapped
# So that the table fits the width of a page. evidence.csv has them all.
_LEFT_OUT = ("method", "log_entropic_weight_error", "log_occam_factor", "bic")
_HEADINGS = {
    "probability": r"$P$",
    "Bayes factor": r"$B$",
    "ln Z": r"$\ln Z$",
    "best fit": r"$\ln L_\mathrm{max}$",
    "entropic weight": r"$S$",
    "entropic probability": r"$P_S$",
}
_SYMBOLS = {
    **{character: f"\\{character}" for character in "#$%&_"},
    **{character: f"${character}$" for character in "<>|"},
    # These have glyphs in every font encoding only in mathematics, or in the typewriter font.
    **{character: f"$\\{character}$" for character in "{}"},
    **{character: f"\\texttt{{\\char{ord(character)}}}" for character in '"^`~'},
    "\\": r"$\backslash$",
    "-": "-{}",  # two would join into a dash
    "'": "'{}",
    "–": "--",
    "—": "---",
    "−": "$-$",
    "×": r"$\times$",
    "±": r"$\pm$",
    "°": r"$^\circ$",
    "‘": "`{}",
    "’": "'{}",
    "“": "``",
    "”": "''",
    "·": r"$\cdot$",
    "ß": r"\ss{}",
    "ø": r"\o{}",
    "Ø": r"\O{}",
    "æ": r"\ae{}",
    "Æ": r"\AE{}",
    "ł": r"\l{}",
    "Ł": r"\L{}",
}
_GREEK = {
    letter: unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
}
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327",
        "`'^~=u.\"rHvc",
        strict=True,
    )
)


def evidence_latex(results: Results) -> str:
    """Return the table of all the models, in as many tabulars as it takes to fit on pages."""
    table = ranking(results, [name for name in COLUMNS if name not in _LEFT_OUT])
    header = [_HEADINGS.get(name, name) for name in table.header]
    rows = [[_name(name, results), *map(_number, cells)] for name, *cells in table.rows]
    return _in_small_type(_tabulars(header, rows, [row[0] for row in table.rows]))


def parameters_latex(results: Results) -> str:
    """Return a table for each leading model, with medians and 68% and 95% intervals."""
    parts = []
    for model in leaders_with_parameters(results):
        draws = estimated_draws(results, model, _MOST_ELEMENTS)
        names = list(draws)[:_MOST_PARAMETERS]
        rows = [[_parameter(name, results), *_estimate(draws[name])] for name in names]
        header = [_name(model, results), r"median (68\%)", r"95\% interval"]
        parts += [f"{tabular}\\medskip\n" for tabular in _tabulars(header, rows, [model, *names])]
    return _in_small_type(parts)


def _estimate(draws: Array) -> list[str]:
    """Return a parameter's two cells: its median with the 68% errors, and its 95% interval."""
    lowest, low, median, high, highest = np.quantile(draws, [0.025, 0.16, 0.5, 0.84, 0.975])
    middle, below, above, power = formats.interval(low, median, high)
    # The wider interval ends at the same place as the median.
    decimals = len(middle.partition(".")[2])
    ends = (f"{end / 10.0**power:z.{decimals}f}" for end in (lowest, highest))
    spread = rf"\pm {above}" if below == above else f"^{{+{above}}}_{{-{below}}}"
    scale = rf"\times10^{{{power}}}" if power else ""
    value = f"({middle}{spread})" if power else f"{middle}{spread}"
    return [f"${value}{scale}$", f"$[{', '.join(ends)}]{scale}$"]


def _parameter(name: str, results: Results) -> str:
    """Return the cell that names a parameter. A term in brackets stands for its coefficient."""
    if not name.startswith("["):
        return _name(name, results)
    return "intercept" if name == "[1]" else f"coefficient of {_name(name[1:-1], results)}"


def _name(name: str, results: Results) -> str:
    """Return a name as a cell, or the study's label for it, which may hold mathematics."""
    label = label_of(name, results.labels) or [Piece(name, False)]
    pieces = (f"${piece.text}$" if piece.is_mathematics else text(piece.text) for piece in label)
    # Braces keep a name's [ or * from being read as part of the line break before it.
    return f"{{{''.join(pieces)}}}"


def _tabulars(
    header: Sequence[str], rows: Sequence[Sequence[str]], names: Sequence[str]
) -> list[str]:
    """Split rows into tabulars of a page each. Long `names` make the first column wrap."""
    first = "l" if max(map(len, names)) <= _LONGEST_NAME else "p{10em}"
    return [
        "\n".join(
            [
                f"\\noindent\\begin{{tabular}}{{{first}{'r' * (len(header) - 1)}}}",
                f"\\hline\n{' & '.join(header)} \\\\\n\\hline",
                *(f"{' & '.join(row)} \\\\" for row in rows[start : start + _ROWS_ON_A_PAGE]),
                "\\hline\n\\end{tabular}\n",
            ]
        )
        for start in range(0, len(rows), _ROWS_ON_A_PAGE)
    ]


def _in_small_type(tabulars: Sequence[str]) -> str:
    start = r"{\footnotesize\setlength{\tabcolsep}{3pt}\renewcommand{\arraystretch}{1.4}%"
    return "\n".join([start, *tabulars]) + "}\n"


def text(plain: str) -> str:
    """Escape a user's text for plain LaTeX. A character that it cannot set is given by its code."""
    pieces: list[str] = []
    for character in unicodedata.normalize("NFD", re.sub(r"\s+", " ", plain.replace("µ", "μ"))):
        if character in _ACCENTS and pieces and pieces[-1].isalpha():
            pieces[-1] = f"\\{_ACCENTS[character]}{{{pieces[-1]}}}"
        elif name := _GREEK.get(character):
            pieces.append(f"$\\{name.title() if character.isupper() else name}$")
        elif character in _SYMBOLS or (character.isascii() and character.isprintable()):
            pieces.append(_SYMBOLS.get(character, character))
        elif character in "⁰¹²³⁴⁵⁶⁷⁸⁹₀₁₂₃₄₅₆₇₈₉":
            pieces.append(f"${'_' if character >= '₀' else '^'}{unicodedata.digit(character)}$")
        else:
            pieces.append(f"[U+{ord(character):04X}]")
    return "".join(pieces)


def _number(cell: str) -> str:
    """Set a formatted number as mathematics, with any exponent as a power of ten."""
    if cell == UNRELIABLE:
        return cell
    powers = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", cell.replace("inf", r"\infty"))
    powers = powers.replace("exp", r"\exp")
    return f"${powers}$" if cell else ""
