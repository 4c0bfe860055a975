"""MLflow as its own docs describe it: its variables, its registry and its garbage collection."""

import logging
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import mlflow
import pytest
from click.testing import CliRunner
from mlflow.cli import gc
from pandas.testing import assert_frame_equal

import gazeload
from gazeload.serving.mlflow_ui import runs_page
from gazeload.serving.server import registered_offer
from gazeload.tracking.database import create_database
from gazeload.tracking.runs import locate_run
from gazeload.tracking.store import Store
from support import QUICK, feature_table

TABLE = feature_table(tasks=2)


@pytest.fixture(autouse=True)
def without_users_variables(monkeypatch):
    for name in ("MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID", "MLFLOW_REGISTRY_URI"):
        monkeypatch.delenv(name, raising=False)


def test_an_sqlite_uri_is_the_store_in_its_folder(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///mlruns/mlflow.db")
    by_uri = Store.at(None)
    by_folder = Store.at("mlruns")
    assert (by_uri.uri, by_uri.journals, by_uri.artifact_root) == (
        by_folder.uri,
        Path("mlruns/tuning").resolve(),
        Path("mlruns/artifacts").resolve().as_uri(),
    )


@pytest.mark.parametrize("uri", ["file:./mlruns", "databricks", "sqlite:mlflow.db"])
def test_a_uri_of_mlflows_is_not_taken_for_a_folder(run, monkeypatch, uri):
    feature_table().to_parquet("table.parquet")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    status, _, complaint = run("tune", "table.parquet", "--target", "hard", "--jobs", 1)
    assert status == 1
    assert "names a kind of store" in complaint
    assert list(Path().iterdir()) == [Path("table.parquet")]


def test_the_variables_place_the_run_and_the_model_which_both_survive_a_move(monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///lab/runs/study.db")
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "sqlite:///lab/models/registry.db")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "pilot")
    result = gazeload.tune(TABLE, "hard", register="apart", **QUICK)
    assert Store.at(result.store).uri == Store.at(None).uri
    assert list(Path("lab/runs/tuning").glob("*/final.log"))

    Path("lab").rename("moved")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///moved/runs/study.db")
    monkeypatch.setenv("MLFLOW_REGISTRY_URI", "sqlite:///moved/models/registry.db")
    assert_frame_equal(gazeload.predict("models:/apart@champion", TABLE), result.model.predict(TABLE))
    with Store.at(None).client() as client:
        experiment = client.get_experiment(client.get_run(result.run_id).info.experiment_id)
    assert experiment.name == "pilot"
    assert f"/{experiment.experiment_id}/runs" in runs_page(None)
    assert [count(path, "model_versions") for path in sorted(Path("moved").glob("*/*.db"))] == [1, 0]

    # A run is found in any experiment, and a model without the store of its run.
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME")
    run_id, _ = locate_run(result.run_id[:8], None)
    assert run_id == result.run_id
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    assert gazeload.load_model("models:/apart/1").target.name == "hard"


def count(database, table):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


def test_the_experiments_id_is_obeyed_in_its_own_store(monkeypatch):
    store = Store.at("mlruns")
    usual = store.ensure()
    with store.client() as client:
        other = client.create_experiment("other")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", other)
    assert store.ensure() == other != usual
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "third")
    with pytest.raises(gazeload.StoreError, match="Unset one"):
        store.ensure()
    monkeypatch.delenv("MLFLOW_EXPERIMENT_NAME")
    monkeypatch.setenv("MLFLOW_EXPERIMENT_ID", "99")
    with pytest.raises(gazeload.StoreError, match="no experiment 99"):
        store.ensure()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///elsewhere.db")
    assert store.ensure() == usual


def test_only_experiments_whose_files_came_along_follow_a_move():
    create_database(Path("lab/mlflow.db").resolve())
    places = {"inside": Path("lab/mlruns/2").resolve(), "outside": Path("archive/mlruns/2").resolve()}
    with Store.at("lab").client() as client:
        for name, place in places.items():
            run = client.create_run(client.create_experiment(name, str(place)))
            client.log_text(run.info.run_id, name, "note.txt")
    Path("lab").rename("moved")
    with Store.at("moved").client() as client:
        locations = [client.get_experiment_by_name(name).artifact_location for name in places]
    assert locations == [Path("moved/mlruns/2").resolve().as_uri(), str(places["outside"])]


def test_a_version_outlives_its_run(tuned, simulated, store):
    copy = Store.at(shutil.copytree(store, "copy"))
    with copy.client() as client:
        client.delete_run(tuned.run_id)
    words = ["--backend-store-uri", copy.uri, "--tracking-uri", copy.uri, "--run-ids", tuned.run_id]
    try:
        CliRunner().invoke(gc, words, catch_exceptions=False)
    finally:
        mlflow.set_tracking_uri(None)
    assert not list(Path("copy/artifacts", tuned.run_id).rglob("*.json"))
    table = gazeload.extract_features(simulated, "fragment")
    assert_frame_equal(gazeload.predict("fragments@1", table, store="copy"), tuned.model.predict(table))
    about = registered_offer(copy, "fragments@1").description
    assert about["held_out_score"] == tuned.metrics[about["metric"]]


IMPORTING = """
import logging, sys
import gazeload.tracking.store
print("mlflow" in sys.modules)

import gazeload.tracking.registry
from mlflow.telemetry.utils import is_telemetry_disabled
print(is_telemetry_disabled())
logging.getLogger("mlflow.users").warning("my warning")
"""


def test_mlflow_is_loaded_late_with_its_telemetry_off_and_its_warnings_on():
    # MLflow also turns its telemetry off by itself under pytest and in CI, so those signs are removed.
    kept = ("PATH", "PYTHONPATH", "SYSTEMROOT", "HOME", "USERPROFILE")
    environment = {name: os.environ[name] for name in kept if name in os.environ}
    program = [sys.executable, "-c", IMPORTING]
    process = subprocess.run(program, env=environment, capture_output=True, text=True, check=True)
    is_loaded_early, is_telemetry_off = process.stdout.split()
    assert (is_loaded_early, is_telemetry_off) == ("False", "True")
    assert "my warning" in process.stderr


def test_using_a_store_leaves_the_users_settings_as_they_were(tuned, store):
    def settings():
        logger = logging.getLogger("mlflow")
        return dict(os.environ), logger.level, [list(handler.filters) for handler in logger.handlers]

    before = settings()
    gazeload.load_model("fragments", store=store)
    assert settings() == before
