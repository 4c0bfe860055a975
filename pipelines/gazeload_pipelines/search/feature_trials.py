"""The search for feature settings inside one training set, which comes before that for a model.

Each group has its own Optuna study. A trial is judged by the Gaussian process on that group, reading time and
the code: it has nothing to tune, so a difference between two trials is one between their features.
"""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import optuna
import pandas as pd
from optuna.distributions import BaseDistribution, IntDistribution
from optuna.trial import FrozenTrial

from gazeload_base.arrays import Floats
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.data.remeasuring import FeatureChoice, FeatureSpace
from gazeload_pipelines.data.schemes import Scheme
from gazeload_pipelines.execution.journal import Logbook, packed, quiet_optuna, unpacked
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.families.incumbent import INCUMBENT
from gazeload_pipelines.families.recipe import Recipe
from gazeload_pipelines.search.inner import CLEAR_LEAD, InnerValidation, in_standard_errors
from gazeload_pipelines.search.options import DEFAULT_TRIALS, Search
from gazeload_pipelines.search.trials import new_sampler

_RANDOM_TRIALS = 3


@quiet_optuna()
def search_features(
    data: Dataset, scheme: type[Scheme], search: Search, seed: int, logbook: Logbook
) -> tuple[FeatureChoice, list[dict[str, Any]]]:
    """The choice, and a record of each trial. A group keeps its settings unless others clearly lead."""
    choice, records = FeatureChoice(), list[dict[str, Any]]()
    if not (search.tune_features and data.remeasuring):
        return choice, records
    inners = [InnerValidation(part, scheme, seed) for part in data.parts().values()]
    units = pd.concat([inner.units for inner in inners])
    for group, space in data.remeasuring.spaces.items():
        judge = _Judge(data.select([*data.context_columns, *data.remeasuring.columns(group)]), inners)
        tried = list(_run_trials(judge, group, space, search.trials or DEFAULT_TRIALS, seed, logbook))
        losses = [own.mean() for _, own in tried]
        leaders = [
            at
            for at, (_, own) in enumerate(tried)
            if in_standard_errors(tried[0][1] - own, units) > CLEAR_LEAD
        ]
        best = min(leaders or [0], key=losses.__getitem__)
        choice |= tried[best][0]
        records += [
            {
                "group": group,
                "trial": at,
                "inner_loss": losses[at],
                "chosen": at == best,
                "settings": settings,
            }
            for at, (settings, _) in enumerate(tried)
        ]
    return choice, records


@dataclass(frozen=True)
class _Judge:
    data: Dataset
    inners: list[InnerValidation]

    def losses(self, choice: FeatureChoice) -> Floats:
        """Each inner held-out row's. A nominal target has them for one class after the other."""
        parts = zip(self.inners, self.data.remeasured(choice).parts().values(), strict=True)
        return np.concatenate(
            [
                inner.with_features(part)
                .attempt(Recipe.default(*families_named([INCUMBENT], part.kind)))
                .losses
                for inner, part in parts
            ]
        )


def _run_trials(
    judge: _Judge, group: str, space: FeatureSpace, count: int, seed: int, logbook: Logbook
) -> Iterator[tuple[FeatureChoice, Floats]]:
    """The first trial has the study's own settings. A choice that was judged before is not judged again."""
    known = {
        json.dumps(one.user_attrs["settings"], sort_keys=True): one.user_attrs["losses"]
        for one in logbook.entries()
        if isinstance(one, FrozenTrial) and one.user_attrs.get("group") == group
    }
    study = optuna.create_study(sampler=new_sampler(1 + len(space.openings) + _RANDOM_TRIALS, seed))
    ranges: dict[str, BaseDistribution] = {
        name: IntDistribution(one[0], one[-1], step=one.step) for name, one in space.ranges.items()
    }
    for opening in ({}, *space.openings):
        study.enqueue_trial(dict(opening))
    for number in range(count):
        trial, start = study.ask(ranges if number else {}), time.perf_counter()
        choice = space.settings(trial.params) if number else {}
        if is_new := (key := json.dumps(choice, sort_keys=True)) not in known:
            known[key] = packed(judge.losses(choice))
        about = {"number": number, "group": group, "settings": choice, "losses": known[key]}
        for name, value in (about | {"seconds": time.perf_counter() - start}).items():
            trial.set_user_attr(name, value)
        finished = study.tell(trial, (losses := unpacked(known[key])).mean())
        if is_new:
            logbook.add(finished)
        yield choice, losses
