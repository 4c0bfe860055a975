"""The ICPC paper's ensemble and protocol, run on its data and set beside its Tables 3 and 4."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from gazeload.datasets.papers.icpc2022_published import GROUPS, PUBLISHED, SCORES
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
