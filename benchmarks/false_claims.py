"""How often the verdict is "Yes" on simulated studies where gaze adds nothing, and on some where it does.

Most have 18 readers and 8 tasks of 6 lines. The studies of a kind take turns with the schemes that apply.
"""

import argparse
import logging
from functools import partial

import numpy as np
import pandas as pd

from gazeload import Columns, Search, Target, Validation
from gazeload.modelling.training import load_training_table
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.validation.evaluation import evaluate
from gazeload_pipelines.validation.plan import make_plan
from simulated_tables import simulated_participants, simulated_table

_ALL = ["reader", "code", "time and code"]
# Both new takes five times as long, so it has one turn in ten.
_SCHEMES = [*[("participant", 4), ("task", 4)] * 4, ("participant", 4), ("participant-task", 3)]
# Each kind's causes, its schemes with their folds, and the schemes under which nothing can be predicted.
KINDS = {
    "no signal": ([], _SCHEMES, {"participant", "task", "participant-task"}),
    "reader": (["reader"], _SCHEMES, {"participant", "participant-task"}),
    "code": (["code"], _SCHEMES, {"task", "participant-task"}),
    "time and code": (["time and code"], _SCHEMES, set()),
    "one label a participant": (["coin"], [("participant", None), ("participant", 4)], {"participant"}),
    "gaze": ([*_ALL, "gaze"], _SCHEMES, set()),
    "all but gaze": (_ALL, _SCHEMES, set()),
    "habit": ([*_ALL, "habit"], _SCHEMES, set()),
    "three classes": (_ALL, _SCHEMES, set()),
    "participant level": ([], [("participant", 5)], {"participant"}),
    "chosen tasks": ([], [("participant", 5)], set()),
}


def study(kind: str, number: int, first_seed: int, trials: int) -> dict:
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    causes, schemes, without_signal = KINDS[kind]
    (scheme, folds), search, seed = schemes[number % len(schemes)], Search(trials=trials), first_seed + number
    level = "participant" if kind in ("participant level", "chosen tasks") else None
    table = simulated_participants(kind == "chosen tasks", seed) if level else simulated_table(causes, seed)
    if kind == "three classes":
        halves = np.random.default_rng([seed, 1]).choice(["hard", "odd"], len(table))
        table["hard"] = np.where(table["hard"], halves, "easy")
    data = load_training_table(table, Target("hard"), level, Columns(), search, None, None, scheme).dataset()
    metrics = evaluate(
        make_plan(data, Validation(scheme=scheme, folds=folds, seed=seed)), search, Runner(1)
    ).metrics
    simple = [one["auc"] for name, one in metrics["baselines"].items() if name != "context"]
    row = {
        "kind": kind,
        "scheme": scheme,
        "yes": metrics["beats_baselines"],
        "gain": metrics["baselines"]["context"]["difference"]["value"],
        "null_auc": metrics["auc"] if scheme in without_signal else None,
        "lead": metrics["auc"] - max(simple),
    }
    print(pd.Series(row).to_json(double_precision=4), flush=True)
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--studies", type=int, default=40, help="of each kind")
    parser.add_argument("--trials", type=int, default=4, help="in each fold; `tune` has 12")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    jobs = [
        partial(study, kind, number, given.first_seed, given.trials)
        for kind in given.kinds
        for number in range(given.studies)
    ]
    table = pd.DataFrame(Runner(given.jobs).run("Simulated studies", jobs)).astype({"null_auc": float})
    totals = {"yes": "sum", "gain": "mean", "null_auc": "mean", "lead": "mean"}
    print(f"\nOf {given.studies} simulated studies each:")
    print(table.groupby("kind", sort=False).agg(totals).round(3).to_string())


if __name__ == "__main__":
    main()
