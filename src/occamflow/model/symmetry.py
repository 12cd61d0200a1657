"""Terms whose parameters can be swapped without changing the likelihood or the prior."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence

from occamflow.model.expression import Call, Expression, Name, names_in, stem

# Copies of one term. Each lists its parameters, in matching order.
Copies = tuple[tuple[str, ...], ...]

_COMMUTATIVE = {"+", "*", "and", "or", "minimum", "maximum", "hypot", "logaddexp"}


def exchangeable_terms(likelihood: Expression, priors: Mapping[str, Expression]) -> list[Copies]:
    """Return disjoint sets of terms that can trade places, which cause label switching.

    Candidates are parameters with the same kind of prior and the same role in the likelihood. Every
    set returned is proved, by swapping its parameters and comparing the whole model.
    """
    shapes = _Shapes()
    kinds = {name: shapes.of(prior, lambda _: None) for name, prior in priors.items()}
    common = Counter(kinds.values())

    def role(marked: str) -> Hashable:
        return kinds[marked], shapes.of(likelihood, lambda name: (kinds[name], name == marked))

    roles = {name: role(name) for name in priors if common[kinds[name]] > 1}
    common_roles = Counter(roles.values())
    roles = {name: role for name, role in roles.items() if common_roles[role] > 1}
    rank = {role: place for place, role in enumerate(dict.fromkeys(roles.values()))}

    def whole_model(swap: Mapping[str, str]) -> Hashable:
        def label(name: str) -> str:
            return swap.get(name, name)

        distributions = frozenset(
            (label(name), shapes.of(prior, label)) for name, prior in priors.items()
        )
        return shapes.of(likelihood, label), distributions

    original = whole_model({})
    exchangeable: list[Copies] = []
    for clusters in (*_clusters(likelihood, roles), _by_copy(roles)):
        taken = {name for copies in exchangeable for copy in copies for name in copy}
        alike = defaultdict(list)
        for cluster in clusters:
            if taken.isdisjoint(cluster):
                copy = tuple(sorted(cluster, key=lambda name: rank[roles[name]]))
                alike[tuple(roles[name] for name in copy)].append(copy)
        for first, *others in alike.values():
            twins = [
                other
                for other in others
                if whole_model(dict(zip(first + other, other + first, strict=True))) == original
            ]
            if twins:
                exchangeable.append((first, *twins))
    return exchangeable


class _Shapes:
    """Numbers that are equal exactly for formulas that differ only in the order of operands."""

    def __init__(self) -> None:
        self._numbers: dict[Hashable, int] = {}

    def of(self, node: Expression, label: Callable[[str], Hashable]) -> int:
        """Return the formula's number, with each parameter known only by its `label`."""
        key: Hashable = node
        if isinstance(node, Name):
            key = ("parameter", label(node.name))
        elif isinstance(node, Call):
            parts = [self.of(operand, label) for operand in _operands(node)]
            key = (node.function, *(sorted(parts) if node.function in _COMMUTATIVE else parts))
        return self._numbers.setdefault(key, len(self._numbers))


def _operands(node: Call) -> Iterator[Expression]:
    """Yield a call's arguments, with nested products flattened."""
    for argument in node.arguments:
        if isinstance(argument, Call) and argument.function == node.function == "*":
            yield from _operands(argument)
        else:
            yield argument


def _by_copy(names: Iterable[str]) -> Sequence[list[str]]:
    """Return the parameters of each copy that `repeat` made, which may span several statements."""
    copies = defaultdict(list)
    for name in names:
        copies[name.removeprefix(stem(name))].append(name)
    return [parameters for mark, parameters in copies.items() if mark]


def _clusters(node: Expression, wanted: Mapping[str, Hashable]) -> Iterator[Sequence[list[str]]]:
    """Yield, for each commutative call, the groups of wanted parameters that share operands."""
    if not isinstance(node, Call) or not wanted:
        return
    if node.function in _COMMUTATIVE:
        clusters: list[list[str]] = []
        for operand in _operands(node):
            inside = [name for name in names_in(operand) if name in wanted]
            linked = [cluster for cluster in clusters if not set(cluster).isdisjoint(inside)]
            merged = list(
                dict.fromkeys([*(name for cluster in linked for name in cluster), *inside])
            )
            clusters = [cluster for cluster in clusters if cluster not in linked]
            clusters += [merged] if merged else []
        yield clusters
    for operand in _operands(node):
        yield from _clusters(operand, wanted)
