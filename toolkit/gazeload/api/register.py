"""`register_run`: register the model of a stored run."""

import tempfile
from pathlib import Path

from mlflow import MlflowClient

from gazeload.api.tune_logging import version_tags
from gazeload.io.table_reading import PathArg
from gazeload.tracking.names import RECORD_FOLDER, check_model_name
from gazeload.tracking.old_runs import RunFiles, upgrade_run
from gazeload.tracking.parent_runs import BEST_CELL_TAG
from gazeload.tracking.registry import register_version
from gazeload.tracking.run_files import read_json
from gazeload.tracking.runs import StoredRun, get_finished_run, get_run, locate_run
from gazeload.tracking.store import Store
from gazeload_base.errors import StoreError


def register_run(run: str | StoredRun, name: str, *, store: PathArg | None = None) -> str:
    """Register the model of a finished run, as `tune` does with `register`.

    The first version of a name is its champion, and no later one displaces it. A run that has a version of
    this name already gets no second one.

    Args:
        run: The result of `tune`, or the id of its run, of which the start is enough. An experiment stands
            for its best cell.
        name: The name under which to register the model, for `predict` and `serve`.
        store: The MLflow store, as in `tune`. A result knows its own, so this is needed only with an id.

    Returns:
        The name that loads the version: `NAME`, or `NAME@VERSION` where another version is the champion.

    Examples:
        >>> # `result` is from the example of `tune`.
        >>> gazeload.register_run(result, "demand")
        'demand'
    """
    check_model_name(name)
    run_id, location = locate_run(run, store)
    with location.client() as client:
        run_id = _study_behind(location, client, run_id)
        if get_finished_run(location, client, run_id).info.lifecycle_stage == "deleted":
            raise StoreError(f"The run {run_id} was deleted. Restore it in MLflow, or tune again.")
        tags = version_tags(_read_summary(client, run_id))
        with location.lock("registry"):
            return register_version(client, name, run_id, tags)


def _study_behind(store: Store, client: MlflowClient, run_id: str) -> str:
    """Give the id of a finished experiment's best cell. Any other run stands for itself."""
    run = get_run(store, client, run_id)
    if BEST_CELL_TAG not in run.data.tags or run.info.status != "FINISHED":
        return run_id
    best_cell = run.data.tags[BEST_CELL_TAG]
    if not best_cell:
        raise StoreError(
            f"No one cell of the experiment {run_id} is the best. Give a cell's run, from leaderboard.csv."
        )
    return best_cell


def _read_summary(client: MlflowClient, run_id: str) -> RunFiles:
    """Read a run's study.json and metrics.json, of this format or any earlier one."""
    with tempfile.TemporaryDirectory() as scratch:
        study_path = client.download_artifacts(run_id, f"{RECORD_FOLDER}/study.json", scratch)
        metrics_path = client.download_artifacts(run_id, "metrics.json", scratch)
        summary = RunFiles(read_json(Path(study_path)), read_json(Path(metrics_path)), tables={})
    upgrade_run(summary)
    return summary
