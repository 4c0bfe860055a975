"""The whole job on a simulated study."""

from pathlib import Path

from gazeload.datasets.simulation.simulator import simulate
from gazeload.files.table_reading import PathArg
from gazeload.study.config import read_config
from gazeload.study.folder import CONFIG_FILE
from gazeload.tuning.result import TuneResult
from gazeload.tuning.tuner import tune
from gazeload_base.notices import Progress
from gazeload_pipelines.search.options import Search, Validation

SIGNAL = "pupil"


def demo(
    folder: PathArg = "gazeload-demo",
    *,
    store: PathArg | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> TuneResult:
    """Simulate a study in `folder`/study, tune on it, write `folder`/results and register the model `demo`.

    A simulated study that is already there is used again.
    """
    study = Path(folder, "study")
    if not read_config(study / CONFIG_FILE).simulated:
        simulate(study, signal=SIGNAL)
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
