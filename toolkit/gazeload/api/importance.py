"""`importance`: compare the feature groups of runs, and log the comparison."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from gazeload.analysis.group_comparison import (
    FIGURE_NAMES,
    ExaminedRun,
    GroupComparison,
    group_table,
    share_differences,
    top_features,
)
from gazeload.analysis.run_names import distinct_run_names
from gazeload.io.cache import describe_code, key_of, library_versions, own_code_digest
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
from gazeload.tracking.runs import StoredRun, locate_run, publish
from gazeload.tracking.store import Store
from gazeload_base.errors import InputError
from gazeload_base.progress import Progress
from gazeload_base.wording import counted, listed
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
    stores = dict(locate_run(run, store) for run in runs)
    records = [read_record(location, run_id) for run_id, location in stores.items()]
    names = distinct_run_names([record.metrics["study"] for record in records])
    records = [replace(record, name=name) for record, name in zip(records, names, strict=True)]

    with open_runner(jobs, scheduler, progress) as runner:
        examined = [_examine(record, stores[record.run_id], runner) for record in records]
    groups = pd.concat([group_table(run, records) for run in examined], ignore_index=True)
    features = pd.concat([top_features(run) for run in examined], ignore_index=True)
    differences = share_differences(examined)
    tables = {"groups": groups, "top_features": features, "differences": differences}

    figure = plot_groups(groups)
    compared = {record.run_id: ComparedRun(record.name, record.metrics, record.facts) for record in records}
    page = comparison_page(compared, **tables)
    answer = "\n".join(comparison_answers(compared, groups, differences))

    first_store = stores[records[0].run_id]
    parameters = {"runs": " ".join(record.run_id for record in records)}
    metrics = _run_metrics(groups)
    write_files = partial(_write_files, page, tables, figure)
    targets = listed(dict.fromkeys(record.metrics["study"]["target"] for record in records))
    name = f"feature groups of {targets}, {counted(len(records), 'run')}"
    run_id = publish(first_store, name, answer, parameters, metrics, write_files, destination)
    return GroupComparison(run_id=run_id, answer=answer, figure=figure, **tables)


def _examine(record: Record, store: Store, runner: Runner) -> ExaminedRun:
    """Train a run's models again without each group and with each alone, and resample all its figures."""
    bootstrap = bootstrap_of(record.plan)
    stage = f"Retraining {record.name}"
    with open_journal(store, key_of(record.run_id), _code_digest(record)) as journal:
        ablation_draws = ablate(
            record.plan, record.recipes, record.fold_features, bootstrap, runner, stage, journal
        )
    shapley_draws = group_draws(record.plan, bootstrap, record.shapley, record.gains)
    return ExaminedRun(record, bootstrap, shapley_draws | ablation_draws)


def _code_digest(record: Record) -> str:
    """Digest all code behind a run's models, so that no fold is taken up after that has changed."""
    model_families = {}
    for fold in record.recipes:
        for chosen in fold.values():
            for configuration, _ in chosen:
                model_families[configuration.family.name] = configuration.family
    estimators = [describe_code(family.estimator) for family in model_families.values()]
    libraries = [name for family in model_families.values() for name in family.libraries]
    return key_of(estimators, own_code_digest(), library_versions(libraries))


def _run_metrics(groups: pd.DataFrame) -> dict[str, Any]:
    """Nest the numbers for MLflow by figure, by run and by group. It keeps the first, so the gains lead."""
    metrics: dict[str, Any] = {}
    for figure in FIGURE_NAMES:
        by_run = groups.set_index("group").groupby("run", sort=False)[figure]
        metrics[figure] = {run_id[:8]: values.to_dict() for run_id, values in by_run}
    return metrics


def _write_files(page: str, tables: dict[str, pd.DataFrame], figure: Figure, folder: Path) -> None:
    (folder / COMPARISON_PAGE).write_text(page, encoding="utf-8")
    for name, table in tables.items():
        write_table(table, folder / f"{name}.csv")
    for suffix in ("png", "svg"):
        figure.savefig(folder / f"groups.{suffix}", dpi=150)
