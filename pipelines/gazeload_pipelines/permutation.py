"""A permutation test that reruns the whole nested study, search included, on shuffled labels."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from gazeload_pipelines.arrays import Floats, derive_seed
from gazeload_pipelines.dataset import Dataset
from gazeload_pipelines.evaluation import gather_predictions, predict_fold
from gazeload_pipelines.families import families_for
from gazeload_pipelines.family import Family
from gazeload_pipelines.metrics import PRIMARY_METRIC, plain_metrics
from gazeload_pipelines.options import Search
from gazeload_pipelines.parallel import Runner
from gazeload_pipelines.plan import Plan


def null_scores(plan: Plan, search: Search, runner: Runner) -> Floats:
    """The primary metric of each shuffled study."""
    families = families_for(search, plan.data)
    jobs = [
        partial(_shuffled_score, plan, families, search, index)
        for index in range(plan.validation.permutations)
    ]
    return np.array(runner.run("Permutation test", jobs))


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


def _shuffled_score(plan: Plan, families: Sequence[Family], search: Search, index: int) -> float:
    data = replace(
        plan.data, labels=shuffle_labels(plan.data, derive_seed(plan.validation.seed, 0, 0, index))
    )
    per_fold = [predict_fold(replace(plan, data=data), fold, families, search)[1] for fold in plan.folds]
    repeats = [plain_metrics(data.kind, data.labels, given) for given in gather_predictions(plan, per_fold)]
    return float(np.mean([metrics[PRIMARY_METRIC[data.kind]] for metrics in repeats]))
