"""Tables 3 and 4 of Abbad-Andaloussi, Sorg and Weber (ICPC 2022), for printing beside our own figures."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from gazeload.io.table_reading import PathArg
from gazeload.study.folder import Study
from gazeload.tables.features import study_table
from gazeload.tables.given_tables import Columns
from gazeload.tables.input_choice import choose_inputs
from gazeload.tables.target import Target, labels_of
from gazeload.tables.training_table import TrainingTable
from gazeload.tracking.store import Store
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError, argument
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.explain.shapley import group_impurity
from gazeload_pipelines.families.family_registry import families_named
from gazeload_pipelines.search.options import Search, Validation
from gazeload_pipelines.targets.binary import balanced_metrics
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.validation.outer_folds import gather_predictions, predict_fold
from gazeload_pipelines.validation.plan import OuterFold, Plan, make_plan

SCORES = ("f1", "recall", "accuracy", "precision")
GROUPS = ("fixation", "saccade", "pupil", "scanpath", "cluster")
# (level, labels, scheme): Table 3 in the order of SCORES, then Table 4 in the order of GROUPS.
PUBLISHED = {
    ("fragment", "initial", "participant"): (
        (0.8498, 0.8547, 0.8516, 0.8625),
        (0.118, 0.653, 0.147, 0.076, 0.006),
    ),
    ("fragment", "initial", "task"): ((0.8079, 0.8086, 0.8421, 0.8529), (0.093, 0.680, 0.159, 0.062, 0.007)),
    ("fragment", "initial", "participant-task"): (
        (0.7978, 0.8284, 0.8416, 0.8115),
        (0.110, 0.655, 0.164, 0.064, 0.007),
    ),
    ("fragment", "revised", "participant"): (
        (0.8565, 0.8425, 0.8624, 0.8861),
        (0.082, 0.702, 0.151, 0.059, 0.005),
    ),
    ("fragment", "revised", "task"): ((0.8146, 0.8026, 0.8447, 0.8582), (0.094, 0.700, 0.141, 0.055, 0.010)),
    ("fragment", "revised", "participant-task"): (
        (0.8114, 0.8432, 0.8556, 0.8221),
        (0.092, 0.694, 0.147, 0.062, 0.006),
    ),
    ("line", "initial", "participant"): (
        (0.6751, 0.6736, 0.6994, 0.7123),
        (0.102, 0.134, 0.587, 0.174, 0.003),
    ),
    ("line", "initial", "task"): ((0.6517, 0.6598, 0.6792, 0.6894), (0.126, 0.151, 0.524, 0.198, 0.002)),
    ("line", "initial", "participant-task"): (
        (0.6474, 0.7073, 0.7080, 0.6951),
        (0.132, 0.157, 0.547, 0.158, 0.006),
    ),
    ("line", "revised", "participant"): (
        (0.6857, 0.6901, 0.7075, 0.7178),
        (0.155, 0.126, 0.539, 0.176, 0.004),
    ),
    ("line", "revised", "task"): ((0.6722, 0.6743, 0.7030, 0.7160), (0.162, 0.135, 0.563, 0.135, 0.004)),
    ("line", "revised", "participant-task"): (
        (0.6596, 0.7335, 0.7148, 0.6896),
        (0.167, 0.115, 0.553, 0.158, 0.007),
    ),
}
# The columns that tell the rows of the scores apart.
KEYS = ("level", "labels", "scheme")
_PAPER = Search(models=["paper"], relative=False)


def protocol(
    seed: int, encoders: Sequence[PathArg], space: str, trials: int | None, repeats: int | None
) -> tuple[Search, Validation, dict[str, object]]:
    """What these options of `reproduce` mean for this paper, and the parameters to log."""
    if encoders or space != "compact" or (trials, repeats) != (None, None):
        options = ", ".join(map(argument, ("encoders", "space", "trials", "repeats")))
        raise InputError(f"icpc2022 has nothing to tune. Leave out {options}.")
    return _PAPER, Validation(seed=seed), {}


def compare(
    study: Study, search: Search, validation: Validation, runner: Runner, store: Store
) -> dict[str, pd.DataFrame]:
    tables = {level: study_table(study, level) for level in study.ready_made}
    scores, importance = [], []
    for (level, labels, scheme), (their_scores, their_shares) in PUBLISHED.items():
        setting = {
            "level": level,
            "labels": labels,
            "scheme": scheme,
            "available": labels in tables.get(level, ()),
        }
        ours: dict[str, float] = {}
        shares = np.full(len(GROUPS), np.nan)
        if setting["available"]:
            plan = make_plan(
                _training_table(tables[level], labels).dataset(), replace(validation, scheme=scheme)
            )
            ours, shares = _run(plan, runner, f"{level}, {labels}, new {scheme}")
        published = {f"published_{metric}": value for metric, value in zip(SCORES, their_scores, strict=True)}
        scores.append(setting | published | ours)
        for group, theirs, share in zip(GROUPS, their_shares, shares, strict=True):
            importance.append(setting | {"group": group, "published": theirs, "impurity_share": share})
    return {"scores": pd.DataFrame(scores), "importance": pd.DataFrame(importance)}


def _training_table(table: pd.DataFrame, labels: str) -> TrainingTable:
    table = table.drop(columns={"initial", "revised"} - {labels}, errors="ignore")
    return TrainingTable(
        table, *labels_of(Target(labels), table[labels]), choose_inputs(table, labels, Columns(), _PAPER)
    )


def _run(plan: Plan, runner: Runner, stage: str) -> tuple[dict[str, float], Floats]:
    per_fold, shares = zip(
        *runner.run(stage, [partial(_run_fold, plan, fold) for fold in plan.folds]), strict=True
    )
    (given,), labels = gather_predictions(plan, per_fold), plan.data.labels
    balanced = balanced_metrics(labels, given.predicted, plan.fold_numbers()[0], plan.validation.seed)
    return plan.data.kind.metrics(labels, given) | balanced, np.mean(shares, axis=0)


def _run_fold(plan: Plan, fold: OuterFold) -> tuple[Predictions, Floats]:
    tuned, given = predict_fold(plan, fold, families_named(_PAPER.models, plan.data.kind), _PAPER)
    return given, group_impurity(tuned.ensemble, plan.data.paper_groups, GROUPS)
