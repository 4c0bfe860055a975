"""`importance`: compare the feature groups of runs, and log the comparison."""

from pathlib import Path

import pandas as pd

from gazeload.analysis.group_comparison import (
    FIGURE_NAMES,
    ExaminedRun,
    GroupComparison,
    group_table,
    share_differences,
    top_features,
)
from gazeload.io.cache import described, key_of, library_versions, own_code
from gazeload.io.destination import Destination
from gazeload.io.runners import open_runner
from gazeload.io.table_reading import PathArg
from gazeload.io.writing import write_table
from gazeload.reports.importance_page import (
    COMPARISON_PAGE,
    ComparedRun,
    comparison_answers,
    comparison_page,
    plot_groups,
)
from gazeload.tracking.journals import open_journal
from gazeload.tracking.run_files import Record, read_record
from gazeload.tracking.runs import StoredRun, located, publish
from gazeload.tracking.store import Store
from gazeload_base.errors import InputError
from gazeload_base.progress import Progress
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.validation.ablation import ablate
from gazeload_pipelines.validation.evaluation import bootstrap_of, group_draws

_FILES = (COMPARISON_PAGE, "groups.csv", "top_features.csv", "differences.csv", "groups.png", "groups.svg")


def importance(
    *runs: str | StoredRun,
    out: PathArg | None = None,
    store: PathArg | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    scheduler: str | None = None,
) -> GroupComparison:
    """Compare the feature groups of one or more tuning studies.

    On each study's own folds, its models are trained again without each group, and the baselines' learner
    with each group alone. The comparison is logged as a run of its own, in the first study's store. After an
    interruption, the same call carries on where it stopped.

    Args:
        runs: The results of `tune`, or the ids of their runs, of which the start is enough.
        out: A folder for the page, the tables and the plot.
        store: The MLflow store, as in `tune`. A result knows its own, so this is needed only with an id.
        jobs: The number of worker processes, which never changes a result. The default is one for each core.
        progress: A function that is called with the stage's name, its finished jobs and their total number.
        scheduler: The address of a Dask cluster to work on, in place of this machine's cores.

    Returns:
        A `GroupComparison`.

    Examples:
        >>> # `result` is from the example of `tune`.
        >>> groups = gazeload.importance(result, jobs=1).groups
        >>> groups["group"].iloc[0]
        'fixation'
    """
    if not runs:
        raise InputError("Name at least one run, by its id or by the result of `tune`.")
    destination = None if out is None else Destination(Path(out), _FILES)
    places = dict(located(run, store) for run in runs)
    records = [read_record(location, run_id) for run_id, location in places.items()]
    with open_runner(jobs, scheduler, progress) as runner:
        examined = [_examine(record, places[record.run_id], runner) for record in records]
    tables = {
        "groups": pd.concat([group_table(run, records) for run in examined], ignore_index=True),
        "top_features": pd.concat(map(top_features, examined), ignore_index=True),
        "differences": share_differences(examined),
    }
    figure = plot_groups(tables["groups"])
    compared = {one.run_id: ComparedRun(one.metrics, one.facts) for one in records}
    page = comparison_page(compared, **tables)
    answer = "\n".join(comparison_answers(compared, tables["groups"], tables["differences"]))

    def write(folder: Path) -> None:
        (folder / COMPARISON_PAGE).write_text(page, encoding="utf-8")
        for name, table in tables.items():
            write_table(table, folder / f"{name}.csv")
        for suffix in ("png", "svg"):
            figure.savefig(folder / f"groups.{suffix}", dpi=150)

    figures = {
        run[:8]: rows.set_index("group")[list(FIGURE_NAMES)].to_dict()
        for run, rows in tables["groups"].groupby("run")
    }
    params = {"runs": " ".join(record.run_id for record in records)}
    run_id = publish(places[records[0].run_id], "feature groups", answer, params, figures, write, destination)
    return GroupComparison(run_id=run_id, answer=answer, figure=figure, **tables)


def _examine(record: Record, store: Store, runner: Runner) -> ExaminedRun:
    bootstrap = bootstrap_of(record.plan)
    families = {
        configuration.family.name: configuration.family
        for fold in record.recipes
        for chosen in fold.values()
        for configuration, _ in chosen
    }
    code = key_of(
        [described(family.estimator) for family in families.values()],
        own_code(),
        library_versions(name for family in families.values() for name in family.libraries),
    )
    with open_journal(store, key_of(record.run_id), code) as journal:
        stage = f"Retraining {record.run_id[:8]}"
        retrained = ablate(
            record.plan, record.recipes, record.fold_features, bootstrap, runner, stage, journal
        )
    draws = group_draws(record.plan, bootstrap, record.shapley, record.gains) | retrained
    return ExaminedRun(record, bootstrap, draws)
