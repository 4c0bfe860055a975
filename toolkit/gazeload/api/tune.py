"""`tune`: search for a model under nested validation, score it on held-out rows, and store it all."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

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

_RESULT_FILES = (*(f"{name}.csv" for name in ALL_TABLES), SHAP_FILE, "metrics.json", *REPORT_FILES)
_RESULT_COLUMNS = {"fold", "repeat", "label", "score", "predicted", "baseline"}
# A fold holds its table in several encodings, for each inner fold.
_BYTES_PER_CELL = 100
# These two are for a plain table, which has neither tasks nor gaze.
_DEFAULT_PLAIN_FOLDS = 5
_FEWEST_PLAIN_GROUPS = 4
_HELD_OUT_BY_SCHEME = {
    "participant": "new participants",
    "task": "new tasks",
    "participant-task": "new participants on new tasks",
}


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
    if isinstance(target, str):
        target = Target(target)
    validation = validation or Validation()
    search = search or Search()
    columns = columns or Columns()
    if register is not None:
        check_model_name(register)
    destination = None if out is None else Destination(Path(out), _RESULT_FILES, study_files(data))

    with open_runner(jobs, scheduler, progress) as runner:
        # 1. Measure the features, and give each row its label.
        rows = load_rows(
            data,
            target,
            level,
            columns,
            search,
            settings,
            spread=runner.spread,
            scheme=validation.scheme,
            covariates=covariates,
            despite_errors=despite_errors,
        )

        # 2. Plan the folds. They are checked before the table is built, whose series may take minutes.
        validation = _settle_folds(validation, rows)
        training = training_table(rows, search, validation.scheme, progress)
        plan = make_plan(training.dataset(), validation)
        _check_search(plan, search)
        _tell_of_missing_baselines(plan)
        _tell_of_useless_history(plan, search)
        _check_key_names(plan)
        runner.fit_memory(_BYTES_PER_CELL * plan.data.features.size)

        # 3. Test whether the gaze tells anything about the label. This needs no model.
        evidence = None if plan.data.is_plain else weigh_evidence(rows, target)

        # 4. Open the journal, from which an interrupted call carries on.
        location = Store.at(store)
        work_digest = study_key(target, training, plan, search)
        code_digest = code_key(plan, search)
        database_url = reach_storage(storage) if storage else None
        with open_journal(location, work_digest, code_digest, database_url) as journal:
            # A store that can't be used fails now, and not after the work.
            location.ensure()

            # 5. Search and score in each outer fold, and search once more on all rows.
            evaluation = evaluate(plan, search, runner, journal)
            evaluation = _add_answers(evaluation, target, evidence, rows)
            _tell_of_one_class_folds(evaluation)
            _tell_of_failed_trials(evaluation.trials)

            # 6. Store the run. The import loads MLflow and matplotlib, for which the folds need not wait.
            from gazeload.api.tune_storing import store_study

            return store_study(
                location,
                journal,
                target,
                training,
                evaluation,
                row_facts(rows, target, columns),
                register=register,
                destination=destination,
                with_report=report,
            )


def _settle_folds(validation: Validation, rows: LabelledRows) -> Validation:
    """Fill in the number of folds, and check that the labelled rows can be held out in that way."""
    is_labelled = rows.labels.notna().to_numpy()
    keys = rows.table.loc[is_labelled, fold_keys(rows.table, rows.inputs)]
    if rows.inputs.level == ROW:
        return _settle_plain_folds(validation, keys)

    is_pooled = rows.inputs.level == PARTICIPANT
    validation = with_settled_folds(validation, keys, is_pooled)
    if not is_pooled:
        # This raises if the rows can't be dealt into such folds.
        planned_folds(keys, validation)
        check_label_is_held_out(keys, rows.labels[is_labelled].to_numpy(), validation)
    return validation


def _settle_plain_folds(validation: Validation, keys: pd.DataFrame) -> Validation:
    """Settle the folds of a plain table, whose rows or groups of rows stand in for participants."""
    if scheme_named(validation.scheme).held_out != (PARTICIPANT,):
        raise InputError(
            f"The table has no column 'task' to hold out. Name it with {argument('Columns.task')}, or leave "
            f"out {argument('Validation.scheme')}."
        )
    groups = keys[PARTICIPANT].nunique()
    if groups < _FEWEST_PLAIN_GROUPS:
        raise InputError(
            f"Too few rows or groups of rows to hold some out: {groups}. "
            f"Give at least {_FEWEST_PLAIN_GROUPS}."
        )
    if validation.folds is None:
        return replace(validation, folds=min(_DEFAULT_PLAIN_FOLDS, groups))
    return replace(validation, folds=validation.groups)


def _check_search(plan: Plan, search: Search) -> None:
    """Refuse a search whose models can't be fitted to these data, or can't be stored afterwards."""
    model_families = families_for(search, plan.data)
    check_search(plan.data, model_families, search)
    check_storable(model_families)

    names_encoders = search.encoders != Search().encoders
    if names_encoders and not any(reads_code(family.reads) for family in model_families):
        notice(
            f"No model here reads the code, so no encoder is used. {argument('Search.models', 'sequence')} "
            "does."
        )


def _tell_of_missing_baselines(plan: Plan) -> None:
    for baseline in registered_baselines():
        # Reading time has an answer of its own, and a plain table is not meant to have the others.
        is_optional = baseline.name == READING_TIME or plan.data.is_plain
        is_expected = isinstance(baseline, DerivedBaseline) or not is_optional
        if is_expected and baseline.inputs(plan.data) is None:
            notice(f"The baseline '{baseline.name}' is left out, as the data lack what it reads.")


def _tell_of_useless_history(plan: Plan, search: Search) -> None:
    if search.history and {PARTICIPANT, "family"} <= set(plan.scheme.held_out):
        notice(f"Both the reader and the task are new, so {argument('Search.history')} has little to add.")


def _check_key_names(plan: Plan) -> None:
    clashing = _RESULT_COLUMNS & set(plan.data.keys)
    if clashing:
        raise InputError(f"The key '{min(clashing)}' is also a column of the results. Rename it.")


def _add_answers(
    evaluation: Evaluation, target: Target, evidence: dict[str, Any] | None, rows: LabelledRows
) -> Evaluation:
    """Add the three answers to the metrics, with the warnings and the trials that were left out."""
    metrics = with_answers(evaluation.metrics, target.name, evidence, _held_out_phrase(evaluation.plan))
    metrics |= for_result(rows.findings)
    return replace(evaluation, metrics=metrics)


def _held_out_phrase(plan: Plan) -> str:
    """Name what the held-out scores are for, such as "new participants"."""
    if plan.data.is_plain:
        return "new rows" if plan.data.keys[PARTICIPANT].is_unique else "new groups of rows"
    scheme = plan.validation.scheme
    return _HELD_OUT_BY_SCHEME.get(scheme, f"the rows that '{scheme}' holds out")


def _tell_of_one_class_folds(evaluation: Evaluation) -> None:
    """Tell of folds whose training rows, or whose held-out rows, all have the same label."""
    one_class = evaluation.metrics["one_class_folds"]
    if one_class["train"]:
        notice(f"Without {some(one_class['train'])}, all training rows have one label, and it is predicted.")
    if one_class["test"]:
        notice(
            f"In {len(one_class['test'])} of {len(evaluation.folds)} folds the held-out labels are all "
            "alike. They count in the pooled scores, but have no ranking score of their own."
        )


def _tell_of_failed_trials(search_trials: pd.DataFrame) -> None:
    failed = search_trials[search_trials["state"] == "fail"]
    if failed.empty:
        return
    first = failed.iloc[0]
    notice(
        f"{len(failed):,} of {len(search_trials):,} trials failed and were skipped, the first "
        f"({first['model']}) with {first['error']}. trials.csv lists them."
    )
