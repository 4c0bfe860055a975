"""The search for feature settings inside one training set, which comes before that for a model.

Each group has its own Optuna study. A trial is judged by the Gaussian process on that group, reading time and
the code: it has nothing to tune, so a difference between two trials is one between their features.
"""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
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

_RANDOM_TRIALS = 3
# The lead, in standard errors, with which other settings replace the study's own.
_CLEAR_LEAD = 2


@quiet_optuna()
def search_features(
    data: Dataset, scheme: type[Scheme], search: Search, seed: int, checkpoint: Checkpoint
) -> tuple[FeatureChoice, list[dict[str, Any]]]:
    """Return the choice, and a record of each trial. Only a clear lead changes a group's settings."""
    choice, records = FeatureChoice(), list[dict[str, Any]]()
    if not (search.tune_features and data.remeasuring):
        return choice, records
    inners = [InnerValidation(part, scheme, seed) for part in data.parts().values()]
    units = pd.concat([inner.units for inner in inners])
    for group, space in data.remeasuring.spaces.items():
        own = data.select([*data.context_columns, *data.remeasuring.columns(group)])
        group_search = _GroupSearch(own, inners, checkpoint, f"{checkpoint.name}/features {group}")
        trials = group_search.run(space, search.trials or DEFAULT_TRIALS, seed)
        losses = [group_search.losses(trial.user_attrs["settings"]) for trial in trials]
        leaders = [
            number for number, loss in enumerate(losses) if _lead(losses[0] - loss, units) > _CLEAR_LEAD
        ]
        best = min(leaders or [0], key=lambda number: losses[number].mean())
        choice |= trials[best].user_attrs["settings"]
        records += [
            {
                "group": group,
                "trial": trial.number,
                "inner_loss": trial.value,
                "chosen": trial.number == best,
                "settings": trial.user_attrs["settings"],
                "study_name": group_search.study_name,
            }
            for trial in trials
        ]
    return choice, records


@dataclass(frozen=True)
class _GroupSearch:
    data: Dataset
    inners: list[InnerValidation]
    checkpoint: Checkpoint
    study_name: str

    def run(self, space: FeatureSpace, count: int, seed: int) -> list[FrozenTrial]:
        """Run the trials. The first has the study's own settings, which need not lie in the space."""
        fixed = [{}, *space.openings]
        sampler = ResumableTPESampler(seed, len(fixed) + _RANDOM_TRIALS)
        title = f"{self.data.kind.loss_title} on the inner folds"
        study = open_study(self.checkpoint, self.study_name, "minimize", title, sampler=sampler)
        for number in range(count):
            if finished_trial(study, number):
                continue
            trial = begin_trial(
                study, self.checkpoint, number, fixed[number] if number < len(fixed) else None
            )
            settings = FeatureChoice()
            if number > 0:
                for name, values in space.ranges.items():
                    trial.suggest_int(name, values[0], values[-1], step=values.step)
                settings = space.settings(trial.params)
            trial.set_user_attr("settings", settings)
            self.checkpoint.after_trial(study, study.tell(trial, self.losses(settings).mean()))
        return study.get_trials(deepcopy=False)[:count]

    def losses(self, settings: FeatureChoice) -> Floats:
        """Give each inner held-out row's loss. A nominal target has them for one class after the other."""
        name = self.study_name, json.dumps(settings, sort_keys=True)
        return unpack(
            self.checkpoint.result(name, lambda: {"losses": pack(self._compute(settings))})["losses"]
        )

    def _compute(self, settings: FeatureChoice) -> Floats:
        losses = []
        for inner, part in zip(self.inners, self.data.remeasured(settings).parts().values(), strict=True):
            (family,) = families_named([GAUSSIAN_PROCESS], part.kind)
            scores = inner.with_features(part).cross_validate(Configuration(family)).scores
            losses.append(part.kind.losses(inner.labels, scores))
        return np.concatenate(losses)


def _lead(gains: Floats, units: pd.DataFrame) -> float:
    """Express the rows' mean gain in standard errors, taken between participants or families."""
    centered = pd.Series(gains - gains.mean())
    error = max(np.linalg.norm(centered.groupby(units[column].to_numpy()).sum()) for column in units)
    return float(gains.sum() / error) if error else 0.0
