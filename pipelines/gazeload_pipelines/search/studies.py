"""Optuna studies that carry on: a killed or a longer run ends as one undisturbed run would."""

import zlib
from collections.abc import Collection, Mapping
from typing import Any

import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from gazeload_base.arrays import derive_seed
from gazeload_pipelines.execution.checkpoint import Checkpoint

_MOST_DRAWS = 20


class ResumableTPESampler(BaseSampler):
    """Optuna's TPE sampler, seeded anew for each trial and parameter.

    A draw then depends on the finished trials alone, and not on what this process has drawn before.

    Args:
        seed: The seed of the study.
        startup_trials: The number of trials before which values are drawn at random.
        allowed: For some parameters, the only choices that may be drawn.
    """

    def __init__(self, seed: int, startup_trials: int, allowed: Mapping[str, Collection[str]] = {}) -> None:
        self.seed = seed
        self.startup_trials = startup_trials
        self.allowed = allowed

    def infer_relative_search_space(self, study: optuna.Study, trial: FrozenTrial) -> dict[str, Any]:
        return {}

    def sample_relative(self, study: optuna.Study, trial: FrozenTrial, search_space: Any) -> dict[str, Any]:
        return {}

    def sample_independent(
        self, study: optuna.Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        allowed = self.allowed.get(param_name)
        for draw in range(_MOST_DRAWS):
            seed = derive_seed(self.seed, trial.number, zlib.crc32(param_name.encode()), draw)
            # TPE would go on proposing a leader that is not allowed, so later draws are random.
            startup_trials = self.startup_trials if draw == 0 else trial.number + 1
            sampler = TPESampler(
                n_startup_trials=startup_trials, seed=seed, multivariate=False, constant_liar=False
            )
            value = sampler.sample_independent(study, trial, param_name, param_distribution)
            if allowed is None or value in allowed:
                return value
        return min(allowed or ())


def open_study(checkpoint: Checkpoint, name: str, direction: Any, title: str, **options: Any) -> optuna.Study:
    """Create or load a study. `title` names its value, and the `options` are a sampler and a pruner."""
    study = optuna.create_study(
        storage=checkpoint.storage, study_name=name, direction=direction, load_if_exists=True, **options
    )
    if "value" not in study.user_attrs:
        study.set_user_attr("value", title)
    return study


def finished_trial(study: optuna.Study, number: int) -> FrozenTrial | None:
    trials = study.get_trials(deepcopy=False)
    return trials[number] if number < len(trials) and trials[number].state.is_finished() else None


def begin_trial(
    study: optuna.Study, checkpoint: Checkpoint, number: int, fixed: Mapping[str, Any] | None = None
) -> optuna.Trial:
    """Begin the trial with this number, with any `fixed` values, or take it up where a kill has left it."""
    trials = study.get_trials(deepcopy=False)
    if number < len(trials) and trials[number].state == TrialState.RUNNING:
        storage = checkpoint.storage
        study_id = storage.get_study_id_from_name(study.study_name)
        return optuna.Trial(study, storage.get_trial_id_from_study_id_trial_number(study_id, number))
    if number == len(trials) and fixed is not None:
        study.enqueue_trial(dict(fixed))
    return study.ask()
