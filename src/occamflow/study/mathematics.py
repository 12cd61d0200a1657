"""Labels that hold mathematics between dollar signs.

Only what both Matplotlib and plain LaTeX can set is allowed, so a label can neither spoil a figure
nor act as a command in a paper.
"""

import re
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from occamflow.errors import StudyError, suggestion

LONGEST_LABEL = 200

_SYMBOLS = """
    alpha beta gamma delta epsilon varepsilon zeta eta theta vartheta iota kappa lambda mu nu xi pi
    varpi rho varrho sigma varsigma tau upsilon phi varphi chi psi omega
    Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega
    ell hbar infty partial nabla prime circ odot oplus otimes star ast dagger perp parallel
    pm mp times cdot div sim simeq approx propto equiv neq leq geq ll gg in mid
    to rightarrow leftarrow leftrightarrow langle rangle ldots sum prod int
    sin cos tan sinh cosh tanh exp ln log min max det quad , ; ! % { }
"""
# By how many arguments each takes.
_COMMANDS = (
    dict.fromkeys(_SYMBOLS.split(), 0)
    | dict.fromkeys(("mathrm", "mathit", "mathbf", "mathsf", "mathcal", "sqrt"), 1)
    | dict.fromkeys(("hat", "bar", "tilde", "vec", "dot", "ddot", "overline"), 1)
    | {"frac": 2, "rm": 0, " ": 0}
)
_TOKEN = re.compile(r"\\[A-Za-z]+|\\.?|\S")
_PLAIN = re.compile(r"[A-Za-z0-9+\-=/()\[\]|,.;:!<>*]")
_CONTROL = re.compile(r"[\x00-\x1f\x85\xa0\u2028\u2029]")  # what "\tau" and "\beta" begin with
_BETWEEN_DOLLARS = re.compile(r"(?<!\\)\$([^$]+?)(?<!\\)\$")


class Piece(NamedTuple):
    """A stretch of a label: plain text, or mathematics without its dollar signs."""

    text: str
    is_mathematics: bool


def label_of(name: str, labels: Mapping[str, str]) -> list[Piece]:
    """Return the pieces of a name's label, or none if it has no label.

    An element such as u[A] takes the labels of u and of A.
    """
    if name in labels:
        return pieces_of(labels[name])
    parameter, _, group = name.removesuffix("]").partition("[")
    if not (group and name.endswith("]") and labels.keys() & {parameter, group}):
        return []
    first, second = (label_of(part, labels) or [Piece(part, False)] for part in (parameter, group))
    return [*first, Piece("[", False), *second, Piece("]", False)]


def pieces_of(label: str) -> list[Piece]:
    r"""Split a label into text and mathematics, or raise StudyError if it is not allowed.

    A lone $, or one written as \$, is text. The mathematics is returned with every argument in
    braces.
    """
    if len(label) > LONGEST_LABEL:
        raise StudyError(f"a label may have at most {LONGEST_LABEL} characters.")
    if "$" in label and _CONTROL.search(label):
        raise StudyError(
            "in double quotes, a backslash changes the letter after it. Put the label in single "
            "quotes, or in Python write r before it."
        )
    return [
        Piece(_formula(text), True) if place % 2 else Piece(text.replace(r"\$", "$"), False)
        for place, text in enumerate(_BETWEEN_DOLLARS.split(label))
        if text
    ]


def _formula(text: str) -> str:
    """Check the text between two dollar signs, and return it in standard form."""
    tokens = deque(_TOKEN.findall(text.replace("'", r"^\prime ")))
    formula = _sequence(tokens)
    if tokens:
        raise StudyError(f"${text}$ has a }} with no {{ before it.")
    return formula or r"\ "


def _sequence(tokens: deque[str]) -> str:
    """Take symbols with their subscripts and superscripts, up to a closing brace or the end."""
    parts, scripts = [], set[str]()
    while tokens and tokens[0] != "}":
        if tokens[0] in ("^", "_"):
            if (mark := tokens.popleft()) in scripts:
                raise StudyError(f"one symbol has {mark} twice. Use braces, as in a{mark}{{b c}}.")
            scripts.add(mark)
            parts.append(mark + _argument(tokens, mark))
        else:
            scripts.clear()
            parts.append(_atom(tokens))
    return "".join(parts)


def _argument(tokens: deque[str], owner: str) -> str:
    """Take the argument of the command or script mark `owner`, and return it in braces."""
    atom = _atom(tokens) if tokens and tokens[0] not in ("}", "^", "_") else "{}"
    if atom in ("{}", r"\rm "):
        raise StudyError(f"{owner} needs something after it.")
    return atom if atom.startswith("{") else f"{{{atom}}}"


def _atom(tokens: deque[str]) -> str:
    """Take one symbol, one group in braces, or one command with its arguments."""
    token = tokens.popleft()
    if token == "{":
        inside = _sequence(tokens)
        if not tokens:
            raise StudyError("a { has no } after it.")
        return token + inside + tokens.popleft()
    if _PLAIN.fullmatch(token):
        return token
    token = r"\mathrm" if token == r"\text" else token  # which plain LaTeX lacks
    name = token[1:] if token.startswith("\\") else None
    if name not in _COMMANDS:
        hint = suggestion(token, [f"\\{command}" for command in _COMMANDS]) if name else ""
        raise StudyError(
            f"{token} is not among the mathematics that a label may hold.{hint} "
            r"For a dollar sign, write \$."
        )
    arguments = "".join(_argument(tokens, token) for _ in range(_COMMANDS[name]))
    return token + (arguments or " " * name.isalpha())
