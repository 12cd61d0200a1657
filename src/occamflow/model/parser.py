"""Text to expression trees. Only the syntax listed here passes, and nothing is executed."""

import ast
import keyword
import math
import re
import unicodedata
import warnings
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from occamflow import limits
from occamflow.errors import StudyError
from occamflow.model.expression import INDEX, Call, Expression, Label, Name, Number, add, call

_OPERATORS: dict[type, str] = {
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.Pow: "**",
    ast.BitAnd: "and",
    ast.BitOr: "or",
    ast.And: "and",
    ast.Or: "or",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
_KEYWORD_ARGUMENTS = {
    "polynomial": ("range",),
    "fourier": ("range",),
    "basis": ("range", "prior"),
    "subsets": ("prior", "inclusion"),
    "repeat": ("shared",),
    "censored": ("left", "right"),
    "gp": ("by",),
}
TRANSFORM_NAMES = ("log", "log10", "log1p", "sqrt", "logit")
_MODULES = ("np", "numpy", "math")

# Python reserves words that scientists use as names, such as lambda and yield.
_RESERVED = set(keyword.kwlist) - {"and", "or", "not", "if", "else"}
_RESERVED_WORD = re.compile(rf"\b({'|'.join(sorted(_RESERVED))})\b")
_MASK = "__reserved"
_TYPOGRAPHY = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{MULTIPLICATION SIGN}“”„‘’", '--*"""\'\'')
_TOO_DEEP = f"the formula nests more than {limits.FORMULA_DEPTH} deep. Write it more simply."


@lru_cache(maxsize=1024)
def canonical_name(name: str) -> str:
    """Return the spelling under which a formula refers to this name: Python's normal form."""
    return unicodedata.normalize("NFKC", name)


@lru_cache(maxsize=1024)
def loose_name(name: str) -> str:
    """Return what is left of a header without its case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "_", name).strip("_").casefold()


def plain_text(text: str) -> str:
    """Return the text with single spaces, and with plain signs for typographic ones."""
    return " ".join(text.translate(_TYPOGRAPHY).split())


@lru_cache(maxsize=1024)
def parse(text: str) -> Expression:
    """Return the tree of a formula, with its names unresolved, or raise a StudyError."""
    if len(text) > limits.FORMULA_CHARACTERS:
        raise StudyError(f"a formula may have at most {limits.FORMULA_CHARACTERS:,} characters.")
    text = plain_text(text)
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(_RESERVED_WORD.sub(rf"\1{_MASK}", text), mode="eval")
    except (SyntaxError, ValueError):
        raise StudyError(f"cannot read '{text[:200]}'. {_syntax_cure(text)}") from None
    except (RecursionError, MemoryError):
        raise StudyError(_TOO_DEEP) from None
    return _convert(tree.body, depth=0)


class Sides(NamedTuple):
    """The parts of a statement, `transform(column) ~ distribution`."""

    column: str
    distribution: Expression
    transform: str | None = None


def parse_statement(text: str) -> Sides:
    """Parse both sides of a statement, or raise a StudyError."""
    left, tilde, right = text.partition("~")
    if not tilde:
        raise StudyError("write it as 'column ~ distribution(...)', such as 'y ~ normal(a * x)'.")
    match parse(left):
        case Name(column):
            return Sides(column, parse(right))
        case Call(transform, (Name(column),)) if transform in TRANSFORM_NAMES:
            return Sides(column, parse(right), transform)
    raise StudyError(
        f"the left of ~ must be a plain column, or its {', '.join(TRANSFORM_NAMES[:-1])} or "
        f"{TRANSFORM_NAMES[-1]}; not '{left.strip()}'. To observe another formula of the columns, "
        "name it under 'define', and let every model describe it."
    )


def _syntax_cure(text: str) -> str:
    """Return the likeliest cure for a formula that Python's parser refuses."""
    if text.count("(") != text.count(")"):
        return "Its brackets do not match."
    if re.search(r"\b\d+\.?\d* ?(?![eE][-+]?\d)[^\W\d]|\) ?\w", text):
        return "Write products with *, as in 2 * x."
    return "A formula is arithmetic on names and numbers, such as a * exp(-t / tau)."


def _convert(node: ast.expr, depth: int) -> Expression:
    """Convert a node of Python's syntax tree, and refuse any kind that is not listed here."""
    if depth > limits.FORMULA_DEPTH:
        raise StudyError(_TOO_DEEP)

    def child(part: ast.expr) -> Expression:
        return _convert(part, depth + 1)

    match node:
        case ast.Constant(value=int() | float() as value):
            if abs(value) >= 1e308 or not math.isfinite(value):
                raise StudyError("a number is too large; numbers must be finite.")
            return Number(float(value))
        case ast.Constant(value=str() as text):
            return Label(text.replace(_MASK, ""))
        case ast.Name(id=name):
            return Name(name.removesuffix(_MASK))
        case ast.Attribute(value=ast.Name(id=table), attr=column) if table not in _MODULES:
            return Name(f"{table}.{column}".replace(_MASK, ""))
        case ast.Subscript(value=ast.Name(), slice=index):
            items = index.elts if isinstance(index, ast.Tuple) else [index]
            return call(INDEX, child(node.value), *map(child, items))
        case ast.UnaryOp(op=ast.UAdd()):
            return child(node.operand)
        case ast.UnaryOp(op=ast.USub()):
            return _negative(child(node.operand))
        case ast.UnaryOp(op=ast.Not()):
            return call("not", child(node.operand))
        case ast.BinOp(op=ast.Add() | ast.Sub()):
            # A loop, because a long sum is a deep tree to Python.
            terms = []
            while isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
                term = child(node.right)
                terms.append(_negative(term) if isinstance(node.op, ast.Sub) else term)
                node = node.left
            return add(child(node), *reversed(terms))
        case ast.BinOp(op=operator) if type(operator) in _OPERATORS:
            return call(_OPERATORS[type(operator)], child(node.left), child(node.right))
        case ast.BoolOp(op=operator):
            return call(_OPERATORS[type(operator)], *map(child, node.values))
        case ast.Compare():
            sides = pairwise(map(child, _compared(node)))
            tests = [
                call(_OPERATORS[type(operator)], *pair)
                for operator, pair in zip(node.ops, sides, strict=True)
            ]
            return tests[0] if len(tests) == 1 else call("and", *tests)
        case ast.Call(func=ast.Name(id=function)):
            function = function.removesuffix(_MASK)
            keywords = [_keyword(function, given, depth) for given in node.keywords]
            return call(function, *map(child, node.args), *keywords)
    raise StudyError(_refusal(node))


def _compared(node: ast.Compare) -> list[ast.expr]:
    """Return the sides of a comparison, and refuse the slip of writing x > 1 & x < 3."""
    sides = [node.left, *node.comparators]
    for side in sides:
        if isinstance(side, ast.BinOp) and isinstance(side.op, ast.BitAnd | ast.BitOr):
            raise StudyError(
                "& and | bind more tightly than a comparison. Put each comparison in brackets, "
                "as in (x > 1) & (x < 3), or write 'and' and 'or'."
            )
    return sides


def _negative(node: Expression) -> Expression:
    return Number(-node.value) if isinstance(node, Number) else call("negative", node)


def _keyword(function: str, given: ast.keyword, depth: int) -> Call:
    """Return a keyword argument as the call `name=`, if the function takes it."""
    allowed = _KEYWORD_ARGUMENTS.get(function, ())
    if given.arg not in allowed:
        named = " and ".join(f"{name}=" for name in allowed)
        cure = f"By name it takes only {named}." if allowed else "Give arguments in order."
        raise StudyError(f"{function}() takes no '{given.arg}='. {cure}")
    items = [given.value]
    if given.arg == "shared" and isinstance(given.value, ast.List | ast.Tuple):
        items = given.value.elts
    return call(f"{given.arg}=", *(_convert(item, depth + 1) for item in items))


def _refusal(node: ast.expr) -> str:
    """Return the message for syntax that a formula may not use."""
    match node:
        case ast.BinOp(op=ast.BitXor()):
            return "^ is not a power here. Write x**2 for x^2."
        case ast.IfExp():
            return "write where(condition, a, b) for 'a if condition else b'."
        case ast.Call(func=ast.Attribute(value=ast.Name(id=module), attr=name)) if (
            module in _MODULES
        ):
            return f"write {name}(...) without a module name."
    try:
        text = ast.unparse(node).replace(_MASK, "")[:200]
    except RecursionError:
        return _TOO_DEEP
    return f"{text} is not allowed: a formula holds only numbers, names, arithmetic and functions."
