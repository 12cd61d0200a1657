"""From a table and the options of `occamflow init` to the text of a study."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path

from occamflow.errors import StudyError, listing, located
from occamflow.study.starter import roles
from occamflow.study.starter.catalogue import TEMPLATES, template_named
from occamflow.study.starter.chooser import Chooser
from occamflow.study.starter.outline import Commented, Outline, Verbatim, study_text
from occamflow.study.starter.table_profile import profile_table

_ADVICE = (
    "Save this in the current folder as study.yaml, then: occamflow run study.yaml",
    "Any prior in numbers is scaled to this table. Put in what you knew beforehand, if you can.",
)


def starting_study(path: Path, template: str | None, options: Mapping[str, Sequence[str]]) -> str:
    """Return the text of a study for this table, from the named or the likeliest template.

    `options` holds what followed each of --y, --x and the others, by its bare name.
    """
    name = template_named(template) if template is not None else None
    if not path.is_file():
        raise StudyError(f"{path}: there is no such file.")
    profile = profile_table(path)
    if profile.faults and len(profile.numeric) < 2 and not (name or options.get("y")):
        raise StudyError(profile.faults[0])
    if not (profile.numeric or profile.faults):
        raise StudyError(f"{path}: no column holds numbers.")
    chooser = Chooser(profile, options)
    name = name or _likeliest_template(chooser)
    module, function = TEMPLATES[name].maker.split(".")
    make_outline = getattr(import_module(f"{__package__}.templates.{module}"), function)
    with located(f"the template {name}"):
        outline: Outline = make_outline(chooser)
        if "by" in chooser.unasked and (by := chooser.groups()):
            reason = f"The whole comparison is made for each {by.name} apart."
            outline.settings = {**outline.settings, "by": Commented(by.name, reason)}
        chooser.refuse_unasked()

    reading = {"file": path.as_posix(), **chooser.data_keys}
    if "missing" in reading:
        reading["missing"] = list(map(Verbatim, reading["missing"]))
    columns = listing((column.name or column.position for column in profile.columns), most=40)
    about = f"From the template {name}. The table's columns are {columns}."
    return study_text(outline, [*_ADVICE, about, *chooser.remarks], reading)


def _likeliest_template(chooser: Chooser) -> str:
    """Choose a template by the options that were given, and then by the table's columns."""
    by_option = {"event": "survival", "id": "paired-t-test", "against": "one-sample-t-test"}
    for option, name in (by_option | {"trials": "dose-response"}).items():
        if chooser.count(option):
            return name
    x, y, by = map(chooser.named, ("x", "y", "by"))
    if x[1:]:
        return "regression"
    if groups := [column for column in x if column.is_text] if x else by:
        return "t-test" if len(groups[0].distinct) <= 2 else "anova"
    if y[1:]:
        return "anova" if y[2:] else "t-test"
    columns = [*x, *y, *chooser.spare_measurements]
    if x or (len(columns) > 1 and not all(column.is_date for column in columns)):
        return "polynomial"
    has_errors = chooser.count("error") or roles.error_bars(columns[0], chooser.profile.numeric)
    return "rate-change" if roles.are_events(columns[0]) and not has_errors else "outliers"
