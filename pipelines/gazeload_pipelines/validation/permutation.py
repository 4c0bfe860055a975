"""A permutation test that reruns the whole nested study, search included, on shuffled labels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from gazeload_base.arrays import Floats, derive_seed
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.execution.journal import Journal, Logbook, no_journal, unpacked
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.families.family import Family
from gazeload_pipelines.search.options import Search, families_for
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.outer_folds import gather_predictions, packed_predictions, predict_fold
from gazeload_pipelines.validation.plan import OuterFold, Plan


def null_scores(plan: Plan, search: Search, runner: Runner, journal: Journal = no_journal) -> Floats:
    """The primary metric of each shuffled study."""
    families, data, seed = families_for(search, plan.data), plan.data, plan.validation.seed
    shuffled = [
        replace(plan, data=replace(data, labels=shuffle_labels(data, derive_seed(seed, 0, 0, index))))
        for index in range(plan.validation.permutations)
    ]
    jobs = {
        f"permutation-{index}-{fold.name}": partial(_kept_predictions, one, fold, families, search)
        for index, one in enumerate(shuffled)
        for fold in plan.folds
    }
    results = iter(runner.resume("Permutation test", jobs, journal))
    return np.array([_score(one, [next(results) for _ in plan.folds]) for one in shuffled])


def p_value(observed: float, null: Floats) -> float:
    return float((1 + np.sum(null >= observed)) / (1 + len(null)))


def shuffle_labels(data: Dataset, seed: int) -> Floats:
    """Shuffle within the smallest block whose labels differ, which keeps the study's structure.

    That is rows within a trial; else trials within a participant; else whole participants.
    """
    rng = np.random.default_rng(seed)
    trial = data.keys.groupby(["participant", "task"]).ngroup().to_numpy()
    participant = data.keys.groupby("participant").ngroup().to_numpy()
    nesting = [np.arange(len(data)), trial, participant, np.zeros(len(data), dtype=int)]
    for unit, block in pairwise(nesting):
        if (data.labels != data.labels[np.unique(block, return_index=True)[1]][block]).any():
            first = np.unique(unit, return_index=True)[1]
            shuffled = np.empty(len(first))
            order = np.lexsort((rng.random(len(first)), block[first]))
            shuffled[np.argsort(block[first], kind="stable")] = data.labels[first][order]
            return shuffled[unit]
    return data.labels


def _kept_predictions(
    plan: Plan, fold: OuterFold, families: Sequence[Family], search: Search, logbook: Logbook
) -> Predictions:
    kept = logbook.result(
        lambda: {"predictions": packed_predictions(predict_fold(plan, fold, families, search, logbook)[1])}
    )
    return Predictions(*unpacked(kept["predictions"]))


def _score(plan: Plan, per_fold: Sequence[Predictions]) -> float:
    data = plan.data
    repeats = [data.kind.metrics(data.labels, given) for given in gather_predictions(plan, per_fold)]
    return float(np.mean([metrics[data.kind.primary_metric] for metrics in repeats]))
