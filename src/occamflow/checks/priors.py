"""Every prior as it was used, with where it came from."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import xarray as xr

from occamflow.checks.ladder import LEVEL, RANGE, prior_names
from occamflow.model.expression import Expression, Number, calls_in, columns_in, multiply, show
from occamflow.model.model import BASIS_PRECISION, Model
from occamflow.model.scope import settle
from occamflow.store.checks import described_check, texts
from occamflow.study.study import Study

BASIS_LABELS = {
    LEVEL: "mean level",
    RANGE: "coefficients (range)",
    BASIS_PRECISION: "coefficients (g)",
}

_COLUMNS = ("parameter", "prior", "written", "origin")


def priors_used(study: Study) -> xr.Dataset:
    """One entry for each distinct prior, and the likelihood of each family."""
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
        | {"likelihood": ("family", texts(own.likelihood for own in families.values()))},
        family=texts(families),
    )


def stem(name: str) -> str:
    """A parameter's name without the number that `repeat` gave it."""
    return name.partition("[")[0]


def written_prior(study: Study, model: str, name: str) -> str:
    """As the study has it; empty for a default."""
    settings = study.question.settings
    return (settings.priors | settings.models[study.members[model].family].priors).get(
        stem(name), ""
    )


def basis_prior_text(model: Model, name: str, width: float = 1.0) -> str:
    if name == LEVEL and model.level:
        return f"normal({model.level.mean:.8g}, {width * model.level.sd:.8g})"
    if name == RANGE and model.block and model.block.range:
        extent = settle(multiply(Number(width), model.block.range), model.data)
        return f"maximum entropy, range={show(extent)}"
    return f"maximum entropy, g ~ InvGamma(0.5, {width**2 * model.data.rows / 2:.8g})"


def _entries(study: Study, model: Model) -> Iterator[tuple[str, str, str, str]]:
    draft = study.members[model.name].draft
    for name in dict.fromkeys(map(stem, prior_names(model))):
        label = BASIS_LABELS.get(name, name)
        if name == RANGE:
            extent = next(
                part for node in calls_in(draft.likelihood) for part in node.keyword("range")
            )
            yield (
                label,
                basis_prior_text(model, name),
                f"range={show(extent)}",
                _origin(study, extent),
            )
        elif name == BASIS_PRECISION:
            yield label, basis_prior_text(model, name), "", "default"
        elif name == LEVEL or name in model.defaults:
            used = basis_prior_text(model, name) if name == LEVEL else str(model.prior.laws[name])
            yield label, used, "", "default, set from the observed data"
        else:
            used = show(settle(draft.priors[name], model.data))
            written = written_prior(study, model.name, name)
            yield label, used, written, _origin(study, draft.priors[name])


def _origin(study: Study, formula: Expression) -> str:
    columns = columns_in(formula)
    if study.observed in columns:
        return "set from the observed data"
    return f"set from the data's {', '.join(columns)}" if columns else "given"


def _by_family(study: Study, names: Sequence[str], sizes: Counter[str]) -> Iterator[str]:
    """The models, with a whole family under its own name."""
    counts = Counter(study.members[name].family for name in names)
    families = ((name, study.members[name].family) for name in names)
    yield from dict.fromkeys(own if counts[own] == sizes[own] else name for name, own in families)
