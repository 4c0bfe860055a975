"""The default `gazeload tune` against FLAML on the ICPC 2022 fragments: same folds, same CPU time.

FLAML's budget is all the CPU time of our command, though that includes start-up, baselines, explanations and
the final model. It tunes for average precision, on inner folds that are grouped like ours.
"""

import time
import warnings

import numpy as np
import pandas as pd
from flaml import AutoML
from joblib import Parallel, delayed
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

import gazeload
from icpc_scores import figures
from measuring import icpc_parser, public_study, tune

KEYS = ["participant", "task", "fragment"]


def flaml_fold(
    features: pd.DataFrame, rows: pd.DataFrame, scheme: str, fold: int, budget: float, seed: int
) -> tuple[pd.Series, float]:
    """The fold's held-out scores, and the CPU seconds they took."""
    start, test, automl = time.process_time(), rows["fold"] == fold, AutoML()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        automl.fit(
            features[~test].reset_index(drop=True),
            rows["label"][~test].to_numpy(),
            task="classification",
            metric="ap",
            eval_method="cv",
            n_splits=3,
            split_type="group",
            groups=pd.factorize(rows[scheme][~test])[0],
            time_budget=budget,
            n_jobs=1,
            seed=seed,
            verbose=0,
        )
        scores = automl.predict_proba(features[test])[:, 1]
    return pd.Series(scores, rows.index[test]), time.process_time() - start


def main() -> None:
    parser = icpc_parser(__doc__)
    parser.add_argument("--scheme", choices=["participant", "task"], default="participant")
    arguments, results = parser.parse_args(), []
    with public_study("icpc2022", arguments.source) as study:
        tables = {
            name: gazeload.extract_features(study, "fragment", relative=relative).set_index(KEYS)
            for name, relative in (("flaml", False), ("flaml_with_our_features", True))
        }
        for seed in range(arguments.seeds):
            metrics, cost, out = tune(
                study, "--target", "revised", "--seed", seed, "--scheme", arguments.scheme
            )
            rows = pd.read_csv(out / "predictions.csv", dtype=dict.fromkeys(KEYS, str))
            folds = np.unique(rows["fold"])
            print(f"seed {seed}: {pd.Series(figures(metrics, cost)).to_json(double_precision=4)}", flush=True)
            result = {"gazeload_ap": metrics["average_precision"], "gazeload_cpu_s": cost.cpu_seconds}
            for name, table in tables.items():
                features = rows[KEYS].join(table, on=KEYS).filter(like="__")
                scores, seconds = zip(
                    *Parallel(-1)(
                        delayed(flaml_fold)(
                            features, rows, arguments.scheme, fold, cost.cpu_seconds / len(folds), seed
                        )
                        for fold in folds
                    ),
                    strict=True,
                )
                result[f"{name}_ap"] = average_precision_score(rows["label"], pd.concat(scores).sort_index())
                result[f"{name}_cpu_s"] = sum(seconds)
            print(f"seed {seed}: {pd.Series(result).to_json(double_precision=4)}", flush=True)
            results.append(result)
    print(f"\nMeans over the seeds, new {arguments.scheme}:")
    print(pd.DataFrame(results).mean().round(4).to_string())


if __name__ == "__main__":
    main()
