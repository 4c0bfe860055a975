"""Building the `Model` that is stored, from the training table and the outcome of its search."""

from dataclasses import replace
from typing import Any

from gazeload.model.model import Model
from gazeload.model.study_memory import ExpectedSettings, StudyMemory
from gazeload.model.trained import Background, Trained
from gazeload.model.training_ranges import TrainingRanges
from gazeload.model.whole_trials import whole_marks
from gazeload.tables.given_tables import differing_settings
from gazeload.tables.pooling import TaskNorms
from gazeload.tables.target import Target
from gazeload.tables.training_table import TrainingTable
from gazeload_features.core.levels import measured_level
from gazeload_pipelines.search.choice import Tuned
from gazeload_pipelines.search.options import Search
from gazeload_pipelines.validation.plan import Plan


def build_model(training: TrainingTable, target: Target, plan: Plan, search: Search, tuned: Tuned) -> Model:
    """Join what a search found with all that the model has to remember of its training rows."""
    inputs = training.inputs
    study = training.study
    # The search may have chosen other feature settings than those that it began with.
    final = training.remeasured(tuned.feature_choice)
    final_data = (plan.source or plan.data).remeasured(tuned.feature_choice)

    study_memory = None
    if study and final.settings:
        study_memory = StudyMemory.of(study, final.settings)

    # A model of participants is trained on pooled rows, and is later given the trials behind them.
    unpooled_table = final.table
    task_norms = None
    if final.trials is not None:
        unpooled_table = final.trials
        task_norms = TaskNorms.of(final.trials, list(inputs.groups))

    trained = Trained(
        target=_completed_target(target, training),
        inputs=inputs,
        ensemble=tuned.ensemble,
        study_memory=study_memory,
        training_ranges=TrainingRanges.of(final.table, inputs, study),
        background=Background.of(tuned.ensemble, final_data, plan.validation.seed),
        search=_search_summary(training, plan, search, tuned),
        task_norms=task_norms,
        expected_settings=_expected_settings(final),
        whole_hashes=whole_marks(unpooled_table, inputs),
    )
    return Model(trained)


def _completed_target(target: Target, training: TrainingTable) -> Target:
    """Add the kind and the classes that the labels turned out to have, and the study's description."""
    description = target.description or ""
    if not description and training.study:
        description = training.study.config.values_of(target.name).description
    return replace(target, kind=training.kind.name, order=training.kind.classes, description=description)


def _search_summary(training: TrainingTable, plan: Plan, search: Search, tuned: Tuned) -> dict[str, Any]:
    """Collect the scheme, the model families and the budget with which the model was chosen."""
    summary: dict[str, Any] = {
        "scheme": plan.validation.scheme,
        "models": list(search.models),
        "trials": search.trials,
        "seconds": search.seconds,
    }
    if search.metric:
        summary["metric"] = search.metric
    if training.kind.marks_rows:
        summary["threshold"] = search.threshold
    if tuned.feature_choice:
        summary["feature_settings"] = tuned.feature_choice
    return summary


def _expected_settings(training: TrainingTable) -> ExpectedSettings:
    """Find the settings behind the training features, and those of them that were chosen for this model."""
    study = training.study
    level = measured_level(training.inputs.level)
    if study is None or training.settings is None or level in study.ready_made:
        return ExpectedSettings(training.made_with)
    chosen = differing_settings(training.settings, study.config.feature_settings())
    return ExpectedSettings(training.settings, chosen)
