"""The search for feature settings inside one training set, which comes before that for a model.

Each group has its own Optuna study. A trial is judged by the Gaussian process on that group, reading time and
the code: it has nothing to tune, so a difference between two trials is one between their features.
"""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
import pandas as pd
from optuna.trial import FrozenTrial

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.dataset import Dataset, FeatureChoice, FeatureSpace
from gazeload_pipelines.data.schemes import Scheme
from gazeload_pipelines.execution.checkpoint import Checkpoint, pack, quiet_optuna, unpack
from gazeload_pipelines.families.family import Configuration
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.families.gaussian_processes import GAUSSIAN_PROCESS
from gazeload_pipelines.search.inner import InnerValidation
from gazeload_pipelines.search.options import DEFAULT_TRIALS, Search
from gazeload_pipelines.search.trials import ResumableTPESampler, begin_trial, finished_trial, open_study

# So many trials are drawn at random, after the fixed ones and before the sampler learns from any.
_RANDOM_TRIALS = 3
# The lead, in standard errors, with which other settings replace the study's own.
_CLEAR_LEAD = 2


@quiet_optuna()
def search_features(
    data: Dataset, scheme: type[Scheme], search: Search, seed: int, checkpoint: Checkpoint
) -> tuple[FeatureChoice, list[dict[str, Any]]]:
    """Choose the settings of each feature group that can be tuned.

    Returns:
        The chosen settings, and a record of each trial. Both are empty unless the search tunes features.
    """
    if not (search.tune_features and data.remeasuring):
        return {}, []
    inners = [InnerValidation(part, scheme, seed) for part in data.parts().values()]
    choice: FeatureChoice = {}
    records = []
    for group, space in data.remeasuring.spaces.items():
        group_data = data.select(data.context_columns + data.remeasuring.columns(group))
        study_name = f"{checkpoint.name}/features {group}"
        group_search = _GroupSearch(group_data, inners, checkpoint, study_name)
        trials = group_search.run(space, search.trials or DEFAULT_TRIALS, seed)
        best = group_search.best_trial(trials)
        choice.update(best.user_attrs["settings"])
        for trial in trials:
            records.append(
                {
                    "group": group,
                    "trial": trial.number,
                    "inner_loss": trial.value,
                    "chosen": trial.number == best.number,
                    "settings": trial.user_attrs["settings"],
                    "study_name": study_name,
                }
            )
    return choice, records


@dataclass(frozen=True)
class _GroupSearch:
    """The search for one feature group's settings. `inners` has the folds of each part of the target."""

    data: Dataset
    inners: list[InnerValidation]
    checkpoint: Checkpoint
    study_name: str

    def run(self, space: FeatureSpace, count: int, seed: int) -> list[FrozenTrial]:
        """Run `count` trials. The first has the study's own settings, which need not lie in the space."""
        fixed_trials = [{}, *space.fixed_trials]
        sampler = ResumableTPESampler(seed, startup_trials=len(fixed_trials) + _RANDOM_TRIALS)
        title = f"{self.data.kind.loss_title} on the inner folds"
        optuna_study = open_study(self.checkpoint, self.study_name, "minimize", title, sampler=sampler)
        for number in range(count):
            if finished_trial(optuna_study, number):
                continue
            fixed = fixed_trials[number] if number < len(fixed_trials) else None
            trial = begin_trial(optuna_study, self.checkpoint, number, fixed)
            settings = _suggest_settings(trial, space) if number > 0 else {}
            trial.set_user_attr("settings", settings)
            finished = optuna_study.tell(trial, self._losses(settings).mean())
            self.checkpoint.after_trial(optuna_study, finished)
        return optuna_study.get_trials(deepcopy=False)[:count]

    def best_trial(self, trials: list[FrozenTrial]) -> FrozenTrial:
        """Pick the best of the trials that clearly beat the first, or else the first."""
        units = pd.concat([inner.units for inner in self.inners])
        losses = {trial.number: self._losses(trial.user_attrs["settings"]) for trial in trials}
        leaders = [
            trial for trial in trials if _z_score(losses[0] - losses[trial.number], units) > _CLEAR_LEAD
        ]
        return min(leaders, key=lambda trial: losses[trial.number].mean(), default=trials[0])

    def _losses(self, settings: FeatureChoice) -> Floats:
        """Cross-validate these settings, unless the checkpoint has their losses."""

        def compute() -> dict[str, str]:
            return {"losses": pack(self._cross_validate(settings))}

        name = self.study_name, json.dumps(settings, sort_keys=True)
        return unpack(self.checkpoint.result(name, compute)["losses"])

    def _cross_validate(self, settings: FeatureChoice) -> Floats:
        """Give each inner held-out row's loss. A nominal target has them for one class after the other."""
        parts = self.data.remeasured(settings).parts().values()
        losses = []
        for inner, part in zip(self.inners, parts, strict=True):
            (family,) = families_named([GAUSSIAN_PROCESS], part.kind)
            result = inner.with_features(part).cross_validate(Configuration(family))
            losses.append(part.kind.losses(inner.labels, result.scores))
        return np.concatenate(losses)


def _suggest_settings(trial: optuna.Trial, space: FeatureSpace) -> FeatureChoice:
    for name, values in space.ranges.items():
        trial.suggest_int(name, values[0], values[-1], step=values.step)
    return space.settings(trial.params)


def _z_score(gains: Floats, units: pd.DataFrame) -> float:
    """Divide the rows' gain by its cluster-robust standard error.

    The clusters are the participants or the task families in `units`, whichever give the larger error.
    """
    centered = pd.Series(gains - gains.mean())
    errors = []
    for column in units:
        cluster_sums = centered.groupby(units[column].to_numpy()).sum()
        errors.append(np.linalg.norm(cluster_sums))
    error = max(errors)
    return float(gains.sum() / error) if error else 0.0
