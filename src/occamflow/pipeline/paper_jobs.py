"""The jobs that regenerate the papers, as far as the config lists their studies."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from occamflow.errors import StudyError, listing
from occamflow.papers import catalogue
from occamflow.papers.catalogue import FIGURES, MAXENT, TOPICS, Entry
from occamflow.papers.claims.table import claims_csv, topic_rows
from occamflow.papers.maxent_laws import solved_laws
from occamflow.papers.pages import claims_page
from occamflow.pipeline.job import Job
from occamflow.pipeline.run import Run
from occamflow.store.files import read_result, write_result, write_text
from occamflow.store.layout import Layout, figure_files

# A study elsewhere is the user's own, whatever its name.
_SHIPPED = ("config", "studies")


class Source(NamedTuple):
    """Stored results: the jobs that make them, and how to read them."""

    jobs: Sequence[Job]
    read: Callable[[], Any]


class Papers:
    def __init__(
        self, runs: Mapping[str, Run], studies: Mapping[str, Source], layout: Layout
    ) -> None:
        self._layout = layout
        self._sources = {
            name: studies[name]
            for name, run in runs.items()
            if name in catalogue.STUDIES and run.study.question.folder.parts[-2:] == _SHIPPED
        }
        if self._sources:
            self._sources[MAXENT] = self._maxent()

    @property
    def figures(self) -> dict[str, Entry]:
        return self._possible(FIGURES)

    @property
    def claims(self) -> Path | None:
        return self._layout.folder / "claims.csv" if self._sources else None

    def figure_job(self, name: str) -> Job:
        files = figure_files(self._layout.figures, name)

        def work() -> None:
            with self._reading(FIGURES[name]) as results:
                catalogue.draw(name, results, files)

        return self._job(name, work, files, [FIGURES[name]], {files[0]: catalogue.caption(name)})

    def other_jobs(self) -> list[Job]:
        if (table := self.claims) is None:
            return []
        topics, page = self._possible(TOPICS), table.with_suffix(".html")

        def work() -> None:
            rows = []
            for name, entry in topics.items():
                with self._reading(entry) as results:
                    rows += topic_rows(name, results)
            write_text(claims_csv(rows), table)
            write_text(claims_page(table), page)

        captions = {page: "The papers' quantitative statements, beside what we compute."}
        claims = self._job("claims", work, [table, page], list(topics.values()), captions)
        return [*self._sources[MAXENT].jobs, claims]

    def _maxent(self) -> Source:
        path = self._layout.folder / "maxent.nc"
        job = self._job("maxent_solve", lambda: write_result(solved_laws(), path), [path], [], {})
        return Source([job], partial(read_result, path))

    def _possible(self, entries: Mapping[str, Entry]) -> dict[str, Entry]:
        return {
            name: entry
            for name, entry in entries.items()
            if self._sources.keys() >= set(entry.sources)
        }

    def _job(
        self,
        name: str,
        work: Callable[[], None],
        outputs: Sequence[Path],
        entries: Sequence[Entry],
        captions: Mapping[Path, str],
    ) -> Job:
        names = dict.fromkeys(source for entry in entries for source in entry.sources)
        jobs = (job for source in names for job in self._sources[source].jobs)
        after = [job for job in jobs if job.step != "checks"]  # slow, and only for the summary
        return Job(name, name, self._layout.folder, work, outputs, after, captions=captions)

    @contextmanager
    def _reading(self, entry: Entry) -> Iterator[list[Any]]:
        try:
            yield [self._sources[name].read() for name in entry.sources]
        except (KeyError, FileNotFoundError) as error:
            raise StudyError(
                f"'{entry.title}' needs what the results of {listing(entry.sources)} no longer "
                f"hold ({error}). Restore the study, or give your version another file name."
            ) from error
