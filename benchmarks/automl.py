"""The search beside an untuned average and AutoGluon, on public tables: mean AUC or R² of 3 outer folds.

    python benchmarks/automl.py FOLDER --autogluon ENVIRONMENT/bin/python

AutoGluon needs an environment of its own, with `autogluon.tabular[lightgbm,catboost]` and `xgboost-cpu`.
All methods get the same folds and one thread. FOLDER keeps each outcome, so a second run adds to the first.
"""

import argparse
import json
import logging
import os
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

import gazeload
from public_tables import DEVELOPMENT, SET_ASIDE, Table


@dataclass(frozen=True)
class Split:
    train: pd.DataFrame
    labels: pd.Series
    groups: np.ndarray
    test: pd.DataFrame
    is_binary: bool


def timed(estimator, split: Split, folder: Path, **fit_options) -> None:
    start = time.process_time()
    with threadpool_limits(1):
        estimator.fit(split.train, split.labels, **fit_options)
        scores = (
            estimator.predict_proba(split.test)[:, 1] if split.is_binary else estimator.predict(split.test)
        )
    outcome = {"scores": scores.tolist(), "cpu_seconds": time.process_time() - start}
    (folder / "scores.json").write_text(json.dumps(outcome))


def our_search(split: Split, folder: Path, trials: int | None = None) -> None:
    estimator = gazeload.GazeClassifier if split.is_binary else gazeload.GazeRegressor
    timed(estimator(trials=trials), split, folder, groups=split.groups)


def untuned_average(split: Split, folder: Path) -> None:
    if split.is_binary:
        booster, forest = LGBMClassifier, ensemble.RandomForestClassifier
        linear, average = linear_model.LogisticRegression(max_iter=1000), ensemble.VotingClassifier
        average = partial(average, voting="soft")
    else:
        booster, forest = LGBMRegressor, ensemble.RandomForestRegressor
        linear, average = linear_model.Ridge(), ensemble.VotingRegressor
    members = [
        ("lightgbm", booster(n_jobs=1, verbose=-1, random_state=0)),
        ("forest", forest(300, min_samples_leaf=2, random_state=0)),
        ("linear", make_pipeline(StandardScaler(), linear)),
    ]
    numbers = SimpleImputer(strategy="median", add_indicator=True)
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    encoder = make_column_transformer((numbers, make_column_selector(dtype_include="number")), remainder=text)
    timed(make_pipeline(encoder, average(members)), split, folder)


def autogluon(split: Split, folder: Path, python: str) -> None:
    split.train.assign(label=split.labels).to_parquet(folder / "train.parquet")
    split.test.to_parquet(folder / "test.parquet")
    script = Path(__file__).with_name("autogluon_fold.py")
    problem = "binary" if split.is_binary else "regression"
    one_thread = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": ""}
    subprocess.run([python, script, folder, problem], env=os.environ | one_thread, check=True)


def measure(table: Table, method: Callable[[Split, Path], None], folder: Path, seed: int) -> dict[str, float]:
    features, labels, groups = table.load()
    metric = roc_auc_score if table.is_binary else r2_score
    scores, cpu_seconds = [], 0.0
    for number, (train, test) in enumerate(table.folds(seed)):
        kept = folder / f"fold-{number}" / "scores.json"
        if not kept.exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            parts = features.iloc[train], labels.iloc[train], groups[train], features.iloc[test]
            method(Split(*parts, table.is_binary), kept.parent)
        outcome = json.loads(kept.read_text())
        scores.append(metric(labels.iloc[test], outcome["scores"]))
        cpu_seconds += outcome["cpu_seconds"]
    return {"score": np.mean(scores), "cpu_seconds": cpu_seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--autogluon", metavar="PYTHON")
    parser.add_argument("--methods", nargs="+", default=["default", "60-trials", "average", "autogluon"])
    parser.add_argument("--development", action="store_true", help="use the half that is not set aside")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    methods = {
        "default": our_search,
        "60-trials": partial(our_search, trials=60),
        "average": untuned_average,
        "autogluon": partial(autogluon, python=given.autogluon),
    }
    rows = []
    for table in DEVELOPMENT if given.development else SET_ASIDE:
        for name in given.methods:
            folder = given.folder / f"seed-{given.seed}" / table.source / name
            rows.append(
                {"table": table.source, "method": name, **measure(table, methods[name], folder, given.seed)}
            )
    results = pd.DataFrame(rows).pivot(index="table", columns="method")
    results.loc["mean"] = results.mean()
    print(results.round(4).to_string())


if __name__ == "__main__":
    main()
