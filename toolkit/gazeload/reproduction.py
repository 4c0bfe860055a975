"""The ICPC paper's ensemble and protocol, run on its data and set beside its Tables 3 and 4."""

import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from gazeload.datasets.catalogue import get_dataset
from gazeload.datasets.icpc2022_published import GROUPS, PUBLISHED, SCORES
from gazeload.errors import InputError, as_input_errors
from gazeload.feature_tables import Columns, study_table
from gazeload.inputs import choose_inputs
from gazeload.store.location import Store
from gazeload.store.runs import publish
from gazeload.study.folder import read_study
from gazeload.tables.reading import PathArg
from gazeload.tables.writing import check_folder_destination, write_table
from gazeload.targets import Target, labels_of
from gazeload.training import TrainingTable
from gazeload_pipelines.arrays import Floats
from gazeload_pipelines.evaluation import gather_predictions, predict_fold
from gazeload_pipelines.families import families_named
from gazeload_pipelines.importance import group_impurity
from gazeload_pipelines.metrics import Predictions, balanced_metrics, plain_metrics
from gazeload_pipelines.options import Search, Validation
from gazeload_pipelines.parallel import Progress, Runner
from gazeload_pipelines.plan import OuterFold, Plan, make_plan

_PAPER = Search(models=["paper"], relative=False)


@dataclass(frozen=True, kw_only=True, eq=False)
class Reproduction:
    """Both tables have a row per level, label set and scheme; `importance` also per group.

    `available` is False, and our figures are missing, where the authors' table was not in the package.
    """

    run_id: str
    scores: pd.DataFrame
    importance: pd.DataFrame


@as_input_errors()
def reproduce(
    name: str,
    *,
    source: PathArg | None = None,
    seed: int = 0,
    out: PathArg | None = None,
    store: PathArg | None = None,
    jobs: int | None = None,
    progress: Progress | None = None,
) -> Reproduction:
    """Rerun a paper on its own data. `source` is as in `get_dataset`."""
    if name != "icpc2022":
        raise InputError(f"Unknown paper '{name}'. Use: icpc2022.")
    runner, location = Runner(jobs, progress), Store.at(store)
    if out is not None:
        check_folder_destination(Path(out))
    with tempfile.TemporaryDirectory() as scratch:
        study = read_study(get_dataset(name, Path(scratch, name), source=source, progress=progress))
        tables = {level: study_table(study, level) for level in study.ready_made}
    location.ensure()
    scores, importance = _compare(tables, seed, runner)

    def write(folder: Path) -> None:
        write_table(scores, folder / "scores.csv")
        write_table(importance, folder / "importance.csv")

    figures = {f"{row.level}-{row.labels}-{row.scheme}": row._asdict() for row in scores.itertuples(False)}
    run_id = publish(location, f"reproduction of {name}", {"seed": seed}, figures, write, out)
    return Reproduction(run_id=run_id, scores=scores, importance=importance)


def _compare(tables: dict[str, pd.DataFrame], seed: int, runner: Runner) -> tuple[pd.DataFrame, pd.DataFrame]:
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
                _training_table(tables[level], labels).dataset(), Validation(scheme=scheme, seed=seed)
            )
            ours, shares = _run(plan, runner, f"{level}, {labels}, new {scheme}")
        published = {f"published_{metric}": value for metric, value in zip(SCORES, their_scores, strict=True)}
        scores.append(setting | published | ours)
        for group, theirs, share in zip(GROUPS, their_shares, shares, strict=True):
            importance.append(setting | {"group": group, "published": theirs, "impurity_share": share})
    return pd.DataFrame(scores), pd.DataFrame(importance)


def _training_table(table: pd.DataFrame, labels: str) -> TrainingTable:
    table = table.drop(columns={"initial", "revised"} - {labels}, errors="ignore")
    return TrainingTable.of(
        table, *labels_of(Target(labels), table[labels]), choose_inputs(table, labels, Columns(), _PAPER)
    )


def _run(plan: Plan, runner: Runner, stage: str) -> tuple[dict[str, float], Floats]:
    per_fold, shares = zip(
        *runner.run(stage, [partial(_run_fold, plan, fold) for fold in plan.folds]), strict=True
    )
    (given,), labels = gather_predictions(plan, per_fold), plan.data.labels
    balanced = balanced_metrics(labels, given.predicted, plan.fold_numbers()[0], plan.validation.seed)
    return balanced | plain_metrics("binary", labels, given), np.mean(shares, axis=0)


def _run_fold(plan: Plan, fold: OuterFold) -> tuple[Predictions, Floats]:
    tuned, given = predict_fold(plan, fold, families_named(_PAPER.models, binary=True), _PAPER)
    return given, group_impurity(tuned.predictor, plan.data.groups, GROUPS)
