"""Lists every prior as it was used, and says where it came from."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import xarray as xr

from occamflow.checks.rescaled import INCLUSION, LEVEL, RANGE, prior_names, statement_of, widened
from occamflow.model.expression import INDEX, Expression, calls_in, columns_in, show, stem, without
from occamflow.model.model import Model
from occamflow.model.observation import BASIS_PRECISION
from occamflow.model.settling import settle
from occamflow.store.checks import described_check, texts
from occamflow.study.study import Study

BASIS_LABELS = {
    LEVEL: "mean level",
    RANGE: "coefficients (range)",
    BASIS_PRECISION: "coefficients (g)",
    INCLUSION: INCLUSION,
}

_COLUMNS = ("parameter", "prior", "written", "origin")


def priors_used(study: Study) -> xr.Dataset:
    """Return the group `priors`: an entry for each distinct prior, and each family's likelihood."""
    users: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for model in study.models.values():
        for entry in dict.fromkeys(_entries(study, model)):
            users[entry].append(model.name)
    columns = {name: [entry[place] for entry in users] for place, name in enumerate(_COLUMNS)}
    sizes = Counter(member.family for member in study.members.values())
    columns["models"] = ["\n".join(_by_family(study, names, sizes)) for names in users.values()]
    families = study.question.settings.models
    return described_check(
        {name: ("entry", texts(values)) for name, values in columns.items()}
        | {"likelihood": ("family", texts(family.likelihood_text for family in families.values()))},
        family=texts(families),
    )


def written_prior(study: Study, model: str, name: str) -> str:
    """Return the text that the study gives for a model's prior, or "" for a default."""
    settings = study.question.settings
    return (settings.priors | settings.models[study.members[model].family].priors).get(
        stem(name), ""
    )


def basis_prior_text(model: Model, name: str, width: float = 1.0) -> str:
    """Describe a prior on basis terms or on subsets, with its width multiplied."""
    if name == INCLUSION and model.selection:
        return f"inclusion={show(model.selection.with_odds_times(width).written)}"
    observation = statement_of(model, name)
    if stem(name) == BASIS_PRECISION:
        return f"maximum entropy, g ~ InvGamma(0.5, {width**2 * observation.data.rows / 2:.8g})"
    observation = widened(observation, width)
    if observation.block and observation.block.range:
        return f"maximum entropy, range={show(observation.block.range)}"
    assert observation.level is not None
    return f"normal({observation.level.mean:.8g}, {observation.level.sd:.8g})"


def _entries(study: Study, model: Model) -> Iterator[tuple[str, str, str, str]]:
    """Yield each prior's label, its text as used, its text as written, and its origin."""
    specification = study.members[model.name].specification
    written = {stem(name): prior for name, prior in specification.priors.items()}
    for name in prior_names(model):
        kind = stem(name)
        label = BASIS_LABELS.get(kind, kind) + name.removeprefix(kind) * (kind not in written)
        if kind == RANGE:
            column = statement_of(model, name).column
            (distribution,) = (
                statement.distribution
                for statement in specification.statements
                if statement.column == column
            )
            extent = next(part for node in calls_in(distribution) for part in node.keyword("range"))
            yield (
                label,
                basis_prior_text(model, name),
                f"range={show(extent)}",
                _origin(study, extent),
            )
        elif kind == INCLUSION:
            calls = calls_in(*(statement.distribution for statement in specification.statements))
            is_given = any(node.keyword("inclusion") for node in calls)
            yield label, basis_prior_text(model, name), "", "given" if is_given else "default"
        elif kind == BASIS_PRECISION:
            yield label, basis_prior_text(model, name), "", "default"
        elif kind == LEVEL or name in model.defaults:
            used = (
                basis_prior_text(model, name)
                if kind == LEVEL
                else str(model.prior.distributions[name])
            )
            yield label, used, "", "default, set from the observed data"
        else:
            used = show(settle(written[kind], study.data, *study.datasets.values()))
            yield label, used, written_prior(study, model.name, name), _origin(study, written[kind])


def _origin(study: Study, formula: Expression) -> str:
    """Say whether a prior is given outright, or is set from some of the data."""
    columns = columns_in(without(formula, [INDEX]))
    if study.datasets.keys() & columns:
        return "set from the observed data"
    return f"set from the data's {', '.join(columns)}" if columns else "given"


def _by_family(study: Study, names: Sequence[str], sizes: Counter[str]) -> Iterator[str]:
    """Yield the names of some models, with a family's name in place of all its members."""
    counts = Counter(study.members[name].family for name in names)
    families = ((name, study.members[name].family) for name in names)
    yield from dict.fromkeys(
        family if counts[family] == sizes[family] else name for name, family in families
    )
