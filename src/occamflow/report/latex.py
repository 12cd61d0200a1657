"""The table of evidences for a paper. It needs no package, and holds nothing but ASCII."""

import re
import unicodedata

from occamflow.report.models import COLUMNS, UNRELIABLE, ranking
from occamflow.store.layout import Results

_ROWS_ON_A_PAGE = 40
_LONGEST_NAME = 24  # that is not wrapped
_LEFT_OUT = ("method", "log_entropic_weight_error")
_HEADINGS = {
    "probability": r"$P$",
    "ln Z": r"$\ln Z$",
    "best fit": r"$\ln L_\mathrm{max}$",
    "Occam factor": r"$\ln$ Occam",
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
    """Every model, in as many tabulars as it takes to fit on pages."""
    table = ranking(results, [name for name in COLUMNS if name not in _LEFT_OUT])
    header = " & ".join(_HEADINGS.get(name, name) for name in table.header)
    # Braces keep a name's [ or * from being read as part of the line break before it.
    rows = [" & ".join([f"{{{text(name)}}}", *map(_number, own)]) for name, *own in table.rows]
    first = "l" if max(len(row[0]) for row in table.rows) <= _LONGEST_NAME else "p{10em}"
    parts = [
        "\n".join(
            [
                f"\\begin{{tabular}}{{{first}{'r' * (len(table.header) - 1)}}}",
                f"\\hline\n{header} \\\\\n\\hline",
                *(f"{row} \\\\" for row in rows[start : start + _ROWS_ON_A_PAGE]),
                "\\hline\n\\end{tabular}\n",
            ]
        )
        for start in range(0, len(rows), _ROWS_ON_A_PAGE)
    ]
    return "\n".join([r"{\footnotesize\setlength{\tabcolsep}{3pt}%", *parts]) + "}\n"


def text(plain: str) -> str:
    """A character that plain LaTeX cannot set is given by its code."""
    pieces: list[str] = []
    for character in unicodedata.normalize("NFD", " ".join(plain.replace("µ", "μ").split())):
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
    if cell == UNRELIABLE:
        return cell
    powers = re.sub(r"e\+?(-?)0*(\d+)", r"\\times10^{\1\2}", cell.replace("inf", r"\infty"))
    return f"${powers}$" if cell else ""
