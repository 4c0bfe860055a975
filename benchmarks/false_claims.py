"""How often a model is said to predict simulated labels that nothing could predict under its scheme.

Most studies have 18 readers and 8 tasks of 6 lines. planted_evidence.py does the same for the test.
"""

import argparse
import logging
from functools import partial

import pandas as pd

from gazeload import Columns, Search, Target, Validation
from gazeload.tables.training_table import load_training_table
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.validation.evaluation import evaluate
from gazeload_pipelines.validation.plan import make_plan
from simulated_tables import simulated_participants, simulated_table

_READERS, _TASKS, _BOTH = ("participant", 4), ("task", 4), ("participant-task", 3)
# Each kind's causes, and the schemes with their folds that take turns. Both new takes five times as long.
KINDS = {
    "no signal": ([], [*[_READERS, _TASKS] * 4, _READERS, _BOTH]),
    "reader": (["reader"], [_READERS]),
    "code": (["code"], [_TASKS]),
    "one label a participant": (["coin"], [("participant", None), _READERS]),
    "participant level": ([], [("participant", 5)]),
    "chosen tasks": ([], [("participant", 5)]),
}


def study(kind: str, number: int, first_seed: int, trials: int) -> dict:
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    causes, schemes = KINDS[kind]
    (scheme, folds), search, seed = schemes[number % len(schemes)], Search(trials=trials), first_seed + number
    level = "participant" if kind in ("participant level", "chosen tasks") else None
    table = simulated_participants(kind == "chosen tasks", seed) if level else simulated_table(causes, seed)
    data = load_training_table(table, Target("hard"), level, Columns(), search, None, None, scheme).dataset()
    plan = make_plan(data, Validation(scheme=scheme, folds=folds, seed=seed))
    metrics = evaluate(plan, search, Runner(1)).metrics
    row = {"kind": kind, "yes": metrics["baselines"]["chance"]["beaten"], "auc": metrics["auc"]}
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
    table = pd.DataFrame(Runner(given.jobs).run("Simulated studies", jobs))
    totals = {"yes": "sum", "auc": ["mean", "sem"]}
    print(f"\nOf {given.studies} simulated studies each:")
    print(table.groupby("kind", sort=False).agg(totals).round(3).to_string())


if __name__ == "__main__":
    main()
