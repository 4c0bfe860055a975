"""The last step of `tune`: log the evaluated study as a run, write its files, and register its model."""

import hashlib
import shutil
import tempfile
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from gazeload.analysis.feature_importance import importance_tables
from gazeload.analysis.row_facts import row_facts
from gazeload.analysis.run_names import run_name
from gazeload.analysis.tune_result import TuneResult
from gazeload.api.tune_logging import by_rank, log_study, version_tags
from gazeload.api.tune_preparing import PreparedStudy
from gazeload.api.tune_request import data_name
from gazeload.io.cache import key_of
from gazeload.io.destination import Destination
from gazeload.io.writing import write_json, write_table
from gazeload.model.building import build_model
from gazeload.model.model import Model
from gazeload.model.trained import needed_inputs
from gazeload.reports.report_data import read_report_data, write_explanations, write_study_facts
from gazeload.reports.run_report import write_report
from gazeload.study.code import unseen_lines
from gazeload.tables.inputs import Inputs
from gazeload.tables.plain_tables import with_row_numbers
from gazeload.tables.target import Target
from gazeload.tables.training_table import TrainingTable
from gazeload.tables.tunable_features import apply_choice
from gazeload.tracking.journals import OpenJournal
from gazeload.tracking.mlflow_models import write_mlflow_model
from gazeload.tracking.names import ALL_TABLES, FORMAT, FORMAT_TAG, MODEL_FOLDER, RECORD_FOLDER
from gazeload.tracking.registry import register_version
from gazeload.tracking.run_files import read_facts, write_record, write_source
from gazeload.tracking.runs import OPEN_STUDY_TAG, description_tag, open_run, recover_interrupted_run
from gazeload.tracking.store import Store
from gazeload_features.core.levels import PARTICIPANT, ROW, measured_level
from gazeload_pipelines.data.identities import TASK_SEPARATOR
from gazeload_pipelines.search.options import ALL_FEATURES
from gazeload_pipelines.validation.evaluation import SHAPLEY_PREFIX, Evaluation


def store_study(
    store: Store,
    journal: OpenJournal,
    study: PreparedStudy,
    evaluation: Evaluation,
    *,
    with_report: bool,
    register: str | None = None,
    destination: Destination | None = None,
    further_tags: Mapping[str, str] | None = None,
) -> TuneResult:
    """Log the study as a run, copy its files to the `destination`, and register its model.

    The run keeps the tag `OPEN_STUDY_TAG` until the last step is done. After an interruption, the same call
    finds it by that tag and completes it, so no study is logged twice.
    """
    # 1. Assemble the model and the result.
    model = build_model(
        study.training, study.request.target, evaluation.plan, evaluation.search, evaluation.final
    )
    unseen = unseen_lines(study.scored.study)
    evaluation = _drop_inner_keys(evaluation, model.level)
    facts = _study_facts(journal.key, model.target, study, evaluation, len(unseen))
    result = _assemble_result(store, journal, study.scored, evaluation, model, unseen)

    # Runs of another budget share the journal, and must not be taken for this one.
    run_key = key_of(journal.key, evaluation.search.trials, evaluation.search.seconds)
    tags = {FORMAT_TAG: str(FORMAT), OPEN_STUDY_TAG: run_key}
    tags |= description_tag(evaluation.metrics["verdict"])
    tags |= further_tags or {}

    experiment = store.ensure()
    with store.client() as client, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)

        # 2. Write the files, and log them in a new run unless an interrupted call has done that.
        run_id = recover_interrupted_run(client, experiment, run_key)
        if run_id:
            result = _assign_run(result, run_id, facts)
            _write_files(folder, result, study, evaluation, with_report)
        else:
            with open_run(client, experiment, run_name(facts), tags) as run_id:
                result = _assign_run(result, run_id, facts)
                _write_files(folder, result, study, evaluation, with_report)
                write_mlflow_model(model, folder / MODEL_FOLDER)
                log_study(client, experiment, result, evaluation, folder)

        # 3. Hand the files and the model to the user.
        if destination is not None:
            _copy_files(folder, destination)
        if register is not None:
            with store.lock("registry"):
                reference = register_version(client, register, run_id, version_tags(result))
            result = replace(result, reference=reference)

        client.delete_tag(run_id, OPEN_STUDY_TAG)
    return result


def _drop_inner_keys(evaluation: Evaluation, level: str) -> Evaluation:
    """Take out the keys that only the folds and the baselines needed."""
    tables = {}
    for name in ("predictions", "baseline_predictions", "contributions"):
        table = getattr(evaluation, name)
        if level == PARTICIPANT:
            table = table.drop(columns="task")
        elif level == ROW:
            table = with_row_numbers(table)
        tables[name] = table
    return replace(evaluation, **tables)


def _study_facts(
    journal_key: str, target: Target, prepared: PreparedStudy, evaluation: Evaluation, unseen_count: int
) -> dict[str, Any]:
    """Describe what was run, for the run's parameters and for `study` in metrics.json."""
    plan = evaluation.plan
    request = prepared.request
    training = prepared.training
    study = training.study
    studies = [table.study for table in (training, prepared.scored) if table.study]
    inputs = training.inputs
    is_ready_made = study is None or measured_level(inputs.level) in study.ready_made
    covariates = [] if training.covariates is None else [name.strip() for name in training.covariates]
    return {
        "data": data_name(request.data),
        **_test_facts(prepared),
        "group_choice": "" if request.search.features == ALL_FEATURES else request.search.features,
        "target": target.name,
        "description": target.description,
        "kind": target.kind,
        "level": inputs.level,
        **asdict(plan.validation),
        "rows": len(plan.data),
        **_unit_counts(plan.data.keys, inputs, unseen_count),
        "encoders": list(inputs.encoders),
        "simulated": any(used.config.simulated for used in studies),
        "data_fingerprint": training.fingerprint(),
        "folds_fingerprint": plan.fingerprint(),
        "labels_fingerprint": hashlib.sha256(plan.data.labels.tobytes()).hexdigest()[:16],
        "inputs": needed_inputs(inputs, is_ready_made),
        "covariates": covariates,
        "journal": journal_key,
        "cut": target.cut,
        "positive": target.positive,
        "classes": list(target.order),
        "search": asdict(evaluation.search) | {"encoders": list(inputs.encoders)},
        **_feature_settings(training, evaluation),
        "final": by_rank(evaluation.final.recipes),
    }


def _test_facts(study: PreparedStudy) -> dict[str, Any]:
    """Name any test data, and describe the training rows, since all other counts are then the test's."""
    source = study.plan.source
    if source is None or study.rows.test_facts is None:
        return {}
    trained_on = {"rows": len(source), **_unit_counts(source.keys, study.training.inputs, 0)}
    trained_on.pop("unseen_lines", None)
    return {
        "test_data": data_name(study.request.test) or "other data",
        "test": {
            **study.rows.test_facts,
            "trained_on": trained_on,
            "fingerprint": study.scored.fingerprint(),
        },
    }


def _unit_counts(keys: pd.DataFrame, inputs: Inputs, unseen_count: int) -> dict[str, Any]:
    """Count the participants and the tasks, or the groups of a plain table's rows."""
    units = keys[PARTICIPANT].nunique()
    if inputs.level == ROW:
        is_grouped = units < len(keys)
        return {"groups": units, "grouped_by": inputs.aliases[PARTICIPANT] if is_grouped else None}
    tasks = keys["task"].str.split(TASK_SEPARATOR).explode().nunique()
    return {"participants": units, "tasks": tasks, "unseen_lines": unseen_count}


def _feature_settings(training: TrainingTable, evaluation: Evaluation) -> dict[str, Any]:
    """Give the final model's feature settings and, if those were tuned, the ones that the user gave."""
    if training.settings is None:
        return {"features": None}
    settings = {"features": apply_choice(training.settings, evaluation.final.feature_choice).model_dump()}
    if training.remeasuring:
        settings["given_features"] = training.settings.model_dump()
    return settings


def _assemble_result(
    store: Store,
    journal: OpenJournal,
    training: TrainingTable,
    evaluation: Evaluation,
    model: Model,
    unseen: pd.DataFrame,
) -> TuneResult:
    """Make the result, which belongs to no run until `_assign_run` gives it one."""
    predictions = evaluation.predictions
    optuna_studies = evaluation.studies
    storages = optuna_studies["study_name"].map(journal.storage_of)

    shap_tables = {}
    if evaluation.shap is not None:
        fold_columns = [name for name in ("repeat", "fold") if name in predictions]
        fold_numbers = predictions.groupby(fold_columns).ngroup()
        shap_tables = importance_tables(evaluation.shap, training.inputs, fold_numbers)

    return TuneResult(
        run_id="",
        metrics=evaluation.metrics,
        predictions=predictions,
        importance=evaluation.importance,
        feature_importance=shap_tables.get("feature_importance"),
        measure_importance=shap_tables.get("measure_importance"),
        families=evaluation.families,
        folds=evaluation.folds,
        trials=evaluation.trials,
        studies=optuna_studies.assign(storage=storages),
        feature_trials=evaluation.feature_trials,
        setting_importance=evaluation.setting_importance,
        model=model,
        reference=None,
        unseen=unseen,
        store=str(store.folder or store.uri),
        _shap=evaluation.shap,
    )


def _assign_run(result: TuneResult, run_id: str, facts: dict[str, Any]) -> TuneResult:
    study = {"run_id": run_id, **facts}
    return replace(result, run_id=run_id, metrics=result.metrics | {"study": study})


def _write_files(
    folder: Path,
    result: TuneResult,
    study: PreparedStudy,
    evaluation: Evaluation,
    with_report: bool,
) -> None:
    """Write the result's tables and metrics, the record that later commands read, and the report."""
    for name in ALL_TABLES:
        table = getattr(result, name)
        if table is not None:
            write_table(table, folder / f"{name}.csv")
    write_json(result.metrics, folder / "metrics.json")

    write_record(study.scored, evaluation, folder)
    if study.plan.source is not None:
        write_source(study.training.remeasured(evaluation.final.feature_choice), folder)
    _write_methods_facts(folder, result.model, study, evaluation)
    write_explanations(result.predictions, evaluation.shap, evaluation.final.ensemble, folder)

    if with_report:
        write_report(read_report_data(folder), folder)


def _write_methods_facts(folder: Path, model: Model, study: PreparedStudy, evaluation: Evaluation) -> None:
    """Write about.json, which has what the methods text says of the study and of its rows."""
    level = measured_level(model.level)
    request = study.request
    target = replace(request.target, name=request.test_target or request.target.name)
    write_study_facts(study.scored.study, target.name, level, model.trained.libraries, folder)

    record = folder / RECORD_FOLDER
    is_explained = evaluation.contributions.filter(like=SHAPLEY_PREFIX).notna().any(axis=1)
    facts = read_facts(record) | row_facts(study.rows.scored, target, request.columns)
    facts["explained_rows"] = int(is_explained.sum())
    write_json(facts, record / "about.json")


def _copy_files(folder: Path, destination: Destination) -> None:
    only_for_the_store = shutil.ignore_patterns(RECORD_FOLDER, MODEL_FOLDER)
    with destination.replaced() as scratch:
        shutil.copytree(folder, scratch, dirs_exist_ok=True, ignore=only_for_the_store)
