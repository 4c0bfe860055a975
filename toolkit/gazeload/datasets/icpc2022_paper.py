"""Reproducing Tables 3 and 4 of Abbad-Andaloussi, Sorg and Weber (ICPC 2022)."""

from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np
import pandas as pd

from gazeload.api.experiment_file import read_grid, request_of
from gazeload.api.tune_preparing import Preparer
from gazeload.io.table_reading import PathArg
from gazeload.study.folder import Study
from gazeload.tables.given_tables import open_ready_made
from gazeload.tracking.store import Store
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError, argument
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.explain.shapley import group_impurity
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.families.undersampled import PAPER
from gazeload_pipelines.search.options import Search, Validation
from gazeload_pipelines.targets.binary import balanced_metrics
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.outer_folds import gather_predictions, predict_fold
from gazeload_pipelines.validation.plan import OuterFold, Plan

# The columns that tell the rows of the scores apart. Their values are the keys of both tables below.
KEYS = ("level", "labels", "scheme")
_Key = tuple[str, str, str]

_METRICS = ("f1", "recall", "accuracy", "precision")
_TABLE_3 = {
    ("fragment", "initial", "participant"): (0.8498, 0.8547, 0.8516, 0.8625),
    ("fragment", "initial", "task"): (0.8079, 0.8086, 0.8421, 0.8529),
    ("fragment", "initial", "participant-task"): (0.7978, 0.8284, 0.8416, 0.8115),
    ("fragment", "revised", "participant"): (0.8565, 0.8425, 0.8624, 0.8861),
    ("fragment", "revised", "task"): (0.8146, 0.8026, 0.8447, 0.8582),
    ("fragment", "revised", "participant-task"): (0.8114, 0.8432, 0.8556, 0.8221),
    ("line", "initial", "participant"): (0.6751, 0.6736, 0.6994, 0.7123),
    ("line", "initial", "task"): (0.6517, 0.6598, 0.6792, 0.6894),
    ("line", "initial", "participant-task"): (0.6474, 0.7073, 0.7080, 0.6951),
    ("line", "revised", "participant"): (0.6857, 0.6901, 0.7075, 0.7178),
    ("line", "revised", "task"): (0.6722, 0.6743, 0.7030, 0.7160),
    ("line", "revised", "participant-task"): (0.6596, 0.7335, 0.7148, 0.6896),
}
_GROUPS = ("fixation", "saccade", "pupil", "scanpath", "cluster")
_TABLE_4 = {
    ("fragment", "initial", "participant"): (0.118, 0.653, 0.147, 0.076, 0.006),
    ("fragment", "initial", "task"): (0.093, 0.680, 0.159, 0.062, 0.007),
    ("fragment", "initial", "participant-task"): (0.110, 0.655, 0.164, 0.064, 0.007),
    ("fragment", "revised", "participant"): (0.082, 0.702, 0.151, 0.059, 0.005),
    ("fragment", "revised", "task"): (0.094, 0.700, 0.141, 0.055, 0.010),
    ("fragment", "revised", "participant-task"): (0.092, 0.694, 0.147, 0.062, 0.006),
    ("line", "initial", "participant"): (0.102, 0.134, 0.587, 0.174, 0.003),
    ("line", "initial", "task"): (0.126, 0.151, 0.524, 0.198, 0.002),
    ("line", "initial", "participant-task"): (0.132, 0.157, 0.547, 0.158, 0.006),
    ("line", "revised", "participant"): (0.155, 0.126, 0.539, 0.176, 0.004),
    ("line", "revised", "task"): (0.162, 0.135, 0.563, 0.135, 0.004),
    ("line", "revised", "participant-task"): (0.167, 0.115, 0.553, 0.158, 0.007),
}
_PAPER_SEARCH = Search(models=[PAPER], relative=False)


def protocol(
    seed: int, encoders: Sequence[PathArg], space: str, trials: int | None, repeats: int | None
) -> tuple[Search, Validation, dict[str, object]]:
    """Turn the options of `reproduce` into this paper's search and validation, and the parameters to log."""
    if encoders or space != "compact" or trials is not None or repeats is not None:
        options = ", ".join(map(argument, ("encoders", "space", "trials", "repeats")))
        raise InputError(f"icpc2022 has nothing to tune. Leave out {options}.")
    return _PAPER_SEARCH, Validation(seed=seed), {}


def compare(
    study: Study, search: Search, validation: Validation, runner: Runner, store: Store
) -> dict[str, pd.DataFrame]:
    """Compute our figures for both tables, and set them beside the published ones.

    A row for which the study has no table or no labels is not `available`, and has no figures of ours.
    """
    columns = {level: list(open_ready_made(study, level).frame) for level in study.ready_made}
    available = [
        (level, labels, scheme) for level, labels, scheme in _TABLE_3 if labels in columns.get(level, ())
    ]
    ours = cross_validate(study, available, validation.seed, runner)

    score_rows = []
    importance_rows = []
    for key, published_scores in _TABLE_3.items():
        scores, shares = ours.get(key, ({}, np.full(len(_GROUPS), np.nan)))
        setting = {**dict(zip(KEYS, key, strict=True)), "available": key in ours}
        published = {
            f"published_{name}": score for name, score in zip(_METRICS, published_scores, strict=True)
        }
        score_rows.append({**setting, **published, **scores})
        for group, published_share, share in zip(_GROUPS, _TABLE_4[key], shares, strict=True):
            importance_rows.append(
                {**setting, "group": group, "published": published_share, "impurity_share": share}
            )
    return {"scores": pd.DataFrame(score_rows), "importance": pd.DataFrame(importance_rows)}


def cross_validate(
    study: Study, keys: Sequence[_Key], seed: int, runner: Runner
) -> dict[_Key, tuple[dict[str, float], Floats]]:
    """Cross-validate the paper's model for these rows of its tables, as the cells of an experiment.

    Only the cells' predictions are made, as the tables need no baselines, explanations or stored models.

    Returns:
        For each row, the plain and the balanced metrics, and each group's share of the decrease in impurity.
    """
    cases = [{"level": level, "target": labels, "scheme": scheme} for level, labels, scheme in keys]
    options = {"data": study, "model": PAPER, "relative": False, "seed": seed, "despite_errors": True}
    preparer = Preparer(runner)
    plans = [preparer.prepare(request_of(cell)).plan for cell in read_grid(options | {"cases": cases}).cells]
    jobs = [partial(_run_fold, plan, fold) for plan in plans for fold in plan.folds]
    results = iter(runner.run("Folds of all rows", jobs))
    return {
        key: _figures(plan, list(islice(results, len(plan.folds))))
        for key, plan in zip(keys, plans, strict=True)
    }


def _run_fold(plan: Plan, fold: OuterFold) -> tuple[Predictions, Floats]:
    model_families = families_named(_PAPER_SEARCH.models, plan.data.kind)
    tuned, predictions = predict_fold(plan, fold, model_families, _PAPER_SEARCH)
    return predictions, group_impurity(tuned.ensemble, plan.data.paper_groups, _GROUPS)


def _figures(plan: Plan, results: list[tuple[Predictions, Floats]]) -> tuple[dict[str, float], Floats]:
    """Pool the folds' predictions into metrics, and average their shares of the decrease in impurity."""
    fold_predictions, fold_shares = zip(*results, strict=True)
    (predictions,) = gather_predictions(plan, fold_predictions)
    truth = plan.data.labels
    balanced = balanced_metrics(truth, predictions.predicted, plan.fold_numbers()[0], plan.validation.seed)
    metrics = plan.data.kind.metrics(truth, predictions)
    return metrics | balanced, np.mean(fold_shares, axis=0)
