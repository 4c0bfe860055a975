"""A permutation test that reruns the whole nested study, search included, on shuffled labels."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, derive_seed
from gazeload_pipelines.data.identities import FAMILY, PLACE, READER, ROW, TASK, TRIAL, label_units
from gazeload_pipelines.execution.checkpoint import Checkpoint, Journal
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.families.family import Family
from gazeload_pipelines.search.options import Search, families_for
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.outer_folds import (
    gather_predictions,
    pack_predictions,
    predict_fold,
    unpack_predictions,
)
from gazeload_pipelines.validation.plan import OuterFold, Plan, make_plan


def null_scores(plan: Plan, search: Search, runner: Runner, journal: Journal = Checkpoint) -> Floats:
    """The verdict's metric in each shuffled study."""
    families, data, seed = families_for(search, plan.data), plan.data, plan.validation.seed
    # Folds are dealt by the labels, so each shuffled study gets its own.
    shuffled = [
        make_plan(replace(data, labels=shuffle_labels(plan, derive_seed(seed, 0, 0, index))), plan.validation)
        for index in range(plan.validation.permutations)
    ]
    jobs = {
        f"permutation-{index}-{_digest(one)}-{fold.name}": partial(
            _kept_predictions, one, fold, families, search
        )
        for index, one in enumerate(shuffled)
        for fold in one.folds
    }
    results = iter(runner.resume("Permutation test", jobs, journal))
    return np.array([_score(one, [next(results) for _ in one.folds]) for one in shuffled])


def _digest(plan: Plan) -> str:
    """A journal may come from a release that shuffled otherwise."""
    return hashlib.sha256(plan.data.labels.tobytes() + plan.fold_numbers().tobytes()).hexdigest()[:8]


def p_value(observed: float, null: Floats) -> float:
    return float((1 + np.sum(null >= observed)) / (1 + len(null)))


def shuffle_labels(plan: Plan, seed: int) -> Floats:
    """Shuffle the largest units that have one label each, within the smallest blocks in which those differ.

    That keeps the study's structure. Trials are shuffled within what the scheme holds out.
    """
    labels, rng = plan.data.labels, np.random.default_rng(seed)
    unit, units = label_units(plan.data.keys, labels)
    units = units.assign(study="")
    blocks_of = {
        READER: ["study"],
        FAMILY: ["study"],
        TASK: [FAMILY, "study"],
        TRIAL: [*plan.scheme.held_out, "study"],
        PLACE: [TASK],
        ROW: [TRIAL, *plan.scheme.held_out, "study"],
    }
    block = next(name for name in blocks_of[unit] if _varies_within(labels, units[name]))
    _, first, codes = np.unique(units[unit], return_index=True, return_inverse=True)
    blocks, shuffled = pd.factorize(units[block])[0][first], np.empty(len(first))
    shuffled[np.argsort(blocks, kind="stable")] = labels[first][np.lexsort((rng.random(len(first)), blocks))]
    return shuffled[codes]


def _varies_within(labels: Floats, block: pd.Series) -> bool:
    return bool((pd.Series(labels).groupby(block.to_numpy()).nunique() > 1).any())


def _kept_predictions(
    plan: Plan, fold: OuterFold, families: Sequence[Family], search: Search, checkpoint: Checkpoint
) -> Predictions:
    kept = checkpoint.result(
        ("fold", search.trials, search.seconds),
        lambda: {"predictions": pack_predictions(predict_fold(plan, fold, families, search, checkpoint)[1])},
    )
    return unpack_predictions(kept["predictions"])


def _score(plan: Plan, per_fold: Sequence[Predictions]) -> float:
    data = plan.data
    repeats = [data.kind.metrics(data.labels, given) for given in gather_predictions(plan, per_fold)]
    return float(np.mean([metrics[data.kind.verdict_metric] for metrics in repeats]))
