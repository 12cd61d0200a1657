"""One function for each rule of the workflow."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from occamflow import api
from occamflow.errors import StudyError
from occamflow.plan import NamedFigure, Run
from occamflow.report import catalogue
from occamflow.report.summary import summary_text
from occamflow.store.bands import NEGLIGIBLE, averaged_band
from occamflow.store.comparison import ROW_VARIABLES
from occamflow.store.files import read_result, write_result, write_text
from occamflow.store.layout import Results, figure_files
from occamflow.store.ownership import Ownership
from occamflow.store.tables import data_table, evidence_csv

_log = logging.getLogger("occamflow")

# Faults in the input that only a job could find. Snakemake does not pass exceptions on.
faults: list[StudyError] = []


def data(run: Run, log: str) -> None:
    study = run.study
    Ownership(run.layout.folder).claim(run.written)
    with _logged(log):
        about = {
            "observed": study.observed,
            "simulated": int(study.is_simulated),
            "rows_with_gaps": study.rows_with_gaps,
            "fingerprint": run.fingerprint,
        }
        table = data_table(study.data, study.labels).assign_attrs(api.attributes(study) | about)
        write_result(table, run.layout.data)
        write_text("", run.stamp)
        _log.info("%d rows kept, %d with gaps", study.data.rows, study.rows_with_gaps)


def fit(run: Run, family: str, log: str) -> None:
    names = run.families[family]
    with _logged(log):
        for name, tree in zip(names, api.fits(run.study, names), strict=True):
            write_result(tree, run.fits[name])
            _log.info("%s: ln Z = %.4f (%s)", name, tree["log_evidence"], tree["method"].item())


def compare(run: Run, log: str) -> None:
    with _logged(log):
        fits = {name: read_result(path) for name, path in run.fits.items()}
        rows = {name: {key: own[key].item() for key in ROW_VARIABLES} for name, own in fits.items()}
        table = api.tabulate(run.study, rows)
        write_result(table, run.layout.evidence)
        write_text(evidence_csv(table), run.layout.evidence_csv)

        weights = table["probability"][table["probability"] >= NEGLIGIBLE]
        bands = [read_result(run.fits[name], "prediction") for name in weights["model"].values]
        band = averaged_band(bands, weights.values).assign_attrs(table.attrs)
        write_result(band, run.layout.prediction)
        _log.info("compared %d models; %d count in the average", len(rows), len(bands))


def plot(run: Run, log: str) -> None:
    with _logged(log):
        results = Results(run.layout.folder)
        for kind in catalogue.KINDS:
            catalogue.draw(results, kind, {}, figure_files(run.layout.figures, kind))
            _log.info("drew %s", kind)


def figure(wanted: NamedFigure, log: str) -> None:
    with _logged(log):
        catalogue.draw(Results(wanted.run.layout.folder), wanted.kind, wanted.options, wanted.files)
        _log.info("drew %s", wanted.kind)


def summarise(run: Run, log: str) -> None:
    with _logged(log):
        results = Results(run.layout.folder)
        for path in run.layout.summaries:
            write_text(summary_text(results, path.suffix), path)
            _log.info("wrote %s", path.name)


@contextmanager
def _logged(path: str) -> Iterator[None]:
    """Send this thread's messages, and any failure, to the job's log."""
    thread = threading.get_ident()
    handler = logging.FileHandler(path, "w", encoding="utf-8")
    handler.addFilter(lambda record: record.thread == thread)
    _log.setLevel(logging.INFO)
    _log.propagate = False
    _log.addHandler(handler)
    try:
        yield
    except StudyError as error:
        _log.error("%s", error)
        faults.append(error)
        raise
    except Exception:
        _log.exception("failed")
        raise
    finally:
        _log.removeHandler(handler)
        handler.close()
