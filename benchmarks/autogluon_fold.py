"""Fit AutoGluon with five bagged folds on one thread, for automl.py. It runs in AutoGluon's own environment.

python autogluon_fold.py FOLDER binary|regression

FOLDER has train.parquet and test.parquet, and gets scores.json.
"""

import json
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from autogluon.tabular import TabularPredictor

MODELS = {"GBM": [{"extra_trees": True}, {}], "CAT": {}, "XGB": {}, "RF": {}, "XT": {}, "LR": {}}


def main(folder: Path, problem: str) -> None:
    train = pd.read_parquet(folder / "train.parquet")
    test = pd.read_parquet(folder / "test.parquet")
    metric = "log_loss" if problem == "binary" else "root_mean_squared_error"
    start = time.process_time()
    with tempfile.TemporaryDirectory() as scratch:
        predictor = TabularPredictor("label", problem, metric, path=scratch, verbosity=0)
        predictor.fit(
            train,
            hyperparameters=MODELS,
            num_bag_folds=5,
            num_stack_levels=0,
            num_cpus=1,
            ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
            raise_on_model_failure=True,
        )
        scores = predictor.predict_proba(test)[1] if problem == "binary" else predictor.predict(test)
    outcome = {"scores": scores.tolist(), "cpu_seconds": time.process_time() - start}
    (folder / "scores.json").write_text(json.dumps(outcome))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
