"""Build the `Model` that is stored, from the training table and the outcome of its search."""

from dataclasses import replace

from gazeload.model.model import Model
from gazeload.model.study_memory import Extraction, Measuring
from gazeload.model.trained import Background, Trained
from gazeload.model.training_ranges import TrainingRanges
from gazeload.model.whole_trials import whole_marks
from gazeload.tables.given_tables import differing
from gazeload.tables.pooling import TaskNorms
from gazeload.tables.target import Target
from gazeload.tables.training_table import TrainingTable
from gazeload_features.core.levels import measured_level
from gazeload_pipelines.search.choice import Tuned
from gazeload_pipelines.search.options import Search
from gazeload_pipelines.validation.plan import Plan


def build_model(training: TrainingTable, target: Target, plan: Plan, search: Search, tuned: Tuned) -> Model:
    """Join what a search found with all that the model has to remember of its training rows."""
    inputs, study, ensemble, choice = training.inputs, training.study, tuned.ensemble, tuned.feature_choice
    own = training.remeasured(choice)
    description = target.description or (study.config.values_of(target.name).description if study else "")
    trained = Trained(
        replace(target, kind=training.kind.name, order=training.kind.classes, description=description),
        inputs,
        ensemble,
        Extraction.of(study, own.settings) if study and own.settings else None,
        TrainingRanges.of(own.table, inputs, study),
        Background.of(ensemble, plan.data.remeasured(choice), plan.validation.seed),
        {
            "scheme": plan.validation.scheme,
            "models": list(search.models),
            "trials": search.trials,
            "seconds": search.seconds,
            **({"metric": search.metric} if search.metric else {}),
            **({"threshold": search.threshold} if training.kind.marks_rows else {}),
            **({"feature_settings": choice} if choice else {}),
        },
        None if own.trials is None else TaskNorms.of(own.trials, list(inputs.groups)),
        _measuring(own),
        whole_marks(own.table if own.trials is None else own.trials, inputs),
    )
    return Model(trained)


def _measuring(training: TrainingTable) -> Measuring:
    if (
        training.study is None
        or training.settings is None
        or measured_level(training.inputs.level) in training.study.ready_made
    ):
        return Measuring(training.made_with)
    return Measuring(
        training.settings, differing(training.settings, training.study.config.feature_settings())
    )
