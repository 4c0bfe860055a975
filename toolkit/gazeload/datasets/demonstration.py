"""The whole job on a simulated study."""

from pathlib import Path

from gazeload.analysis.tune_result import TuneResult
from gazeload.api.tune import tune
from gazeload.datasets.simulator import simulate
from gazeload.io.table_reading import PathArg
from gazeload.study.config import CONFIG_FILE, read_config
from gazeload_base.progress import Progress
from gazeload_pipelines.search.options import Search, Validation


def demo(
    folder: PathArg = "gazeload-demo",
    *,
    store: PathArg | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> TuneResult:
    """Run the whole job on a simulated study, and register the model as `demo`.

    Args:
        folder: Where the subfolders `study` and `results` go. A simulated study that is there already is used
            again.
        store: The MLflow store, as a folder or a URI. The default is `$MLFLOW_TRACKING_URI`, or else
            `mlruns`.
        jobs: The number of worker processes, which never changes a result. The default is one for each core.
        progress: A function that is called with the stage's name, its finished jobs and their total number.

    Returns:
        A `TuneResult`.
    """
    study = Path(folder, "study")
    if not read_config(study / CONFIG_FILE).simulated:
        simulate(study, signal="pupil")
    return tune(
        study,
        "demanding",
        validation=Validation(folds=4),
        search=Search(trials=8),
        register="demo",
        out=Path(folder, "results"),
        store=store,
        jobs=jobs,
        progress=progress,
    )
