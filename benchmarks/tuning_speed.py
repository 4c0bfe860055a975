"""Speed on the ICPC 2022 fragments, as ratios.

The default study is set against that of release 0.2, which this takes from git, and against both new. Two
cores are set against one, and `--model paper` against plain scikit-learn.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from imblearn.under_sampling import RandomUnderSampler
from sklearn.feature_selection import SelectKBest, mutual_info_classif
from sklearn.metrics import f1_score
from sklearn.model_selection import LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

import gazeload
from measuring import add_source_option, public_study, tune

_ROOT, _RELEASE = Path(__file__).parents[1], "351d768"


def plain_recipe(table: pd.DataFrame) -> float:
    """The held-out F1 of ten trees, each on an undersample and its 20 best features."""
    features, labels = table.filter(like="__").fillna(0).to_numpy(), table["revised"].to_numpy(dtype=int)
    votes = np.zeros(len(labels))
    for train, test in LeaveOneGroupOut().split(features, groups=table["participant"]):
        for seed in range(10):
            selection = SelectKBest(partial(mutual_info_classif, random_state=seed), k=20)
            member = make_pipeline(selection, DecisionTreeClassifier(random_state=seed))
            member.fit(*RandomUnderSampler(random_state=seed).fit_resample(features[train], labels[train]))
            votes[test] += member.predict(features[test])
    return f1_score(labels, votes > 5)


def our_recipe(table: pd.DataFrame) -> float:
    features, labels = table.filter(like="__").to_numpy(), table["revised"].to_numpy(dtype=int)
    predicted = np.zeros(len(labels))
    for train, test in LeaveOneGroupOut().split(features, groups=table["participant"]):
        ensemble = gazeload.UndersamplingEnsemble(random_state=0).fit(features[train], labels[train])
        predicted[test] = ensemble.predict(features[test])
    return f1_score(labels, predicted)


def paper(study: Path) -> None:
    table, seconds = gazeload.extract_features(study, "fragment"), {}
    for recipe in (plain_recipe, our_recipe):
        start, f1 = time.perf_counter(), recipe(table)
        seconds[recipe] = time.perf_counter() - start
        print(f"{recipe.__name__}, the 15 folds alone on one core: {seconds[recipe]:.1f} s, F1 {f1:.3f}")
    print(f"The folds are {seconds[plain_recipe] / seconds[our_recipe]:.1f} times faster.")
    for jobs in (1, 2):
        cost = tune(study, "--target", "revised", "--model", "paper", "--jobs", jobs)[1]
        ratio = seconds[plain_recipe] / cost.seconds
        print(f"The whole command with --jobs {jobs}: {cost.seconds:.1f} s, {ratio:.1f} times faster.")


def last_release(study: Path) -> None:
    """In turns, as a machine's speed drifts. Each run has a new store and an empty cache."""
    with tempfile.TemporaryDirectory() as scratch:
        archive = subprocess.check_output(["git", "archive", _RELEASE], cwd=_ROOT)
        subprocess.run(["tar", "-x"], input=archive, cwd=scratch, check=True)
        subprocess.run(
            [sys.executable, "-m", "compileall", "-q", scratch, *_ROOT.glob("*/gazeload*")], check=True
        )
        path = os.pathsep.join(str(package.parent) for package in Path(scratch).glob("*/gazeload*"))
        # Release 0.2 does not know the descriptions of labels.
        config = study / "study.toml"
        config.write_text(re.sub(r"\[labels\..*\ndescription.*\n", "", config.read_text("utf-8")), "utf-8")
        costs = {"then": [], "now": []}
        for when in ("then", "now", "now", "then"):
            with patch.dict(os.environ, {"PYTHONPATH": path} if when == "then" else {}):
                costs[when].append(tune(study, "--target", "revised")[1])
            print(f"{when}: {costs[when][-1]}", flush=True)
    then, now = (np.mean([cost.seconds for cost in own]) for own in costs.values())
    print(f"The default study takes {now / then:.2f} times as long as in release 0.2.")
    metrics, both, _ = tune(study, "--target", "revised", "--scheme", "participant-task")
    print(f"Both new takes {both.seconds / now:.1f} times as long as that: {both}")
    print(f"Its balanced F1 is {metrics['balanced_f1']:.3f}, and its AP {metrics['average_precision']:.3f}.")


def cores(study: Path) -> None:
    """Three pairs in turn, as a machine's speed drifts."""
    totals, predictions = {1: 0.0, 2: 0.0}, set()
    for jobs in (1, 2, 2, 1, 1, 2):
        _, cost, out = tune(study, "--target", "revised", "--jobs", jobs)
        totals[jobs] += cost.seconds
        predictions.add((out / "predictions.csv").read_bytes())
        print(f"--jobs {jobs}: {cost.seconds:.1f} s, {cost.cpu_seconds:.1f} s of CPU", flush=True)
    if len(predictions) > 1:
        sys.exit("The predictions depend on --jobs.")
    print(f"Two cores have {totals[1] / totals[2]:.2f} times the speed of one.")


def main() -> None:
    parts = {part.__name__: part for part in (last_release, cores, paper)}
    parser = argparse.ArgumentParser(description=__doc__)
    add_source_option(parser)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    with public_study("icpc2022", arguments.source) as study:
        for name in arguments.parts:
            parts[name](study)


if __name__ == "__main__":
    main()
