"""The whole search inside one training set: any feature settings, the trials, and the ensemble."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from gazeload_base.errors import InputError
from gazeload_base.findings import notice
from gazeload_base.wording import some
from gazeload_pipelines.data.dataset import Dataset, FeatureChoice
from gazeload_pipelines.data.schemes import Scheme
from gazeload_pipelines.execution.checkpoint import Checkpoint
from gazeload_pipelines.families.family import Configuration, Family
from gazeload_pipelines.models.averaging import AveragingEnsemble
from gazeload_pipelines.search.feature_trials import search_features
from gazeload_pipelines.search.inner import InnerValidation
from gazeload_pipelines.search.objective import Objective, check_metric
from gazeload_pipelines.search.options import Search
from gazeload_pipelines.search.setting_importance import suggestions_of
from gazeload_pipelines.search.stacking import ensemble_weights
from gazeload_pipelines.search.trials import CLASS, ModelSearch


@dataclass(frozen=True)
class Tuned:
    """The fitted ensemble, the recipes of its models with the heaviest first, and a record of each trial.

    It reads features that are measured with the `feature_choice`.
    """

    ensemble: AveragingEnsemble
    recipes: list[dict[str, Any]]
    trials: list[dict[str, Any]]
    feature_choice: FeatureChoice = field(default_factory=dict)
    feature_trials: Sequence[dict[str, Any]] = ()


def search_models(
    data: Dataset,
    scheme: type[Scheme],
    families: Sequence[Family],
    search: Search,
    seed: int,
    checkpoint: Checkpoint | None = None,
) -> Tuned:
    """Search for the best ensemble on inner folds of these rows, and fit it on all of them."""
    checkpoint = checkpoint or Checkpoint()
    choice, feature_trials = search_features(data, scheme, search, seed, checkpoint)
    parts = {}
    for name, part in data.remeasured(choice).parts().items():
        inner = InnerValidation(part, scheme, seed)
        parts[name] = _search_part(inner, families, search, checkpoint, _study_name(checkpoint, name, choice))
    tuned = parts[None] if None in parts else _join_classes(parts, data)
    return replace(tuned, feature_choice=choice, feature_trials=feature_trials)


def check_search(data: Dataset, families: Sequence[Family], search: Search) -> None:
    """Refuse a search that could not succeed, and tell of the families that its trials can't reach."""
    if search.metric:
        part = next(iter(data.parts().values()))
        check_metric(search.metric, part.kind, part.labels)
    started = [family.name for family in families if family.starts]
    if search.trials is not None and search.trials < len(started):
        untried = some(started[search.trials :])
        notice(f"Each model's defaults take one trial, so {search.trials} leave out {untried}.")


def check_failures(trials: pd.DataFrame) -> None:
    """Refuse a result from which a family is all but absent, because most of its trials failed."""
    for name, own in trials.groupby("model", sort=False) if len(trials) else ():
        failed = own[own["state"] == "fail"]
        if len(failed) > len(own) / 2:
            raise InputError(
                f"{len(failed):,} of the {len(own):,} trials of '{name}' failed, the first with "
                f"{failed['error'].iloc[0]}. Mend that, narrow its space, or choose other models."
            )


def _study_name(checkpoint: Checkpoint, class_name: str | None, choice: FeatureChoice) -> str:
    name = checkpoint.name
    if class_name is not None:
        name += f"/class {class_name}"
    if choice:
        # More trials may choose other feature settings, on which the models' trials do not hold.
        name += f"/settings {hashlib.sha256(json.dumps(choice, sort_keys=True).encode()).hexdigest()[:8]}"
    return name


def _search_part(
    inner: InnerValidation,
    families: Sequence[Family],
    search: Search,
    checkpoint: Checkpoint,
    study_name: str,
) -> Tuned:
    if len(families) == 1 and families[0].own_decision:
        configuration = Configuration(families[0])
        return Tuned(inner.fit(configuration), [configuration.to_recipe() | {"weight": 1.0}], [])
    kind = inner.data.kind
    objective = Objective(kind, inner.labels, search.metric)
    trials, results = ModelSearch(inner, families, objective, checkpoint, study_name).run(search)
    weights = ensemble_weights(results, objective, len(inner.data))
    records = []
    for trial in trials:
        result = results.get(trial.number)
        records.append(
            {
                "trial": trial.number,
                "state": trial.state.name.lower(),
                "inner_loss": result and float(kind.losses(inner.labels, result.scores).mean()),
                "value": result and trial.value,
                "chosen": trial.number in weights,
                "weight": weights.get(trial.number, 0.0),
                **trial.user_attrs["recipe"],
                "error": trial.user_attrs.get("error"),
                "study_name": study_name,
                "suggested": suggestions_of(trial),
            }
        )
    ensemble = inner.refit([results[number] for number in weights], list(weights.values()))
    recipes = [trials[number].user_attrs["recipe"] | {"weight": weight} for number, weight in weights.items()]
    return Tuned(ensemble, recipes, records)


def _join_classes(parts: dict[str | None, Tuned], data: Dataset) -> Tuned:
    return Tuned(
        AveragingEnsemble.join([part.ensemble for part in parts.values()], data.kind),
        [recipe | {CLASS: name} for name, part in parts.items() for recipe in part.recipes],
        [trial | {CLASS: name} for name, part in parts.items() for trial in part.trials],
    )
