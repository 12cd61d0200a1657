"""The jobs that regenerate the papers, as far as the config lists their studies, and the index."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from occamflow.pipeline.jobs import script_digest
from occamflow.pipeline.plan import Plan
from occamflow.pipeline.records import Job, digest_of
from occamflow.report.catalogue import KINDS
from occamflow.store.layout import Layout, figure_files
from papers.catalogue import FIGURES, MAXENT, STUDIES, TOPICS, PaperItem, caption

# A study elsewhere is the user's own, whatever its name.
_SHIPPED = ("config", "studies")


class IndexFigure(NamedTuple):
    """A figure as the index presents it."""

    name: str
    heading: str
    title: str
    caption: str


def figures(plan: Plan) -> dict[str, PaperItem]:
    """Return the papers' figures that the plan can draw, and the config does not replace."""
    possible = _possible(FIGURES, plan)
    return {name: item for name, item in possible.items() if name not in plan.settings.figures}


def topics(plan: Plan) -> dict[str, PaperItem]:
    """Return the topics of claims that the plan's studies can check."""
    return _possible(TOPICS, plan)


def sources_of_claims(plan: Plan) -> set[str]:
    """Return the names of all the results that those topics read."""
    return {source for entry in topics(plan).values() for source in entry.sources}


@cache
def shown(plan: Plan) -> dict[str, IndexFigure]:
    """The papers' figures, and then the config's own."""
    listed = [
        IndexFigure(name, item.paper, item.title, caption(name))
        for name, item in figures(plan).items()
    ]
    for name, settings in plan.settings.figures.items():
        title = plan.studies[settings.study].title
        listed.append(
            IndexFigure(name, "Figures", title, settings.caption or KINDS[settings.kind].caption)
        )
    return {figure.name: figure for figure in listed}


def jobs(plan: Plan) -> Iterator[Job]:
    """Yield the jobs of papers.smk, but for the config's own figures. The index is last."""
    folder, digest = plan.folder, script_digest(Path(__file__).parents[1])
    if claimed := list(topics(plan)):
        yield Job("solve_maxent", {}, folder, [folder / "maxent.nc"], digest)
        tables = [folder / "claims.csv", folder / "claims.html"]
        yield Job("claims", {}, folder, tables, f"{digest} {' '.join(claimed)}")
    for name in figures(plan):
        files = figure_files(Layout(folder).figures, name)
        yield Job("paper_figure", {"figure": name}, folder, files, digest)
    listed = digest_of(list(shown(plan).values()), list(plan.studies))
    yield Job("index", {}, folder, [folder / "index.html"], f"{digest} {listed}")


def _possible(entries: Mapping[str, PaperItem], plan: Plan) -> dict[str, PaperItem]:
    """Return the items all of whose sources are among the plan's shipped studies."""
    sources = {
        name
        for name, study in plan.studies.items()
        if name in STUDIES and study.question.folder.parts[-2:] == _SHIPPED
    }
    sources |= {MAXENT} if sources else set()
    return {name: entry for name, entry in entries.items() if sources >= set(entry.sources)}
