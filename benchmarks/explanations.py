"""On simulated tables: do the planted features lead with their signs, and does noise ever gain?

python benchmarks/explanations.py [--studies 20] [--seed 0] [--lines 1]
"""

import argparse

import numpy as np
import pandas as pd

from gazeload import Columns, Search, Target, Validation
from gazeload.analysis.feature_importance import importance_tables
from gazeload.tables.training_table import load_training_table
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.validation.evaluation import evaluate
from gazeload_pipelines.validation.plan import make_plan


def simulated_table(seed: int, lines: int) -> pd.DataFrame:
    """24 participants read 10 tasks. Two features of opposite signs tell the label, and 60 are noise."""
    rng = np.random.default_rng(seed)
    keys = {"participant": range(24), "task": range(10), "line": range(1, lines + 1)}
    table = pd.MultiIndex.from_product(keys.values(), names=keys).to_frame(index=False)
    pupil, saccade, time = rng.normal(size=(3, len(table)))
    leaning = rng.normal(0, 0.5, 24)[table["participant"]] + rng.normal(0, 0.5, 10)[table["task"]]
    table["hard"] = (leaning + pupil - saccade + rng.logistic(size=len(table)) > 0.5).astype(int)
    features = {"pupil__size__mean": pupil, "saccade__amplitude__mean": saccade}
    features |= {"fixation__duration__sum": np.exp(6 + time / 2)}
    features |= {f"noise__n{number}__mean": rng.normal(size=len(table)) for number in range(60)}
    if lines == 1:
        table = table.drop(columns="line")
    return table.join(pd.DataFrame(features))


def outcome(seed: int, lines: int, jobs: int) -> dict[str, float]:
    training = load_training_table(
        simulated_table(seed, lines), Target("hard"), None, Columns(), Search(), None
    )
    plan = make_plan(training.dataset(), Validation(folds=6, seed=seed))
    found = evaluate(plan, Search(trials=6), Runner(jobs))
    measures = importance_tables(found.shap, training.inputs, found.predictions["fold"])["measure_importance"]
    leaders, groups = measures.head(2).set_index("group")["direction"], found.importance.set_index("group")
    total = (found.shap.base + found.shap.values.sum(axis=1))[:, 0]
    return {
        "planted lead, rightly signed": np.sign(leaders).to_dict() == {"pupil": 1, "saccade": -1},
        "both planted groups gain": (groups.loc[["pupil", "saccade"], "gain_low"] > 0).all(),
        "noise gains": groups.loc["noise", "gain_low"] > 0,
        "noise's share": groups.loc["noise", "share"],
        "largest gap to the score": np.abs(total - found.predictions["score"]).max(),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"studies": 20, "seed": 0, "lines": 1, "jobs": -1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    given = parser.parse_args()
    seeds = range(given.seed, given.seed + given.studies)
    outcomes = pd.DataFrame(outcome(seed, given.lines, given.jobs) for seed in seeds)
    print(outcomes.agg(["sum", "mean", "max"]).T.to_string())
