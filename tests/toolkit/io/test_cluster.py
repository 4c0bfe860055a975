"""Dask, PostgreSQL and a tracking server, all real."""

import sys
from pathlib import Path

import dask
import optuna
import psutil
import pytest
from pandas.testing import assert_frame_equal

import gazeload
from gazeload import Search
from gazeload.io import dask_runner
from gazeload.io.plugins import load_plugin
from journals import assert_one_whole_study, kept_trials
from servers import dask_cluster, mlflow_server, postgresql
from support import QUICK, feature_table, free_port

# The workers can't import this file, as they are in another folder.
PLUGIN = """
import os
from pathlib import Path

from optuna.distributions import FloatDistribution
from sklearn.linear_model import LogisticRegression

import gazeload

FOLDER = Path.cwd()


@gazeload.measure(group="mine", statistics=["max"])
def process(gaze):
    return gaze["duration_ms"] * 0 + os.getpid()


class Mortal(LogisticRegression):
    def fit(self, X, y):
        with open(FOLDER / "fits", "a") as log:
            print(f"<{os.getpid()}>", file=log)
        # In the middle of a fold's second trial.
        if (FOLDER / "fits").read_text().count(f"<{os.getpid()}>") == 5:
            try:
                (FOLDER / "doom").unlink()
                os.kill(os.getpid(), 9)
            except FileNotFoundError:
                pass
        return super().fit(X, y)


gazeload.register_model("mortal", Mortal(solver="liblinear"), {"C": FloatDistribution(0.01, 3, log=True)})
"""


@pytest.fixture(scope="module")
def cluster():
    with dask_cluster() as started:
        yield started


def test_an_experiment_gives_the_same_leaderboard_on_a_cluster(cluster):
    grid = {
        "data": feature_table(),
        "target": "hard",
        "model": ["logistic", "lasso"],
        "trials": 1,
        "folds": 2,
    }
    there = gazeload.run(grid, store="there", scheduler=cluster[0]).leaderboard
    here = gazeload.run(grid, store="here", jobs=1).leaderboard
    assert_frame_equal(there.loc[:, :"gaze_tells"], here.loc[:, :"gaze_tells"], check_exact=True)
    assert len(kept_trials("there")) == 6, "the workers' trials were relayed"


@pytest.fixture
def plugin(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("cluster_plugin.py").write_text(PLUGIN)
    load_plugin(Path("cluster_plugin.py"))
    yield
    del sys.modules["cluster_plugin"]


@pytest.mark.parametrize("level", ["fixation", "trial"])
def test_workers_compute_the_same_features(cluster, plugin, simulated, level):
    address, workers = cluster
    spread = gazeload.extract_features(simulated, level, scheduler=address)
    (process,) = spread.filter(like="mine__")
    assert set(spread.pop(process)) <= {worker.pid for worker in workers}
    assert_frame_equal(
        spread, gazeload.extract_features(simulated, level).drop(columns=process), check_exact=True
    )


def test_a_worker_with_another_library_is_refused(cluster, store, monkeypatch):
    installation = dask_runner.installation() | {"scikit-learn": "0.1"}
    monkeypatch.setattr(dask_runner, "installation", lambda: installation)
    with pytest.raises(gazeload.InputError, match=r"scikit-learn \S+ in place of 0\.1"):
        gazeload.tune(feature_table(), "hard", scheduler=cluster[0], store=store, **QUICK)


def take_fit_count():
    """Count the fits of the plugin's model since the last call."""
    lines = Path("fits").read_text().splitlines()
    Path("fits").unlink()
    return len(lines)


def test_a_killed_worker_loses_no_trial_and_changes_no_prediction(cluster, plugin, store):
    address, workers = cluster
    table = feature_table()
    options = QUICK | {"search": Search(models="mortal", trials=3)}
    undisturbed = gazeload.tune(table, "hard", store=store, **options)
    undisturbed_fits = take_fit_count()

    Path("doom").touch()
    with postgresql() as storage, mlflow_server() as server:
        options |= {"storage": storage, "store": server}
        result = gazeload.tune(table, "hard", scheduler=address, register="far", **options)
        assert sorted(worker.poll() or 0 for worker in workers) == [-9, 0]
        # Only the two fits of the unfinished trial are repeated.
        assert take_fit_count() == undisturbed_fits + 2
        assert_frame_equal(result.predictions, undisturbed.predictions, check_exact=True)
        assert_frame_equal(gazeload.predict("far", table, store=server), undisturbed.model.predict(table))
        assert_one_whole_study(server, "far")
        optuna_studies = optuna.get_all_study_summaries(storage)
        assert sum(summary.n_trials for summary in optuna_studies) == len(result.trials)

        without_cluster = gazeload.tune(table, "hard", **options)
        assert_frame_equal(without_cluster.predictions, undisturbed.predictions, check_exact=True)
        # The final models alone are fitted again, and one to noise, which shows that it can be stored.
        assert take_fit_count() == len(without_cluster.metrics["study"]["final"]) + 1
        assert len(gazeload.importance(result.run_id, store=server, scheduler=address).groups) == 3


@pytest.fixture
def impatient():
    with dask.config.set({"distributed.comm.timeouts.connect": "2s"}):
        yield


def test_a_lost_scheduler_is_named(cluster, store, impatient):
    """This ends the module's cluster, so it is the last test that uses it."""
    address, _ = cluster
    (scheduler,) = [child for child in psutil.Process().children() if "scheduler" in child.cmdline()]

    def kill_scheduler(stage, done, total):
        scheduler.kill()

    with pytest.raises(gazeload.InputError, match="lost its scheduler"):
        gazeload.tune(
            feature_table(), "hard", scheduler=address, store=store, progress=kill_scheduler, **QUICK
        )


def test_what_cannot_be_reached_is_named(impatient):
    closed = f"127.0.0.1:{free_port()}"
    with pytest.raises(gazeload.InputError, match="Can't reach a Dask scheduler"):
        gazeload.tune(feature_table(), "hard", scheduler=f"tcp://{closed}", **QUICK)
    for storage in (f"postgresql://me:secret@{closed}/studies", "studies"):
        with pytest.raises(gazeload.StoreError, match="Can't use the storage") as raised:
            gazeload.tune(feature_table(), "hard", storage=storage, **QUICK)
        assert "secret" not in str(raised.value)
    assert not list(Path().iterdir())
