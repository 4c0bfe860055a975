"""The steps of `tune` around the folds: all that is loaded, planned and checked before them, and told after.

The cells of an experiment go through one `Preparer`, which does once what several of them need.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from os import PathLike
from typing import Any, TypeVar

import pandas as pd

from gazeload.analysis.evidence import weigh_evidence
from gazeload.analysis.three_answers import with_answers
from gazeload.api.tune_request import TuneRequest, data_name
from gazeload.api.tune_testing import baseline_datasets, load_pair, table_to_test
from gazeload.io.cache import key_of
from gazeload.study.folder import DataArg, as_study, is_table
from gazeload.tables.group_choice import with_chosen_groups
from gazeload.tables.labelled_rows import LabelledRows, load_rows
from gazeload.tables.training_table import TrainingTable, fold_keys, training_table
from gazeload.tracking.journals import code_key, study_key
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import for_result, listening, notice, warn
from gazeload_base.wording import some
from gazeload_features.core.levels import PARTICIPANT, ROW
from gazeload_pipelines.data.dataset import reads_code
from gazeload_pipelines.data.schemes import scheme_named
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.families.family_registry import check_storable
from gazeload_pipelines.families.gaussian_processes import GAUSSIAN_PROCESS
from gazeload_pipelines.search.choice import check_search
from gazeload_pipelines.search.options import Search, Validation, families_for, searched_families
from gazeload_pipelines.validation.baselines.baseline_registry import (
    CHANCE,
    READING_TIME,
    DerivedBaseline,
    registered_baselines,
)
from gazeload_pipelines.validation.evaluation import Evaluation
from gazeload_pipelines.validation.plan import (
    Plan,
    check_enough_units,
    check_label_is_held_out,
    make_plan,
    make_test_plan,
    planned_folds,
    with_settled_folds,
)

Value = TypeVar("Value")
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


@dataclass(frozen=True, eq=False)
class LoadedRows:
    """A request's rows with all their features: those to train on, and those to score.

    Without test data, both are the same. With them, `test_facts` says how the two were matched.
    """

    training: LabelledRows
    scored: LabelledRows
    test_facts: dict[str, Any] | None = None


@dataclass(frozen=True, eq=False)
class PreparedStudy:
    """A study that is ready for its folds.

    Attributes:
        request: What was asked for.
        rows: The rows as they were loaded.
        training: The table that the model is trained on.
        scored: The table that it is scored on, which is the same unless there are test data.
        plan: The folds.
        baseline_digest: A digest of all that the baselines' predictions depend on.
    """

    request: TuneRequest
    rows: LoadedRows
    training: TrainingTable
    scored: TrainingTable
    plan: Plan
    baseline_digest: str

    @cached_property
    def work_digest(self) -> str:
        """A digest of the data and the settings, but for the budget."""
        own = study_key(self.request.target, self.training, self.plan, self.request.search)
        return key_of(own, self.scored.fingerprint(), self.baseline_digest)

    @cached_property
    def code_digest(self) -> str:
        return code_key(self.plan, self.request.search)

    @cached_property
    def baseline_code_digest(self) -> str:
        """A digest of the code behind the baselines, which all learn by the Gaussian process."""
        return code_key(self.plan, Search(models=[GAUSSIAN_PROCESS]))


class Preparer:
    """Takes requests as far as their folds. It keeps each step's result for the requests that follow."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._kept: dict[object, Any] = {}

    def rows(self, request: TuneRequest) -> LoadedRows:
        """Measure the features, and give each row its label."""
        search = request.search
        key = _rows_key(request), search.relative, search.history, search.threshold, request.validation.scheme
        return self._once(("rows", key), lambda: self._load(request))

    def prepare(self, request: TuneRequest) -> PreparedStudy:
        """Plan the folds, and refuse a study that could not succeed."""
        rows = self.rows(request)
        search = request.search
        # The folds are checked before the tables are built, whose series may take minutes.
        validation = _settle_validation(request, rows)
        chosen = _with_chosen_groups(rows, search)

        table_key = _tables_key(rows, search)
        full_tables = self._once(("tables", table_key), lambda: self._tables(rows, request))
        baseline_plan = self._once(
            ("plan", table_key, validation), lambda: _baseline_plan(*full_tables, validation)
        )

        training, scored = full_tables if chosen is rows else self._tables(chosen, request)
        plan = baseline_plan
        if request.test is not None:
            plan = make_test_plan(training.dataset(), scored.dataset(), validation)
            plan = replace(plan, baseline_plan=baseline_plan)
        elif chosen is not rows:
            plan = replace(plan, data=training.dataset(), baseline_plan=baseline_plan)

        _check_search(plan, search)
        _tell_of_missing_baselines(baseline_plan)
        _tell_of_useless_history(plan, search)
        _check_key_names(plan)
        self._runner.fit_memory(_BYTES_PER_CELL * (plan.source or plan.data).features.size)
        return PreparedStudy(
            request, rows, training, scored, plan, _baseline_digest(*full_tables, baseline_plan)
        )

    def evidence(self, study: PreparedStudy) -> dict[str, Any] | None:
        """Test whether the gaze tells anything about the label, on the scored rows with all features."""
        if study.plan.data.is_plain:
            return None
        request = study.request
        key = "evidence", _rows_key(request)
        return self._once(key, lambda: weigh_evidence(study.rows.scored, request.target))

    def _once(self, key: object, compute: Callable[[], Value]) -> Value:
        if key not in self._kept:
            self._kept[key] = compute()
        return self._kept[key]

    def _read(self, data: DataArg) -> DataArg:
        """Read a study's tables. A table is left for each target to type."""
        if is_table(data):
            return data
        return self._once(("study", _data_key(data)), lambda: as_study(data))

    def _load(self, request: TuneRequest) -> LoadedRows:
        """Load the training rows, and any test rows to match them."""
        rows = load_rows(
            self._read(request.data),
            request.target,
            request.level,
            request.columns,
            request.search,
            request.settings,
            spread=self._runner.spread,
            scheme=request.validation.scheme,
            covariates=request.covariates,
            despite_errors=request.despite_errors,
        )
        if request.test is None:
            return LoadedRows(rows, rows)
        pair = load_pair(request, self._read(request.test), rows, self._runner.spread)
        return LoadedRows(pair.training, pair.test, pair.facts)

    def _tables(self, rows: LoadedRows, request: TuneRequest) -> tuple[TrainingTable, TrainingTable]:
        """Build the table to train on, and the table to score."""
        options = request.search, request.validation.scheme, self._runner.progress
        training = training_table(rows.training, *options)
        if request.test is None:
            return training, training
        return training, table_to_test(rows.scored, training, *options)


def _data_key(data: DataArg | None) -> Hashable:
    """Tell data apart by their path, or those in memory by their identity."""
    return str(data) if isinstance(data, str | PathLike) else id(data)


def _rows_key(request: TuneRequest) -> Hashable:
    """Collect all that the rows' features and labels depend on."""
    reading = [
        request.target,
        request.level,
        request.covariates,
        request.columns,
        request.settings,
        request.despite_errors,
        request.test_target,
        request.test_map,
    ]
    return _data_key(request.data), _data_key(request.test), repr(reading)


def _tables_key(rows: LoadedRows, search: Search) -> tuple[object, ...]:
    """Collect all that the training tables depend on: the rows, and what the search's families read."""
    model_families = searched_families(search, rows.training.kind)
    reads = [(tuple(family.reads), tuple(family.series)) for family in model_families]
    distinct_reads = tuple(dict.fromkeys(reads))
    return rows, distinct_reads, search.tune_features, tuple(search.encoders)


def _with_chosen_groups(rows: LoadedRows, search: Search) -> LoadedRows:
    """Keep the feature groups that the model may read."""
    inputs = with_chosen_groups(rows.training, search)
    if inputs is rows.training.inputs:
        return rows
    return replace(
        rows, training=replace(rows.training, inputs=inputs), scored=replace(rows.scored, inputs=inputs)
    )


def _baseline_plan(training: TrainingTable, scored: TrainingTable, validation: Validation) -> Plan:
    """Plan the folds over all features, which the baselines read whatever the model may."""
    if scored is training:
        return make_plan(training.dataset(), validation)
    return make_test_plan(*baseline_datasets(training, scored), validation)


def _baseline_digest(training: TrainingTable, scored: TrainingTable, plan: Plan) -> str:
    settings = repr([training.inputs, training.kind, plan.validation])
    return key_of(training.fingerprint(), scored.fingerprint(), plan.fingerprint(), settings)


def _settle_validation(request: TuneRequest, rows: LoadedRows) -> Validation:
    """Settle the folds. Test data are one fold, and need only enough units to tune and to resample."""
    if request.test is None:
        return _settle_folds(request.validation, rows.training)
    validation = replace(request.validation, folds=None, repeats=1)
    for side in (rows.training, rows.scored):
        keys = _labelled_keys(side)
        if side.inputs.level == ROW:
            _settle_plain_folds(validation, keys)
            continue
        check_enough_units(keys, scheme_named(validation.scheme))
        if side.inputs.level != PARTICIPANT:
            check_label_is_held_out(keys, side.labels.dropna().to_numpy(), validation)
    return validation


def _labelled_keys(rows: LabelledRows) -> pd.DataFrame:
    return rows.table.loc[rows.labels.notna().to_numpy(), fold_keys(rows.table, rows.inputs)]


def _settle_folds(validation: Validation, rows: LabelledRows) -> Validation:
    """Fill in the number of folds, and check that the labelled rows can be held out in that way."""
    keys = _labelled_keys(rows)
    if rows.inputs.level == ROW:
        return _settle_plain_folds(validation, keys)

    is_pooled = rows.inputs.level == PARTICIPANT
    validation = with_settled_folds(validation, keys, is_pooled)
    if not is_pooled:
        # This raises if the rows can't be dealt into such folds.
        planned_folds(keys, validation)
        check_label_is_held_out(keys, rows.labels.dropna().to_numpy(), validation)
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


def with_conclusions(
    evaluation: Evaluation, study: PreparedStudy, evidence: dict[str, Any] | None
) -> Evaluation:
    """Add the three answers to the metrics, with the warnings and the trials that were left out."""
    request = study.request
    metrics = with_answers(evaluation.metrics, request.target.name, evidence, _held_out_phrase(study))
    with listening() as findings:
        if request.test is not None:
            _warn_of_reversed_label(metrics)
    metrics |= for_result([*study.rows.scored.findings, *findings])
    _tell_of_one_class_folds(evaluation)
    _tell_of_failed_trials(evaluation.trials)
    return replace(evaluation, metrics=metrics)


def _warn_of_reversed_label(metrics: dict[str, Any]) -> None:
    """Warn where the test rows are ranked clearly worse than by chance, as on a reversed scale."""
    ranking = "auc" if "auc" in metrics else "spearman"
    _, high = metrics["intervals"][ranking]
    if high < metrics["baselines"][CHANCE][ranking]:
        warn(
            "reversed_label",
            "The model ranks the test rows the wrong way round, so their label may run the other way.",
            f"If it does, give {argument('test_map')}.",
        )


def _held_out_phrase(study: PreparedStudy) -> str:
    """Name what the held-out scores are for, such as "new participants"."""
    plan = study.plan
    if study.request.test is not None:
        name = data_name(study.request.test)
        return f"the test data '{name}'" if name else "the test data"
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
