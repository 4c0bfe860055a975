import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import gazeload
from gazeload.cli.console import progress_bars
from support import command

PLUGIN = """
import numpy as np
from optuna.distributions import FloatDistribution
from sklearn.base import BaseEstimator, ClassifierMixin

import gazeload


@gazeload.measure(group="mine", inputs=["duration_ms"])
def squared(gaze):
    return gaze["duration_ms"] ** 2


class Lean(ClassifierMixin, BaseEstimator):
    def __init__(self, gain=1.0):
        self.gain = gain

    def fit(self, X, y):
        self.classes_, self.middle_ = np.unique(y), X[:, 0].mean()
        return self

    def predict_proba(self, X):
        lead = np.tanh(self.gain * (X[:, 0] / (self.middle_ or 1) - 1)) / 2
        return np.column_stack([0.5 - lead, 0.5 + lead])


class Halves(gazeload.ParticipantSplit):
    def __init__(self, n_groups=None, *, random_state=0):
        super().__init__(2, random_state=random_state)


gazeload.register_model("lean", Lean(), {"gain": FloatDistribution(0.1, 5)})
gazeload.register_scheme("halves", Halves)
"""


def test_the_demo_ends_with_scores_importances_and_commands_that_work(run):
    demo = subprocess.run(
        command("demo", "--jobs", 1), capture_output=True, text=True, encoding="utf-8", check=True
    )
    assert "on simulated data" in demo.stdout
    assert demo.stdout.count("? Yes.") == 3
    assert "5/5" in demo.stderr
    assert "Warning" not in demo.stderr
    assert pd.read_csv("gazeload-demo/results/importance.csv")["group"][0] == "pupil"
    steps = {
        shlex.split(line)[0]: shlex.split(line) for line in re.findall(r"^  gazeload (.*)", demo.stdout, re.M)
    }
    assert list(steps) == ["predict", "serve", "importance", "ui"]
    assert run(*steps["predict"])[0] == 0
    assert len(pd.read_csv(steps["predict"][-1])) == 12 * 6 * 6


def test_a_missing_openmp_is_told_in_one_line():
    Path("lightgbm.py").write_text("raise OSError('dlopen: Library not loaded: @rpath/libomp.dylib')")
    Path("table.csv").touch()
    ended = subprocess.run(
        command("tune", "table.csv", "--target", "a"), capture_output=True, text=True, check=False
    )
    assert (ended.returncode, len(ended.stderr.splitlines())) == (1, 1)
    assert "brew install libomp" in ended.stderr


def test_help_imports_no_heavy_library():
    script = "import sys, gazeload.cli; print({'numpy', 'pandas', 'sklearn', 'mlflow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_commands_before_tuning_load_no_library_of_learning():
    modules = "gazeload.import_study, gazeload.extract_features, gazeload.check"
    script = f"import sys, gazeload; {modules}; print({{'sklearn', 'optuna', 'mlflow'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_simulate_features_tune_importance_and_predict(run, store):
    assert run("simulate", "s", "--participants", 4, "--tasks", 3, "--signal", "saccade", "--seed", 1)[0] == 0
    assert (
        run("features", "s", "--level", "fragment", "--out", "f.csv", "--set", "fixation.long_ms=0")[0] == 0
    )
    table = pd.read_csv("f.csv")
    assert table["fixation__long_count__sum"].equals(table["fixation__count__sum"])
    options = ["--model", "lasso", "--no-relative", "--trials", 1, "--folds", 2, "--jobs", 1]
    options += ["--no-report", "--store", store]
    status, output, _ = run(
        "tune", "f.csv", "--target", "demanding", "--register", "cli", "--out", "o", *options
    )
    assert status == 0
    assert "AUC" in output
    assert "report.html" not in output
    assert "gazeload report" in output
    run_id = json.loads(Path("o/metrics.json").read_text())["study"]["run_id"]
    assert "when dropped" in " ".join(run("importance", run_id, "--jobs", 1, "--store", store)[1].split())
    assert run("predict", "cli", "f.csv", "--out", "p.csv", "--store", store)[0] == 0
    assert len(pd.read_csv("p.csv")) == len(table)
    assert "would be overwritten" in run("predict", "cli", "f.csv", "--out", "f.csv", "--store", store)[2]


def test_the_list_of_features(run):
    status, output, _ = run("features", "--list")
    assert status == 0
    assert all(name in output for name in gazeload.list_features()["measure"])


def test_a_plugin_reaches_the_workers_and_is_needed_to_load_its_model(run, simulated, store):
    Path("lab.py").write_text(PLUGIN)
    options = ["--model", "lean", "--scheme", "halves", "--trials", 2, "--jobs", 2, "--register", "lean"]
    options += ["--no-relative", "--no-report", "--out", "o", "--store", store]
    tune = ["tune", simulated, "--target", "demanding", *options]
    subprocess.run(command("--plugin", "lab.py", *tune), check=True)
    assert "mine" in set(pd.read_csv("o/importance.csv")["group"])
    assert len(pd.read_csv("o/folds.csv")) == 2
    predict = ["predict", "lean", simulated, "--out", "p.csv", "--store", store]
    assert "not trusted: lab.Lean" in run(*predict)[2]
    assert run("--plugin", "lab.py", *predict)[0] == 0
    assert pd.read_csv("p.csv")["score"].nunique() > 1


def rewrite(name, change):
    change(pd.read_csv(f"study/{name}.csv")).to_csv(f"study/{name}.csv", index=False)


@pytest.mark.parametrize(
    ("name", "change", "target", "message"),
    [
        (
            "fixations",
            lambda t: t.drop(columns="onset_ms"),
            "demanding",
            "fixations.csv lacks the column 'onset_ms'",
        ),
        ("fixations", lambda t: t, "tiring", "Unknown target 'tiring'. study has: demanding"),
        (
            "fixations",
            lambda t: t.iloc[[0, 1, 2, 1]],
            "demanding",
            "fixations.csv, rows 3 and 5: duplicate key",
        ),
        (
            "fixations",
            lambda t: t.assign(duration_ms=t["duration_ms"].mask(t.index == 4, -20)),
            "demanding",
            "fixations.csv, row 6, column 'duration_ms': '-20' is a negative duration",
        ),
        ("trials", lambda t: t.assign(understood=1), "understood", "'understood' has only one class"),
        ("fixations", lambda t: t.query("participant < 'P03'"), "demanding", "Too few participants"),
    ],
    ids=["missing column", "unknown target", "duplicate keys", "negative duration", "one class", "too few"],
)
def test_a_mistake_gets_one_message_and_leaves_no_output(run, simulated, name, change, target, message):
    shutil.copytree(simulated, "study")
    rewrite(name, change)
    status, output, errors = run("tune", "study", "--target", target, "--out", "out", "--register", "model")
    (error,) = [line for line in errors.splitlines() if not line.startswith(("Note: ", "Warning: "))]
    assert (status, output) == (1, "")
    assert error.startswith("Error: ")
    assert message in error
    assert [path.name for path in Path().iterdir()] == ["study"]


def test_a_log_tells_the_time_that_is_left(capsys):
    now = [0]
    with progress_bars(lambda: now[0]) as progress:
        for now[0], done in [(0, 0), (18, 1), (19, 2), (1800, 100), (3600, 201)]:
            progress("Tuning", done, 201)
    assert capsys.readouterr().err.splitlines() == [
        "Tuning: 0/201",
        "Tuning: 1/201, about 60 min left",
        "Tuning: 100/201, about 30 min left",
        "Tuning: 201/201",
    ]
