"""The main job: tune under nested validation, track the study, and register the model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from gazeload.analysis.evidence import weigh_evidence
from gazeload.analysis.row_facts import row_facts
from gazeload.analysis.three_answers import with_answers
from gazeload.analysis.tune_result import TuneResult
from gazeload.io.destination import Destination
from gazeload.io.runners import open_runner
from gazeload.io.table_reading import PathArg
from gazeload.reports.report_data import REPORT_FILES
from gazeload.study.config import Settings
from gazeload.study.folder import DataArg, study_files
from gazeload.tables.given_tables import Columns
from gazeload.tables.labelled_rows import LabelledRows, load_rows
from gazeload.tables.target import Target
from gazeload.tables.training_table import fold_keys, training_table
from gazeload.tracking.journals import code_key, open_journal, reach_storage, study_key
from gazeload.tracking.names import ALL_TABLES, SHAP_FILE, check_model_name
from gazeload.tracking.store import Store
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import for_result, notice
from gazeload_base.progress import Progress
from gazeload_base.wording import some
from gazeload_features.core.levels import PARTICIPANT, ROW
from gazeload_pipelines.data.dataset import reads_code
from gazeload_pipelines.data.schemes import scheme_named
from gazeload_pipelines.families.family_registry import check_storable
from gazeload_pipelines.search.choice import check_search
from gazeload_pipelines.search.options import Search, Validation, families_for
from gazeload_pipelines.validation.baselines.baseline_registry import (
    READING_TIME,
    DerivedBaseline,
    registered_baselines,
)
from gazeload_pipelines.validation.evaluation import Evaluation, evaluate
from gazeload_pipelines.validation.plan import (
    Plan,
    check_label_is_held_out,
    make_plan,
    planned_folds,
    with_settled_folds,
)

_FILES = (
    *(f"{name}.csv" for name in ALL_TABLES),
    SHAP_FILE,
    "metrics.json",
    *REPORT_FILES,
)
# A fold holds its table in several encodings, for each inner fold.
_BYTES_PER_CELL = 100
_PLAIN_FOLDS = 5
_NEW = {"participant": "participants", "task": "tasks", "participant-task": "participants on new tasks"}


def tune(
    data: DataArg,
    target: str | Target,
    *,
    level: str | None = None,
    covariates: Sequence[str] = (),
    validation: Validation | None = None,
    search: Search | None = None,
    columns: Columns | None = None,
    settings: Settings | None = None,
    register: str | None = None,
    out: PathArg | None = None,
    store: PathArg | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
    scheduler: str | None = None,
    storage: str | None = None,
    despite_errors: bool = False,
    report: bool = True,
) -> TuneResult:
    """Tune a model under nested validation, score it on held-out rows, and log it all to a store.

    Each outer fold runs the whole search on its own training rows, and its held-out rows are scored once. The
    same search then runs on all rows, to make the model that is returned. Nothing is written until all input
    is checked. After an interruption, the same call carries on where it stopped.

    Args:
        data: A study (its folder, a `Study`, or a dict of its tables), or a feature table (a CSV or Parquet
            file, or a DataFrame). A table without tasks or gaze is tuned by its rows.
        target: The name of the label to predict, or a `Target` that also says how to read it.
        level: "line", "fragment", "trial" or "participant". By default, it is the level at which the study
            has the target.
        covariates: Columns that the gaze has to go beyond, as in `evidence`. The model never reads them.
        validation: What is held out, and in which folds. By default, each participant is left out in turn,
            and a large study is dealt into 10 folds.
        search: Which models are tried in each fold, and for how long.
        columns: How to read a feature table that gazeload did not make.
        settings: Feature settings that replace the study's own, such as `{"fixation": {"long_ms": 300}}`.
        register: A name under which to register the model, for `predict` and `serve`.
        out: A folder for the result files and the report. An earlier result in it is replaced.
        store: The MLflow store, as a folder or a URI. The default is `$MLFLOW_TRACKING_URI`, or else
            `mlruns`.
        jobs: The number of worker processes, which never changes a result. The default is one for each core,
            as far as the free memory allows.
        progress: A function that is called with the stage's name, its finished jobs and their total number.
        scheduler: The address of a Dask cluster to work on, in place of this machine's cores.
        storage: The URL of a database that keeps the search's trials, in place of files in the store.
        despite_errors: Whether to keep the trials in which `check` finds an error.
        report: Whether to write the report, which takes a few seconds. `gazeload.report` can do that later.

    Returns:
        A `TuneResult`, with the three answers, the held-out scores and the model.

    Examples:
        >>> study = gazeload.simulate("study", participants=6, tasks=3)
        >>> result = gazeload.tune(
        ...     study,
        ...     "demanding",
        ...     validation=gazeload.Validation(folds=2),
        ...     search=gazeload.Search(models=["logistic"], trials=1),
        ...     register="demand",
        ...     jobs=1,
        ... )
        >>> list(result.predictions)
        ['participant', 'task', 'fragment', 'fold', 'label', 'score', 'predicted']
        >>> result.metrics["auc"] > 0.7
        True
        >>> len(result.shap) == len(result.predictions)
        True
    """
    target = Target(target) if isinstance(target, str) else target
    validation, search = validation or Validation(), search or Search()
    if register is not None:
        check_model_name(register)
    destination = None if out is None else Destination(Path(out), _FILES, study_files(data))
    with open_runner(jobs, scheduler, progress) as runner:
        rows = load_rows(
            data,
            target,
            level,
            columns or Columns(),
            search,
            settings,
            runner.spread,
            validation.scheme,
            covariates,
            despite_errors,
        )
        # The folds are checked first, as the series may take minutes to encode.
        validation = _checked(validation, rows)
        training = training_table(rows, search, validation.scheme, progress)
        plan = make_plan(training.dataset(), validation)
        _check_search(plan, search)
        runner.fit_memory(_BYTES_PER_CELL * plan.data.features.size)
        evidence = None if plan.data.is_plain else weigh_evidence(rows, target)
        location, keys = Store.at(store), (study_key(target, training, plan, search), code_key(plan, search))
        with open_journal(location, *keys, storage and reach_storage(storage)) as journal:
            # A store that can't be used fails now, and not after the work.
            location.ensure()
            evaluation = evaluate(plan, search, runner, journal)
            metrics = with_answers(evaluation.metrics, target.name, evidence, _new_units(plan))
            evaluation = replace(evaluation, metrics=metrics | for_result(rows.findings))
            _tell_of_one_class_folds(evaluation)
            _tell_of_failed_trials(evaluation.trials)
            # This loads MLflow and matplotlib, for which the folds need not wait.
            from gazeload.api.tune_storing import store_study

            about = row_facts(rows, target, columns or Columns())
            return store_study(
                location, journal, target, training, evaluation, about, register, destination, report
            )


def _checked(validation: Validation, rows: LabelledRows) -> Validation:
    """The validation with its number of folds settled, if these rows allow it."""
    labelled, is_pooled = rows.labels.notna().to_numpy(), rows.inputs.level == PARTICIPANT
    keys = rows.table.loc[labelled, fold_keys(rows.table, rows.inputs)]
    if rows.inputs.level == ROW:
        return _for_plain_table(validation, keys)
    validation = with_settled_folds(validation, keys, is_pooled)
    if not is_pooled:
        planned_folds(keys, validation)
        check_label_is_held_out(keys, rows.labels[labelled].to_numpy(), validation)
    return validation


def _for_plain_table(validation: Validation, keys: pd.DataFrame) -> Validation:
    if scheme_named(validation.scheme).held_out != (PARTICIPANT,):
        raise InputError(
            f"The table has no column 'task' to hold out. Name it with {argument('Columns.task')}, or leave "
            f"out {argument('Validation.scheme')}."
        )
    groups = keys[PARTICIPANT].nunique()
    if groups < _PLAIN_FOLDS - 1:
        raise InputError(f"Too few rows or groups of rows to hold some out: {groups}. Give at least 4.")
    if validation.folds is None:
        return replace(validation, folds=min(_PLAIN_FOLDS, groups))
    return replace(validation, folds=validation.groups)


def _new_units(plan: Plan) -> str:
    """Name what the held-out scores are for."""
    scheme, keys = plan.validation.scheme, plan.data.keys
    if plan.data.is_plain:
        return "new rows" if keys[PARTICIPANT].is_unique else "new groups of rows"
    return f"new {_NEW[scheme]}" if scheme in _NEW else f"the rows that '{scheme}' holds out"


def _check_search(plan: Plan, search: Search) -> None:
    families = families_for(search, plan.data)
    check_search(plan.data, families, search)
    check_storable(families)
    if search.encoders != Search().encoders and not any(reads_code(family.reads) for family in families):
        notice(
            f"No model here reads the code, so no encoder is used. {argument('Search.models', 'sequence')} "
            "does."
        )
    for one in registered_baselines():
        is_expected = isinstance(one, DerivedBaseline) or not (one.name == READING_TIME or plan.data.is_plain)
        if is_expected and one.inputs(plan.data) is None:
            notice(f"The baseline '{one.name}' is left out, as the data lack what it reads.")
    if search.history and {"participant", "family"} <= set(plan.scheme.held_out):
        notice(f"Both the reader and the task are new, so {argument('Search.history')} has little to add.")
    if clashing := {"fold", "repeat", "label", "score", "predicted", "baseline"} & set(plan.data.keys):
        raise InputError(f"The key '{min(clashing)}' is also a column of the results. Rename it.")


def _tell_of_one_class_folds(evaluation: Evaluation) -> None:
    one_class = evaluation.metrics["one_class_folds"]
    if one_class["train"]:
        notice(f"Without {some(one_class['train'])}, all training rows have one label, and it is predicted.")
    if one_class["test"]:
        notice(
            f"In {len(one_class['test'])} of {len(evaluation.folds)} folds the held-out labels are all "
            "alike. They count in the pooled scores, but have no ranking score of their own."
        )


def _tell_of_failed_trials(trials: pd.DataFrame) -> None:
    if len(failed := trials[trials["state"] == "fail"]):
        notice(
            f"{len(failed):,} of {len(trials):,} trials failed and were skipped, the first "
            f"({failed['model'].iloc[0]}) with {failed['error'].iloc[0]}. trials.csv lists them."
        )
