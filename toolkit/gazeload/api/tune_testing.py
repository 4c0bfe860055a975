"""`tune` with test data: the rows of another study, read as the training study's were."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

from gazeload.api.tune_request import TuneRequest
from gazeload.io.raw_table import normal_name
from gazeload.model.study_memory import ExpectedSettings, StudyMemory
from gazeload.model.training_ranges import TrainingRanges
from gazeload.study.folder import DataArg, as_study, is_table
from gazeload.study.sources import compare_with_remembered
from gazeload.tables.given_tables import Columns, differing_settings
from gazeload.tables.label_matching import in_training_coding
from gazeload.tables.labelled_rows import Counterpart, LabelledRows, load_rows
from gazeload.tables.pooling import TaskNorms
from gazeload.tables.target import Target
from gazeload.tables.training_table import TrainingTable, training_table
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Finding, Severity, handle_findings, in_words, listening, notice, warn
from gazeload_base.progress import Progress
from gazeload_base.wording import counted, some
from gazeload_features.core.extraction import Spread
from gazeload_features.core.levels import PARTICIPANT, ROW, measured_level
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.search.options import Search

_NAMED_FEATURES = 12


@dataclass(frozen=True)
class StudyPair:
    """The rows of the training and the test data, each with the features that both have.

    `facts` says what was left out and how the label was mapped, for `test` in a run's facts.
    """

    training: LabelledRows
    test: LabelledRows
    facts: dict[str, Any]


def load_pair(request: TuneRequest, data: DataArg, rows: LabelledRows, spread: Spread | None) -> StudyPair:
    """Load the request's test `data` beside the training `rows`, and tell how the two differ."""
    with listening() as findings:
        test = _load_test_rows(request, data, rows, spread)
        shared = list(test.inputs.groups)
        only_training = [name for name in rows.inputs.groups if name not in shared]
        only_test = [name for name in test.table if "__" in name and name not in rows.table]
        only_test = [name for name in only_test if name not in rows.inputs.derived]
        for names, lacking in ((only_training, "test"), (only_test, "training")):
            if names:
                notice(
                    f"Not used, as the {lacking} data lack them: {some(names, _NAMED_FEATURES)}. "
                    f"Both have {counted(len(shared), 'feature')}."
                )
        training = replace(rows, inputs=test.inputs)
        _tell_of_meanings(request, training, test)
        _screen(training, test, request.despite_errors)

    # The result's trials that were left out are the test's. Those of the training data stay as warnings.
    training_findings = [_about_training(finding) for finding in rows.findings]
    facts = {
        "target": request.test_target or request.target.name,
        "map": {str(old): new for old, new in (request.test_map or {}).items()},
        "only_in_training": only_training,
        "only_in_test": only_test,
    }
    return StudyPair(training, replace(test, findings=(*findings, *training_findings)), facts)


def _load_test_rows(
    request: TuneRequest, data: DataArg, rows: LabelledRows, spread: Spread | None
) -> LabelledRows:
    """Load the test data at the training rows' level, with their settings, features and coding."""
    columns = request.columns
    settings = None
    if not is_table(data):
        data = as_study(data)
        columns = Columns()
        if rows.made_with and measured_level(rows.inputs.level) not in data.ready_made:
            settings = rows.made_with.model_dump()
            # Whether the samples came cleaned is a fact of each recording.
            del settings["pupil"]["cleaned"]
            if differing_settings(rows.made_with, data.config.feature_settings()):
                notice("The test data's features are measured with the training data's settings.")

    label_column = next(name for name in rows.table if normal_name(name) == normal_name(request.target.name))
    recode = partial(
        in_training_coding,
        training_cells=rows.table[label_column],
        label_map=request.test_map,
        is_nominal=bool(rows.kind.outputs),
    )
    trained_target = replace(request.target, kind=rows.kind.name, order=rows.kind.classes)
    return load_rows(
        data,
        _target_as_written(request, trained_target),
        None if rows.inputs.level == ROW else rows.inputs.level,
        columns,
        request.search,
        settings,
        spread=spread,
        covariates=request.covariates,
        despite_errors=request.despite_errors,
        like=Counterpart(trained_target, recode, rows.inputs),
    )


def _target_as_written(request: TuneRequest, trained: Target) -> Target:
    """Say how the test data's label is read before it is recoded. A value that is named is no stray word."""
    target = replace(trained, name=request.test_target or trained.name)
    if not request.test_map:
        return target
    values = [str(value) for value in request.test_map]
    return Target(
        target.name, order=values if len(values) > 1 else (), missing=target.missing, valid=target.valid
    )


def _about_training(finding: Finding) -> Finding:
    severity: Severity = "note" if finding.severity == "note" else "warning"
    message = f"In the training data: {finding.message}"
    return replace(finding, severity=severity, code=f"training_{finding.code}", message=message)


def _tell_of_meanings(request: TuneRequest, training: LabelledRows, test: LabelledRows) -> None:
    """Show what each study says of its label, since values that match may still mean the opposite."""
    if request.test_map or training.study is None or test.study is None:
        return
    meaning = training.study.config.values_of(request.target.name).description
    test_meaning = test.study.config.values_of(request.test_target or request.target.name).description
    if request.test_target or (meaning and test_meaning and meaning != test_meaning):
        notice(
            f"The test data's label ({test_meaning or 'not described'}) is taken to be coded as the training "
            f"data's ({meaning or 'not described'}). If it is not, give {argument('test_map')}."
        )


def _screen(training: LabelledRows, test: LabelledRows, despite_errors: bool) -> None:
    """Refuse test rows that were trained on or measured otherwise, and warn of those that are unfamiliar."""
    inputs = training.inputs
    if inputs.level == PARTICIPANT:
        # The rows are still trials.
        inputs = replace(inputs, level=measured_level(inputs.level))
    ranges = TrainingRanges.of(training.table, inputs, training.study)

    was_trained_on = ranges.was_trained_on(test.table, inputs)
    if was_trained_on is not None and was_trained_on.any():
        message = (
            f"{was_trained_on.sum():,} of the {len(test.table):,} test rows are in the training data too."
        )
        # Rows of a plain table may be equal by chance.
        if inputs.level != ROW or was_trained_on.mean() > 0.5:
            raise InputError(f"{message} Their scores would not be held out. Take them out of either.")
        warn("overlap", f"{message} If they are the same cases, the scores flatter.")

    errors = ranges.errors(test.table, test.study)
    errors += ExpectedSettings(training.made_with).errors(
        test.table[[*inputs.keys(test.table), *inputs.groups]], test.made_with
    )
    if errors and not despite_errors:
        raise InputError(
            f"The test data were not measured as the training data were. {in_words(errors[:1])} Convert "
            f"them, leave those features out with {argument('Columns.exclude')}, or give "
            f"{argument('despite_errors')}."
        )
    handle_findings(errors, despite_errors)
    handle_findings(ranges.warnings(test.table, test.study))


def table_to_test(
    rows: LabelledRows, training: TrainingTable, search: Search, scheme: str, progress: Progress | None
) -> TrainingTable:
    """Prepare the test rows as the `training` table's model would, were it asked to predict them."""
    table = training_table(rows, search, scheme, progress)
    lacking = [name for name in training.inputs.series if name not in table.inputs.series]
    if lacking:
        raise InputError(
            f"The test data lack what the model reads: {some(lacking)}. Choose another "
            f"{argument('Search.models')}."
        )
    table = replace(table, inputs=training.inputs)
    if table.trials is None or training.trials is None:
        return table
    features = list(training.inputs.groups)
    pooled = TaskNorms.of(training.trials, features).pooled(table.trials, features)
    return replace(table, table=pooled, trials=None)


def baseline_datasets(training: TrainingTable, test: TrainingTable) -> tuple[Dataset, Dataset]:
    """Make the training and the test rows for the baselines, which also read the ids and the covariates.

    Another study's "P01" is somebody else, and so is a task with other code, so those get other names.
    """
    source, data = training.dataset(), test.dataset()
    keys = source.keys.copy()
    keys[PARTICIPANT] = _renamed(keys[PARTICIPANT], keys[PARTICIPANT].isin(data.keys[PARTICIPANT]))
    has_other_code = keys["task"].isin(_tasks_with_other_code(training, test))
    for column in keys.filter(["task", "family"]):
        keys[column] = _renamed(keys[column], has_other_code)
    source = replace(source, keys=keys)

    if source.covariates is None or data.covariates is None:
        return source, data
    shared = [name for name in source.covariates if name in data.covariates]
    source = replace(source, covariates=source.covariates[shared])
    data = replace(data, covariates=data.covariates[shared])
    return source, data


def _renamed(ids: pd.Series, is_renamed: pd.Series) -> pd.Series:
    return ids.mask(is_renamed, ids.astype(str) + " (training)")


def _tasks_with_other_code(training: TrainingTable, test: TrainingTable) -> set[str]:
    if training.study is None or training.settings is None:
        return set()
    if test.study is None or test.study.fixations is None:
        return set()
    with listening(quiet=True):
        sources = StudyMemory.of(training.study, training.settings).sources
        _, changed_tasks = compare_with_remembered(test.study, sources)
    return changed_tasks
