"""Kills, Ctrl-C, a full disk, failing trials, and studies that share a store."""

import os
import signal
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import psutil
import pytest
from mlflow import MlflowClient
from optuna.distributions import FloatDistribution
from optuna.storages import JournalStorage
from optuna.storages.journal import JournalFileBackend
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import gazeload
from gazeload import Search, Validation
from gazeload.tracking.store import Store
from journals import assert_one_whole_study, kept_trials
from support import QUICK, QUICK_FLAGS, command, feature_table, restored_registries, started, wait_for

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these send POSIX signals")
SEARCH = Search(models=["logistic", "lightgbm"], trials=8)
SEARCH_FLAGS = ["--folds", 2, "--model", "logistic", "--model", "lightgbm", "--trials", 8, "--no-report"]
# Each of the two folds has a search, and so has the final model.
SEARCHES = 3


def tune(store="store", table=None, **options):
    if table is None:
        table = feature_table()
    return gazeload.tune(table, "hard", store=store, **QUICK | options)


def plain_table():
    """A table without gaze, which spares the test of the gaze and the baselines."""
    table = feature_table()
    return pd.DataFrame({"hard": table["hard"], "signal": table["pupil__size__mean"], "noise": table["line"]})


def interrupt(*arguments, **options):
    raise KeyboardInterrupt


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    result = tune(tmp_path_factory.mktemp("undisturbed"), search=SEARCH)
    assert "pruned" in set(result.trials["state"])
    return result


def assert_same(result, undisturbed):
    for name in ("predictions", "importance", "trials"):
        assert_frame_equal(getattr(result, name), getattr(undisturbed, name), check_exact=True)
    table = feature_table(seed=1)
    assert_frame_equal(result.model.predict(table), undisturbed.model.predict(table), check_exact=True)


def hear_ctrl_c():
    """A shell's background job ignores Ctrl-C, and its children would inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def stop_after_new_trials(send, signal_number):
    """Run the command with two workers, stop it, and return the trials that the store then has."""
    earlier = set(kept_trials("store"))
    words = command(
        "tune", "table.parquet", "--target", "hard", *SEARCH_FLAGS, "--store", "store", "--jobs", 2
    )
    with started(*words, stderr=subprocess.PIPE, preexec_fn=hear_ctrl_c, start_new_session=True) as process:
        wait_for(lambda: len(kept_trials("store")) >= len(earlier) + 3)
        workers = psutil.Process(process.pid).children()
        send(process.pid, signal_number)
        _, errors = process.communicate(timeout=60)
        assert b"Traceback" not in errors
        # Python may end by the signal or with its status, which a shell shows alike.
        assert process.returncode in (-signal_number, 128 + signal_number)
        wait_for(lambda: all(has_ended(worker) for worker in workers))
    return set(kept_trials("store"))


def test_after_a_kill_and_ctrl_c_it_carries_on_and_workers_change_no_result(undisturbed, caplog):
    feature_table().to_parquet("table.parquet")
    after_kill = stop_after_new_trials(os.kill, signal.SIGKILL)
    after_ctrl_c = stop_after_new_trials(os.killpg, signal.SIGINT)
    assert after_kill < after_ctrl_c

    assert_same(tune(search=SEARCH, register="model"), undisturbed)
    assert "begun before" in caplog.text
    assert after_ctrl_c < set(kept_trials("store"))
    assert len(kept_trials("store")) == len(undisturbed.trials)
    assert_one_whole_study("store", "model")


def test_after_a_full_disk_it_carries_on(undisturbed):
    import resource

    Store.at("store").ensure()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_disk(stage, done, total):
        resource.setrlimit(resource.RLIMIT_FSIZE, (7000, limits[1]))

    try:
        with pytest.raises(gazeload.StoreError, match="Make room"):
            tune(search=SEARCH, progress=fill_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (torn,) = Path("store/tuning").glob("*/final.log")
    assert not torn.read_bytes().endswith(b"\n")
    kept = set(kept_trials("store"))
    assert_same(tune(search=SEARCH), undisturbed)
    assert set() < kept < set(kept_trials("store"))


def cut_short_at(step, store, name):
    """Interrupt a study where it calls this method of MLflow's client."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MlflowClient, step, interrupt)
        with pytest.raises(KeyboardInterrupt):
            tune(store, plain_table(), register=name)


def test_a_study_that_is_cut_short_in_the_store_is_completed():
    cut_short_at("log_artifacts", "store", "model")
    kept = kept_trials("store")
    for step in ("create_model_version", "set_registered_model_alias", "delete_tag"):
        cut_short_at(step, "store", "model")

    assert tune("store", plain_table(), register="model", out="out").reference == "model"
    assert kept_trials("store") == kept != []
    assert Path("out/predictions.csv").exists()
    assert_one_whole_study("store", "model")
    assert tune("store", plain_table(), register="model").reference == "model@2"


def test_a_name_that_a_kill_left_without_a_version_gets_it(store):
    cut_short_at("create_model_version", store, "lone")
    assert gazeload.load_model("lone", store=store).target.name == "hard"
    assert tune(store, plain_table(), register="lone").reference == "lone"
    assert list(gazeload.list_models("lone", store=store)["aliases"]) == ["champion"]


def test_changed_data_settings_or_code_start_a_new_study(monkeypatch, caplog):
    table = plain_table()

    def count_journals(**options):
        with pytest.raises(KeyboardInterrupt):
            tune("store", table, progress=interrupt, **options)
        return sum(path.is_dir() for path in Path("store/tuning").iterdir())

    assert count_journals() == 1
    assert count_journals(register="other", out="out") == 1
    table.loc[0, "signal"] += 1e-9
    assert count_journals() == 2
    assert count_journals(validation=Validation(folds=2, seed=1)) == 3

    for count, strength in enumerate((1.0, 2.0), 4):
        with restored_registries():
            gazeload.register_model("mine", LogisticRegression(C=strength))
            assert count_journals(search=Search(models="mine")) == count

    assert "starts anew" not in caplog.text
    monkeypatch.setattr("gazeload.tracking.journals.own_code_digest", lambda: "a later release")
    assert count_journals() == 6
    assert "starts anew" in caplog.text
    assert count_journals() == 6


def test_more_trials_compute_only_the_new_ones_and_end_as_one_longer_run(undisturbed):
    tune(search=replace(SEARCH, trials=3))
    kept = set(kept_trials("store"))
    assert len(kept) == SEARCHES * 3
    assert_same(tune(search=SEARCH), undisturbed)
    assert kept < set(kept_trials("store"))
    assert len(kept_trials("store")) == SEARCHES * 8


def test_optuna_opens_each_study_by_the_name_that_the_result_gives(undisturbed):
    assert len(undisturbed.studies) == SEARCHES
    searches = undisturbed.trials.groupby("fold", dropna=False)
    for place, (_, trials) in zip(undisturbed.studies.itertuples(), searches, strict=True):
        storage = JournalStorage(JournalFileBackend(place.storage))
        assert optuna.get_all_study_names(storage) == [place.study_name]
        study = optuna.load_study(study_name=place.study_name, storage=storage)
        assert [trial.params["model"] for trial in study.trials] == list(trials["model"])
        assert all(len(trial.params) > 2 for trial in study.trials)
        assert study.best_value == trials["inner_loss"].min()


class Fragile(LogisticRegression):
    def fit(self, X, y):
        if self.C < 0.5:
            raise np.linalg.LinAlgError("too\nweak")
        return super().fit(X, y)


def test_a_failing_trial_is_recorded_and_skipped_unless_most_fail(store, caplog):
    gazeload.register_model("fragile", Fragile(), {"C": FloatDistribution(0.01, 0.4)})
    result = tune(store, plain_table(), search=Search(models="fragile", trials=2))
    assert list(result.trials["state"][:2]) == ["complete", "fail"]
    assert result.trials["error"][1] == "LinAlgError: too weak"
    assert result.metrics["auc"] > 0.8
    assert "3 of 6 trials failed" in caplog.text
    with pytest.raises(gazeload.InputError, match=r"6 of the 9 trials of 'fragile' failed.*too weak"):
        tune(store, plain_table(), search=Search(models="fragile", trials=3))
    gazeload.register_model("broken", Fragile(C=0.1))
    with pytest.raises(gazeload.InputError, match=r"Every trial failed.*too weak"):
        tune(store, plain_table(), search=Search(models="broken", trials=2))


def test_two_studies_make_and_share_a_store_at_once():
    plain_table().to_parquet("table.parquet")
    words = command("tune", "table.parquet", "--target", "hard", *QUICK_FLAGS, "--register", "both")
    with (
        started(*words, "--out", "first") as first,
        started(*words, "--seed", 1, "--out", "second") as second,
    ):
        assert [first.wait(180), second.wait(180)] == [0, 0]
    assert list(gazeload.list_models()["aliases"]) == ["champion", ""]
    assert not pd.read_csv("first/predictions.csv").equals(pd.read_csv("second/predictions.csv"))
