"""A permutation test that reruns the whole nested study, search included, on shuffled labels."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints, derive_seed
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
    """Run the study once for each permutation of the labels, and return the verdict's metric in each."""
    families = families_for(search, plan.data)
    shuffled_plans = [_shuffled_plan(plan, index) for index in range(plan.validation.permutations)]
    jobs = {}
    for index, shuffled in enumerate(shuffled_plans):
        prefix = f"permutation-{index}-{_digest(shuffled)}"
        for fold in shuffled.folds:
            jobs[f"{prefix}-{fold.name}"] = partial(_fold_predictions, shuffled, fold, families, search)

    results = iter(runner.resume("Permutation test", jobs, journal))
    scores = []
    for shuffled in shuffled_plans:
        per_fold = list(islice(results, len(shuffled.folds)))
        scores.append(_verdict_score(shuffled, per_fold))
    return np.array(scores)


def p_value(observed: float, null: Floats) -> float:
    """Give the share of scores that reach the observed one, which itself counts among them."""
    return float((1 + np.sum(null >= observed)) / (1 + len(null)))


def shuffle_labels(plan: Plan, seed: int) -> Floats:
    """Shuffle the largest units that have one label each, within the smallest blocks in which those differ.

    That keeps the study's structure. Trials are shuffled within what the scheme holds out.
    """
    labels = plan.data.labels
    unit, units = label_units(plan.data.keys, labels)
    units["study"] = ""
    # For each kind of unit, the blocks that it may be shuffled within, from the smallest.
    blocks_of_unit = {
        READER: ["study"],
        FAMILY: ["study"],
        TASK: [FAMILY, "study"],
        TRIAL: [*plan.scheme.held_out, "study"],
        PLACE: [TASK],
        ROW: [TRIAL, *plan.scheme.held_out, "study"],
    }
    block = next(name for name in blocks_of_unit[unit] if _varies_within(labels, units[name]))

    _, first_rows, unit_of_row = np.unique(units[unit], return_index=True, return_inverse=True)
    block_of_row, _ = pd.factorize(units[block])
    rng = np.random.default_rng(seed)
    unit_labels = _shuffle_within(labels[first_rows], block_of_row[first_rows], rng)
    return unit_labels[unit_of_row]


def _varies_within(labels: Floats, block: pd.Series) -> bool:
    distinct_labels = pd.Series(labels).groupby(block.to_numpy()).nunique()
    return bool((distinct_labels > 1).any())


def _shuffle_within(values: Floats, blocks: Ints, rng: np.random.Generator) -> Floats:
    """Permute the values among the positions of the same block."""
    by_block = np.argsort(blocks, kind="stable")
    by_block_at_random = np.lexsort((rng.random(len(values)), blocks))
    shuffled = np.empty(len(values))
    shuffled[by_block] = values[by_block_at_random]
    return shuffled


def _shuffled_plan(plan: Plan, index: int) -> Plan:
    """Plan the study with shuffled labels. Folds are dealt by the labels, so it gets its own."""
    seed = derive_seed(plan.validation.seed, 0, 0, index)
    data = replace(plan.data, labels=shuffle_labels(plan, seed))
    return make_plan(data, plan.validation)


def _digest(plan: Plan) -> str:
    """Digest the labels and the folds, as a journal may come from a release that shuffled otherwise."""
    content = plan.data.labels.tobytes() + plan.fold_numbers().tobytes()
    return hashlib.sha256(content).hexdigest()[:8]


def _fold_predictions(
    plan: Plan, fold: OuterFold, families: Sequence[Family], search: Search, checkpoint: Checkpoint
) -> Predictions:
    """Search and predict a fold, unless the checkpoint has its predictions for the same budget."""

    def compute() -> dict[str, list[str]]:
        _, predictions = predict_fold(plan, fold, families, search, checkpoint)
        return {"predictions": pack_predictions(predictions)}

    stored = checkpoint.result(("fold", search.trials, search.seconds), compute)
    return unpack_predictions(stored["predictions"])


def _verdict_score(plan: Plan, per_fold: Sequence[Predictions]) -> float:
    """Compute the verdict's metric from the folds' predictions, as a mean over the repeats."""
    kind = plan.data.kind
    scores = []
    for predictions in gather_predictions(plan, per_fold):
        scores.append(kind.metrics(plan.data.labels, predictions)[kind.verdict_metric])
    return float(np.mean(scores))
