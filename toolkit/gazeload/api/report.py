"""`report`: write the report of a stored run."""

import shutil
import tempfile
from pathlib import Path

from gazeload.io.destination import Destination
from gazeload.io.table_reading import PathArg
from gazeload.reports.report_data import REPORT_FILES, REPORT_PAGE, read_report_data
from gazeload.reports.run_report import write_report
from gazeload.tracking.names import MODEL_FOLDER
from gazeload.tracking.runs import StoredRun, finished_run, located


def report(run: str | StoredRun, out: PathArg | None = None, *, store: PathArg | None = None) -> Path:
    """Write the report of a tuning study, from its run alone. A run that has no report yet also gets this
    one.

    Args:
        run: The result of `tune`, or the id of its run, of which the start is enough.
        out: A folder for the page, its figures and its tables, or a name that ends in .html for the page
            alone. The default is `report-` and the start of the run's id.
        store: The MLflow store, as in `tune`. A result knows its own, so this is needed only with an id.

    Returns:
        The path of the page.

    Examples:
        >>> # `result` is from the example of `tune`.
        >>> gazeload.report(result, "paper").as_posix()
        'paper/report.html'
    """
    run, location = located(run, store)
    place = Path(out or f"report-{run[:8]}")
    page = place if place.suffix.lower() == ".html" else place / REPORT_PAGE
    destination = Destination(page.parent, [page.name] if page == place else REPORT_FILES)
    with (
        location.client() as client,
        tempfile.TemporaryDirectory() as fetched,
        tempfile.TemporaryDirectory() as made,
    ):
        finished_run(location, client, run)
        files = {one.path for one in client.list_artifacts(run)}
        for name in files - {MODEL_FOLDER, *(name.partition("/")[0] for name in REPORT_FILES)}:
            client.download_artifacts(run, name, fetched)
        write_report(read_report_data(Path(fetched)), Path(made))
        if REPORT_PAGE not in files:
            client.log_artifacts(run, made)
        with destination.replaced() as scratch:
            if page == place:
                shutil.copy(Path(made, REPORT_PAGE), scratch / page.name)
            else:
                shutil.copytree(made, scratch, dirs_exist_ok=True)
    return page
