"""The figures by which the ICPC 2022 and FSE 2024 papers score a binary target."""

import numpy as np

from gazeload_base.arrays import Floats, Ints
from gazeload_pipelines.targets.metrics import decision_metrics, ranking_metrics

_BALANCED_DRAWS = 200


def balanced_metrics(labels: Floats, predicted: Floats, fold: Ints, seed: int) -> dict[str, float]:
    """The ICPC paper's figures, which flatter precision.

    Keep the rarer class, draw as many rows of the other from the whole table, score each fold's part, and
    average over folds and draws. A part without rows is skipped; an undefined score counts as 0.
    """
    rng = np.random.default_rng(seed)
    rare, common = sorted((np.flatnonzero(labels == 1), np.flatnonzero(labels == 0)), key=len)
    kept = np.zeros((_BALANCED_DRAWS, len(labels)))
    for draw in kept:
        draw[rare] = draw[rng.choice(common, len(rare), replace=False)] = 1
    parts = []
    for number in np.unique(fold):
        rows = fold == number
        weights = kept[:, rows]
        parts.append(decision_metrics(labels[rows], predicted[rows], weights[weights.any(axis=1)]))
    return {
        f"balanced_{name}": float(np.concatenate([part[name] for part in parts]).mean())
        for name in ("f1", "precision", "recall", "accuracy")
    }


def fold_aucs(labels: Floats, scores: Floats, fold: Ints) -> Floats:
    """Each fold's own AUC, whose mean is the FSE paper's figure. Folds with one class have none."""
    aucs = ranking_metrics(labels, scores, (np.unique(fold)[:, None] == fold).astype(float))["auc"]
    return aucs[~np.isnan(aucs)]
