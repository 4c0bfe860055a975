"""Held-out average precision against the number of trials, and FLAML's in the CPU time of 50 of them.

A simulated table is scored on 80 new readers, and a public study on each of its folds. FLAML tunes for
average precision on inner folds that are grouped like ours: once with the table's own features, and once also
with those that we derive within each trial.
"""

import argparse
import logging
import time
import warnings
from collections.abc import Iterator
from functools import partial

import pandas as pd
from flaml import AutoML
from sklearn.metrics import average_precision_score

from gazeload import Columns, ParticipantSplit, Search, Target, Validation
from gazeload.training.building import load_training_table
from gazeload_pipelines.data.dataset import Dataset
from gazeload_pipelines.data.schemes import Scheme
from gazeload_pipelines.execution.journal import Entry, Logbook
from gazeload_pipelines.execution.parallel import Runner
from gazeload_pipelines.search.choice import search_models
from gazeload_pipelines.search.options import families_for
from gazeload_pipelines.validation.plan import make_plan
from measuring import public_study
from simulated_tables import POOR_DEFAULTS, poor_defaults_table

_STUDIES = {
    "icpc2022": [("revised", "participant", 5)],
    "fse2024": [("comprehension", "participant", 4), ("difficulty", "task", 7)],
}


class _Remembering(Logbook):
    """A shorter search is the start of a longer one, so no trial is fitted twice."""

    def __init__(self) -> None:
        self._entries: list[Entry] = []

    def entries(self) -> list[Entry]:
        return self._entries

    def add(self, entry: Entry) -> None:
        self._entries.append(entry)


def dataset(data: object, target: str) -> Dataset:
    return load_training_table(data, Target(target), None, Columns(), Search(), None).dataset()


def flaml(
    train: Dataset, test: Dataset, columns: list[str], scheme: type[Scheme], seconds: float, seed: int
) -> float:
    automl = AutoML()
    with warnings.catch_warnings(action="ignore"):
        automl.fit(
            train.features[columns].reset_index(drop=True),
            train.labels.astype(int),
            task="classification",
            metric="ap",
            eval_method="cv",
            n_splits=3,
            split_type="group",
            groups=pd.factorize(scheme.units(train.keys).iloc[:, 0])[0],
            time_budget=seconds,
            n_jobs=1,
            seed=seed,
            verbose=0,
        )
        return average_precision_score(test.labels, automl.predict_proba(test.features[columns])[:, 1])


def curve(about: dict, train: Dataset, test: Dataset, scheme: type[Scheme], seed: int, most: int) -> dict:
    families, logbook, row = families_for(Search(), train), _Remembering(), dict(about)
    for name, trials in {"50": 50, "defaults": len(families), "12": 12, str(most): most}.items():
        start, search = time.process_time(), Search(trials=trials)
        predictor = search_models(train, scheme, families, search, seed, logbook).predictor
        row[name] = average_precision_score(test.labels, predictor.score(test.features))
        row.setdefault("cpu_s", time.process_time() - start)
    own = [name for name in train.features if name not in train.relative]
    row["flaml"] = flaml(train, test, own, scheme, row["cpu_s"], seed)
    if train.relative:
        row["flaml_relative"] = flaml(train, test, list(train.features), scheme, row["cpu_s"], seed)
    print(pd.Series(row).to_json(double_precision=3), flush=True)
    return row


def cases(given: argparse.Namespace) -> Iterator[tuple]:
    for kind in POOR_DEFAULTS:
        for seed in range(given.seed, given.seed + given.tables):
            train, test = poor_defaults_table(kind, seed), poor_defaults_table(kind, 10_000 + seed, 80)
            about = {"data": kind, "ceiling": average_precision_score(test["hard"], test["odds"])}
            yield about, dataset(train, "hard"), dataset(test, "hard"), ParticipantSplit, seed
    for name, settings in _STUDIES.items():
        with public_study(name, getattr(given, name)) as study:
            for target, scheme, folds in settings:
                plan = make_plan(
                    dataset(study, target), Validation(scheme=scheme, folds=folds, seed=given.seed)
                )
                for fold in plan.folds:
                    parts = plan.data.take(fold.train), plan.data.take(fold.test)
                    yield {"data": f"{name}, {target}, new {scheme}"}, *parts, plan.scheme, fold.seed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in _STUDIES:
        parser.add_argument(
            f"--{name}", metavar="DIR", help="a copy of the authors' repository; default: download"
        )
    parser.add_argument("--tables", type=int, default=5, help="of each simulated kind")
    parser.add_argument("--most", type=int, default=200, help="the largest number of trials")
    parser.add_argument("--seed", type=int, default=100)
    given = parser.parse_args()
    logging.getLogger("gazeload").setLevel(logging.ERROR)
    table = pd.DataFrame(Runner().run("Searches", [partial(curve, *one, given.most) for one in cases(given)]))
    print(f"\n{table.groupby('data', sort=False).mean().round(3).to_string()}")


if __name__ == "__main__":
    main()
