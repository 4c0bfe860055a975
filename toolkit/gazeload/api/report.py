"""`report`: write the report of a stored run."""

import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from gazeload.io.destination import Destination
from gazeload.io.table_reading import PathArg
from gazeload.reports.report_data import REPORT_FILES, REPORT_PAGE, read_report_data
from gazeload.reports.run_report import write_report
from gazeload.tracking.names import MODEL_FOLDER
from gazeload.tracking.runs import StoredRun, get_finished_run, locate_run

if TYPE_CHECKING:
    from mlflow import MlflowClient


def report(run: str | StoredRun, out: PathArg | None = None, *, store: PathArg | None = None) -> Path:
    """Write the report of a tuning study, from its run alone.

    A run that has no report yet also gets this one.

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
    run_id, location = locate_run(run, store)
    path = Path(out or f"report-{run_id[:8]}")
    is_page_alone = path.suffix.lower() == ".html"
    if is_page_alone:
        page = path
        destination = Destination(path.parent, [path.name])
    else:
        page = path / REPORT_PAGE
        destination = Destination(path, REPORT_FILES)

    with location.client() as client, tempfile.TemporaryDirectory() as report_folder:
        get_finished_run(location, client, run_id)
        artifacts = {artifact.path for artifact in client.list_artifacts(run_id)}
        _write_from_artifacts(client, run_id, artifacts, Path(report_folder))
        if REPORT_PAGE not in artifacts:
            client.log_artifacts(run_id, report_folder)

        with destination.replaced() as scratch:
            if is_page_alone:
                shutil.copy(Path(report_folder, REPORT_PAGE), scratch / page.name)
            else:
                shutil.copytree(report_folder, scratch, dirs_exist_ok=True)
    return page


def _write_from_artifacts(client: "MlflowClient", run_id: str, artifacts: set[str], folder: Path) -> None:
    """Download the run's files, apart from its model and any earlier report, and write the report of them."""
    earlier_report = {name.partition("/")[0] for name in REPORT_FILES}
    with tempfile.TemporaryDirectory() as downloads:
        for name in artifacts - earlier_report - {MODEL_FOLDER}:
            client.download_artifacts(run_id, name, downloads)
        write_report(read_report_data(Path(downloads)), folder)
