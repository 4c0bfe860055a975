"""The whole search inside one training set: any feature settings, the trials, and the ensemble."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd
from optuna.trial import FrozenTrial

from gazeload_base.errors import InputError
from gazeload_base.findings import notice
from gazeload_base.wording import some
from gazeload_pipelines.data.dataset import Dataset, FeatureChoice
from gazeload_pipelines.data.schemes import Scheme
from gazeload_pipelines.execution.checkpoint import Checkpoint
from gazeload_pipelines.families.family import Configuration, Family
from gazeload_pipelines.models.averaging import AveragingEnsemble
from gazeload_pipelines.search.feature_trials import search_features
from gazeload_pipelines.search.inner import CrossValidated, InnerValidation
from gazeload_pipelines.search.objective import Objective, check_metric
from gazeload_pipelines.search.options import Search
from gazeload_pipelines.search.setting_importance import suggestions_of
from gazeload_pipelines.search.stacking import ensemble_weights
from gazeload_pipelines.search.trials import CLASS, ModelSearch
from gazeload_pipelines.targets.target_kind import TargetKind


@dataclass(frozen=True)
class Tuned:
    """The outcome of a search.

    Attributes:
        ensemble: The chosen models, fitted on the whole training set.
        recipes: The configuration and the weight of each of them, the heaviest first.
        trials: A record of each trial of a model.
        feature_choice: The settings with which the ensemble's features have to be measured.
        feature_trials: A record of each trial of such settings.
        by_family: The ensemble that each family's trials give alone, if those were asked for.
    """

    ensemble: AveragingEnsemble
    recipes: list[dict[str, Any]]
    trials: list[dict[str, Any]]
    feature_choice: FeatureChoice = field(default_factory=dict)
    feature_trials: Sequence[dict[str, Any]] = ()
    by_family: dict[str, AveragingEnsemble] = field(default_factory=dict)


def search_models(
    data: Dataset,
    scheme: type[Scheme],
    families: Sequence[Family],
    search: Search,
    seed: int,
    checkpoint: Checkpoint | None = None,
    each_family: bool = False,
) -> Tuned:
    """Search for the best ensemble on inner folds of these rows, and fit it on all of them.

    A nominal target gets one search for each class. With `each_family`, every family is also fitted alone.
    """
    checkpoint = checkpoint or Checkpoint()
    feature_choice, feature_trials = search_features(data, scheme, search, seed, checkpoint)

    tuned_by_class = {}
    for class_name, part in data.remeasured(feature_choice).parts().items():
        inner = InnerValidation(part, scheme, seed)
        study_name = _study_name(checkpoint, class_name, feature_choice)
        tuned_by_class[class_name] = _search_part(
            inner, families, search, checkpoint, study_name, each_family
        )

    tuned = _join_classes(tuned_by_class, data.kind)
    return replace(tuned, feature_choice=feature_choice, feature_trials=feature_trials)


def _search_part(
    inner: InnerValidation,
    families: Sequence[Family],
    search: Search,
    checkpoint: Checkpoint,
    study_name: str,
    each_family: bool,
) -> Tuned:
    """Run the trials for one binary or numeric target, weigh the best of them, and refit those."""
    if len(families) == 1 and families[0].own_decision:
        configuration = Configuration(families[0])
        recipe = configuration.to_recipe() | {"weight": 1.0}
        ensemble = inner.fit(configuration)
        by_family = {families[0].name: ensemble} if each_family else {}
        return Tuned(ensemble, recipes=[recipe], trials=[], by_family=by_family)

    objective = Objective(inner.data.kind, inner.labels, search.metric)
    trials, results = ModelSearch(inner, families, objective, checkpoint, study_name).run(search)
    weights = ensemble_weights(results, objective, len(inner.data))
    family_weights = _weights_by_family(results, objective, len(inner.data)) if each_family else {}
    ensemble, *family_ensembles = _refit_averages(inner, results, [weights, *family_weights.values()])
    by_family = dict(zip(family_weights, family_ensembles, strict=True))

    recipes = [trials[number].user_attrs["recipe"] | {"weight": weight} for number, weight in weights.items()]
    records = [
        _trial_record(trial, results.get(trial.number), weights, objective, study_name) for trial in trials
    ]
    return Tuned(ensemble, recipes, records, by_family=by_family)


def _weights_by_family(
    results: dict[int, CrossValidated], objective: Objective, rows: int
) -> dict[str, dict[int, float]]:
    """Weigh each family's trials as if no other family had been tried."""
    results_by_family: dict[str, dict[int, CrossValidated]] = {}
    for number, result in results.items():
        results_by_family.setdefault(result.configuration.family.name, {})[number] = result
    return {name: ensemble_weights(own, objective, rows) for name, own in results_by_family.items()}


def _refit_averages(
    inner: InnerValidation, results: dict[int, CrossValidated], weightings: Sequence[dict[int, float]]
) -> list[AveragingEnsemble]:
    """Make an ensemble for each weighting of the trials. A trial that several have is fitted once."""
    numbers = list(dict.fromkeys(number for weights in weightings for number in weights))
    refitted = inner.refit([results[number] for number in numbers])
    models = dict(zip(numbers, refitted, strict=True))
    ensembles = []
    for weights in weightings:
        chosen_models = [models[number] for number in weights]
        chosen_results = [results[number] for number in weights]
        ensembles.append(inner.average(chosen_models, chosen_results, list(weights.values())))
    return ensembles


def _trial_record(
    trial: FrozenTrial,
    result: CrossValidated | None,
    weights: dict[int, float],
    objective: Objective,
    study_name: str,
) -> dict[str, Any]:
    """Describe a trial as a row of the table of trials. A pruned or a failed one has no `result`."""
    return {
        "trial": trial.number,
        "state": trial.state.name.lower(),
        "inner_loss": objective.mean_loss(result.scores) if result else None,
        "value": trial.value if result else None,
        "chosen": trial.number in weights,
        "weight": weights.get(trial.number, 0.0),
        **trial.user_attrs["recipe"],
        "error": trial.user_attrs.get("error"),
        "study_name": study_name,
        "suggested": suggestions_of(trial),
    }


def _study_name(checkpoint: Checkpoint, class_name: str | None, feature_choice: FeatureChoice) -> str:
    """Name the Optuna study after the job, the class and the feature settings."""
    name = checkpoint.name
    if class_name is not None:
        name += f"/class {class_name}"
    if feature_choice:
        # More trials may choose other feature settings, on which the models' trials do not hold.
        settings = json.dumps(feature_choice, sort_keys=True)
        digest = hashlib.sha256(settings.encode()).hexdigest()[:8]
        name += f"/settings {digest}"
    return name


def _join_classes(tuned_by_class: dict[str | None, Tuned], kind: TargetKind) -> Tuned:
    """Join the searches for the classes of a nominal target. Any other target has only one search."""
    if None in tuned_by_class:
        return tuned_by_class[None]
    ensembles, recipes, trials = [], [], []
    for class_name, tuned in tuned_by_class.items():
        ensembles.append(tuned.ensemble)
        recipes += [recipe | {CLASS: class_name} for recipe in tuned.recipes]
        trials += [trial | {CLASS: class_name} for trial in tuned.trials]

    by_family = {}
    parts = [tuned.by_family for tuned in tuned_by_class.values()]
    for name in parts[0]:
        if all(name in part for part in parts):
            by_family[name] = AveragingEnsemble.join([part[name] for part in parts], kind)
    return Tuned(AveragingEnsemble.join(ensembles, kind), recipes, trials, by_family=by_family)


def check_search(data: Dataset, families: Sequence[Family], search: Search) -> None:
    """Refuse a search that could not succeed, and tell of the families that its trials can't reach."""
    if search.metric:
        first_part = next(iter(data.parts().values()))
        check_metric(search.metric, first_part.kind, first_part.labels)
    in_portfolio = [family.name for family in families if family.starts]
    if search.trials is not None and search.trials < len(in_portfolio):
        untried = some(in_portfolio[search.trials :])
        notice(f"Each model's defaults take one trial, so {search.trials} leave out {untried}.")


def check_failures(trials: pd.DataFrame) -> None:
    """Refuse a result from which a family is all but absent, because most of its trials failed."""
    if trials.empty:
        return
    for name, family_trials in trials.groupby("model", sort=False):
        failed = family_trials[family_trials["state"] == "fail"]
        if len(failed) > len(family_trials) / 2:
            raise InputError(
                f"{len(failed):,} of the {len(family_trials):,} trials of '{name}' failed, the first with "
                f"{failed['error'].iloc[0]}. Mend that, narrow its space, or choose other models."
            )
