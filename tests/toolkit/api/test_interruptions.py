"""Kills, Ctrl-C, a full disk, failing trials, and studies that share a store."""

import os
import signal
import subprocess
import sys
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
from support import QUICK, command, feature_table, restored_registries, started, wait_for

pytestmark = pytest.mark.skipif(os.name != "posix", reason="these send POSIX signals")
STUDY = {"validation": Validation(folds=3), "search": Search(models=["logistic", "lightgbm"], trials=8)}
WORDS = ["--target", "hard", "--folds", 3, "--model", "logistic", "--model", "lightgbm", "--trials", 8]


def tune(store="store", table=None, **options):
    table = feature_table() if table is None else table
    return gazeload.tune(table, "hard", store=store, **STUDY | {"jobs": 1} | options)


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    result = tune(tmp_path_factory.mktemp("undisturbed"))
    assert "pruned" in set(result.trials["state"])
    return result


def assert_same(result, undisturbed):
    for name in ("predictions", "importance", "trials"):
        assert_frame_equal(getattr(result, name), getattr(undisturbed, name), check_exact=True)
    table = feature_table(seed=1)
    assert_frame_equal(result.model.predict(table), undisturbed.model.predict(table), check_exact=True)


def test_after_a_kill_and_ctrl_c_it_carries_on(undisturbed, caplog):
    feature_table().to_parquet("table.parquet")
    words, kept = command("tune", "table.parquet", *WORDS, "--store", "store", "--jobs", 2), set()
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    hearing = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL), "start_new_session": True}
    for stop, number in ((os.kill, signal.SIGKILL), (os.killpg, signal.SIGINT)):
        with started(*words, stderr=subprocess.PIPE, **hearing) as process:
            wait_for(lambda known=kept: len(kept_trials("store")) >= len(known) + 5)
            workers = psutil.Process(process.pid).children()
            stop(process.pid, number)
            assert b"Traceback" not in process.communicate(timeout=60)[1]
            # Python may end by the signal or with its status, which a shell shows alike.
            assert process.returncode in (-number, 128 + number)
            _, alive = psutil.wait_procs(workers, 0.5)
            wait_for(lambda left=alive: all(not one.is_running() or one.status() == "zombie" for one in left))
        assert kept < set(kept_trials("store"))
        kept = set(kept_trials("store"))
    assert_same(tune(register="model"), undisturbed)
    assert "begun before" in caplog.text
    assert kept < set(kept_trials("store"))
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
            tune(progress=fill_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (torn,) = Path("store/tuning").glob("*/final.log")
    assert not torn.read_bytes().endswith(b"\n")
    kept = set(kept_trials("store"))
    assert_same(tune(), undisturbed)
    assert set() < kept < set(kept_trials("store"))


def test_a_study_that_is_cut_short_in_the_store_is_completed(monkeypatch):
    def cut_short(*arguments, **options):
        raise KeyboardInterrupt

    kept = []
    for step in ("log_artifacts", "create_model_version", "set_registered_model_alias", "delete_tag"):
        with monkeypatch.context() as patch:
            patch.setattr(MlflowClient, step, cut_short)
            with pytest.raises(KeyboardInterrupt):
                tune(register="model", **QUICK)
        kept = kept or kept_trials("store")
    assert tune(register="model", out="out", **QUICK).reference == "model"
    assert kept_trials("store") == kept != []
    assert Path("out/report.html").exists()
    assert_one_whole_study("store", "model")
    assert tune(register="model", **QUICK).reference == "model@2"


def test_a_name_that_a_kill_left_without_a_version_gets_it(monkeypatch, store):
    def cut_short(*arguments, **options):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(MlflowClient, "create_model_version", cut_short)
        with pytest.raises(KeyboardInterrupt):
            tune(store, register="lone", **QUICK)
    assert gazeload.load_model("lone", store=store).target.name == "hard"
    assert tune(store, register="lone", **QUICK).reference == "lone"
    assert list(gazeload.list_models("lone", store=store)["aliases"]) == ["champion"]


@pytest.mark.parametrize("is_there", [False, True])
def test_a_killed_import_leaves_nothing_that_lasts(lab, is_there):
    if is_there:
        Path("study").mkdir()
    call = f"gazeload.import_study({str(lab / 'exports')!r}, 'study')"
    kill = "gazeload.importing.importer.write_table = lambda *_: os.kill(os.getpid(), 9)"
    script = f"import os, gazeload.importing.importer; {kill}; {call}"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -9
    assert list(Path().rglob(".gazeload-*"))
    gazeload.import_study(lab / "exports", "study")
    assert Path("study/fixations.csv").exists()
    assert not list(Path().rglob(".gazeload-*"))


def test_of_two_runs_into_one_folder_only_one_claims_success(store):
    first = []

    def overtake(stage, done, total):
        if not first:
            first.append(tune(store, feature_table(seed=5), out="out", **QUICK))

    with pytest.raises(gazeload.InputError, match="Another command has written"):
        tune(store, feature_table(seed=6), out="out", progress=overtake, **QUICK)
    assert first[0].run_id in Path("out/metrics.json").read_text()


def test_changed_data_or_settings_start_a_new_study():
    def stop(stage, done, total):
        raise KeyboardInterrupt

    def studies_after(**changes):
        with pytest.raises(KeyboardInterrupt):
            tune(progress=stop, **changes)
        return sum(path.is_dir() for path in Path("store/tuning").iterdir())

    nudged = feature_table()
    nudged.loc[0, "pupil__size__mean"] += 1e-9
    assert [studies_after(), studies_after(register="other", out="out")] == [1, 1]
    assert studies_after(table=nudged) == 2
    assert studies_after(validation=Validation(folds=3, seed=1)) == 3
    for count, strength in enumerate((1.0, 2.0), 4):
        with restored_registries():
            gazeload.register_model("mine", LogisticRegression(C=strength))
            assert studies_after(search=Search(models="mine")) == count


def test_an_interrupted_study_starts_anew_after_an_upgrade(undisturbed, monkeypatch, caplog):
    def stop(stage, done, total):
        if done == 3:
            raise KeyboardInterrupt

    with monkeypatch.context() as earlier:
        earlier.setattr("gazeload.tuning.study_identity.own_code", lambda: "an earlier release")
        with pytest.raises(KeyboardInterrupt):
            tune(progress=stop)
    kept = len(kept_trials("store"))
    assert_same(tune(), undisturbed)
    assert len(kept_trials("store")) - len(undisturbed.trials) == kept > 0
    assert "starts anew" in caplog.text


def test_a_finished_study_is_run_anew_after_an_upgrade(monkeypatch, store):
    table = feature_table(seed=7)
    first = tune(store, table, **QUICK).metrics["study"]["journal"]
    monkeypatch.setattr("gazeload.tuning.study_identity.own_code", lambda: "a later release")
    second, third = (tune(store, table, **QUICK).metrics["study"]["journal"] for _ in range(2))
    assert first != second == third


def test_more_trials_compute_only_the_new_ones_and_end_as_one_longer_run(undisturbed):
    tune(search=replace(STUDY["search"], trials=3))
    kept = set(kept_trials("store"))
    assert_same(tune(), undisturbed)
    assert len(kept) == 4 * 3
    assert kept < set(kept_trials("store"))
    assert len(kept_trials("store")) == 4 * 8


def test_optuna_opens_each_study_by_the_name_that_the_result_gives(undisturbed):
    assert len(undisturbed.studies) == 4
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
    result = tune(store, search=Search(models="fragile", trials=2))
    assert list(result.trials["state"][:2]) == ["complete", "fail"]
    assert result.trials["error"][1] == "LinAlgError: too weak"
    assert result.metrics["auc"] > 0.8
    assert "4 of 8 trials failed" in caplog.text
    with pytest.raises(gazeload.InputError, match=r"8 of the 12 trials of 'fragile' failed.*too weak"):
        tune(store, search=Search(models="fragile", trials=3))
    gazeload.register_model("broken", Fragile(C=0.1))
    with pytest.raises(gazeload.InputError, match=r"Every trial failed.*too weak"):
        tune(store, search=Search(models="broken", trials=2))


def test_two_studies_make_and_share_a_store_at_once():
    feature_table().to_parquet("table.parquet")
    words = command("tune", "table.parquet", *WORDS[:6], "--trials", 2, "--jobs", 1, "--register", "both")
    with (
        started(*words, "--out", "first") as first,
        started(*words, "--seed", 1, "--out", "second") as second,
    ):
        assert [first.wait(180), second.wait(180)] == [0, 0]
    assert list(gazeload.list_models()["aliases"]) == ["champion", ""]
    assert not pd.read_csv("first/predictions.csv").equals(pd.read_csv("second/predictions.csv"))
