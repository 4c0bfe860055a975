"""How often an experiment claims a difference between two models, in simulated studies.

One model reads only the pupil's features, and the other only the saccades'. Both groups are drawn in the same
way and tell the label equally well, so neither model is the better, except in the kind "unequal".
"""

import argparse
import logging
from functools import partial

import numpy as np
import pandas as pd

from gazeload import Search, Target, Validation
from gazeload.api.tune_preparing import Preparer
from gazeload.api.tune_request import TuneRequest
from gazeload_base.wording import SIGNIFICANCE_LEVEL
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.search.options import families_for
from gazeload_pipelines.validation.evaluation import bootstrap_of
from gazeload_pipelines.validation.outer_folds import gather_predictions, predict_fold
from gazeload_pipelines.validation.paired_tests import paired_test, variance_inflation
from simulated_tables import simulated_table

# Each kind's model, scheme, folds and lines in a trial, and the label's effect on the pupil and the saccades.
KINDS = {
    "no signal": ("logistic", "participant", 3, 1, 0.0, 0.0),
    "weak signal": ("logistic", "participant", 3, 1, 0.3, 0.3),
    "strong signal": ("logistic", "participant", 3, 6, 0.8, 0.8),
    "boosted trees": ("lightgbm", "participant", 3, 1, 0.5, 0.5),
    "new tasks": ("logistic", "task", 4, 1, 0.5, 0.5),
    "unequal": ("logistic", "participant", 3, 6, 0.8, 0.4),
}
_TELLING_MEASURES = 3


def study(kind: str, seed: int) -> dict:
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    model, scheme, folds, lines, *effects = KINDS[kind]
    table = simulated_table([], seed, lines=lines)
    groups = ("pupil", "saccade")
    table = table.drop(columns=["pupil__response__mean", *table.filter(regex="^(code|scanpath)__")])
    for group, effect in zip(groups, effects, strict=True):
        for number in range(_TELLING_MEASURES):
            table[f"{group}__measure_{number}__mean"] += effect * table["hard"]
    # Which of the sums count as time depends on the draw, and would make the groups unlike.
    table = table.drop(columns=table.filter(regex="measure_0__sum"))

    preparer = Preparer(Runner(1))
    draws = []
    for group in groups:
        search = Search(models=[model], trials=1, features=f"only {group}", relative=False)
        validation = Validation(scheme=scheme, folds=folds, seed=seed)
        plan = preparer.prepare(TuneRequest(table, Target("hard"), validation=validation, search=search)).plan
        families = families_for(search, plan.data)
        by_fold = [predict_fold(plan, fold, families, search)[1] for fold in plan.folds]
        bootstrap = bootstrap_of(plan)
        predictions = gather_predictions(plan, by_fold)
        draws.append(bootstrap.metrics(plan.data.kind, plan.data.labels, predictions)["auc"])

    test = paired_test(*draws, bootstrap, variance_inflation(plan))
    uncorrected = paired_test(*draws, bootstrap, inflation=1)
    return {
        "kind": kind,
        "claimed": test.p <= SIGNIFICANCE_LEVEL,
        "without the correction": uncorrected.p <= SIGNIFICANCE_LEVEL,
        "auc": np.mean([values[0] for values in draws]),
        "difference": test.difference,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--studies", type=int, default=60, help="of each kind")
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    jobs = []
    for kind in given.kinds:
        first_seed = given.first_seed + list(KINDS).index(kind) * given.studies
        jobs += [partial(study, kind, first_seed + number) for number in range(given.studies)]
    table = pd.DataFrame(Runner(given.jobs).run("Simulated studies", jobs))
    totals = {"claimed": "sum", "without the correction": "sum", "auc": "mean", "difference": "mean"}
    print(f"Of {given.studies} simulated studies each:")
    print(table.groupby("kind", sort=False).agg(totals).round(3).to_string())


if __name__ == "__main__":
    main()
