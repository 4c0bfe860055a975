"""What was stored at each released format opens whole, and what is stored today scores as in training."""

import html
import json
import shutil
import sqlite3
from contextlib import closing
from importlib.resources import files
from pathlib import Path

import alembic.command
import alembic.config
import mlflow.pyfunc
import numpy as np
import optuna
import pandas as pd
import pytest
import requests
from optuna.storages.journal import JournalFileBackend

import gazeload
from gazeload.analysis.run_names import run_name
from stored_formats import small_study, train_family
from support import FIXTURES, records, served

ARCHIVES = sorted(FIXTURES.glob("format-*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda archive: archive.name)
def unpacked(request, monkeypatch):
    shutil.unpack_archive(request.param)
    monkeypatch.setenv("GAZELOAD_ENCODER", str(Path("encoder").resolve()))


def assert_stored_scores(scores):
    np.testing.assert_allclose(scores["score"], pd.read_csv("scores.csv")["score"], atol=1e-6)


# test_model.py stores each family of a table, and `sequence-features` has the parts of all other networks.
@pytest.mark.parametrize("family", ["lightgbm", "ridge", "fritz", "al-madi", "harada", "sequence-features"])
def test_scores_agree_in_training_in_predict_and_over_http(family, encoder):
    tables = small_study()
    model, in_training = train_family(family, tables, encoder)
    model.save("model")
    loaded = gazeload.Model.load("model")
    with served(loaded) as url:
        body = {"inputs": {name: records(tables[name]) for name in ("fixations", "sources")}}
        answer = requests.post(url, json=body, timeout=60).json()
    assert np.ptp(in_training) > 1e-4
    for scores in (loaded.predict(tables), pd.DataFrame(answer["predictions"])):
        np.testing.assert_allclose(scores["score"], in_training, rtol=0, atol=1e-6)


def test_a_stored_model_of_each_family_gives_its_scores(unpacked):
    expected = pd.read_csv("models/scores.csv")
    assert len(expected.columns) >= 17
    for family, stored_scores in expected.items():
        scores = gazeload.Model.load(f"models/{family}").predict("words")["score"]
        np.testing.assert_allclose(scores, stored_scores, rtol=0, atol=1e-6, err_msg=family)


@pytest.mark.parametrize("archive", ARCHIVES[1:], ids=lambda archive: archive.name)
def test_a_stored_model_of_classes_gives_its_scores(archive):
    shutil.unpack_archive(archive)
    for name in ("nominal", "ordered"):
        scores = gazeload.Model.load(f"class-models/{name}").predict("people")
        pd.testing.assert_frame_equal(scores, pd.read_csv(f"class-models/{name}.csv"), atol=1e-6)


def test_a_store_from_elsewhere_opens_whole_after_being_zipped(unpacked):
    shutil.make_archive("sent", "zip", base_dir="store")
    shutil.rmtree("store")
    shutil.unpack_archive("sent.zip")
    assert_stored_scores(gazeload.predict("demand", "study", store="store"))
    (run,) = gazeload.list_models(store="store")["run_id"]
    (stored,) = Path("store").rglob(f"{run}/artifacts/metrics.json")
    metrics = json.loads(stored.read_bytes())
    assert run_name(metrics["study"]) == "demanding, new participant, lasso, fragment, 2 trials (simulated)"

    gazeload.register_run(run, "renamed", store="store")
    first, again = gazeload.list_models(store="store").drop(columns="name").to_dict("records")
    assert again == first
    assert first["predicts"] == (metrics["answers"]["predicts"]["answer"] if "answers" in metrics else "")

    page = gazeload.report(run, store="store").read_text("utf-8")
    assert "Simulated data" in page
    assert all(sentence in html.unescape(page) for sentence in metrics["verdict"].split(". "))
    groups = gazeload.importance(run, store="store", jobs=1).groups["group"]
    assert set(groups) == set(pd.read_csv(stored.with_name("importance.csv"))["group"])
    (journal,) = Path("store/tuning").glob("*/final.log")
    storage = optuna.storages.JournalStorage(JournalFileBackend(str(journal)))
    assert len(optuna.load_study(study_name=None, storage=storage).trials) == 2


def test_stock_mlflow_scores_with_the_entry_point_that_a_model_was_stored_with(unpacked):
    description = min(Path("store").rglob("MLmodel"))
    stock = mlflow.pyfunc.load_model(str(description.parent))
    tables = {name: pd.read_csv(f"study/{name}.csv").to_dict("records") for name in ("fixations", "samples")}
    assert_stored_scores(stock.predict(tables))


def revision(database):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT version_num FROM alembic_version").fetchone()


def test_an_older_database_is_backed_up_and_then_migrated(caplog):
    shutil.unpack_archive(ARCHIVES[-1])
    config = alembic.config.Config(files("mlflow.store.db_migrations") / "alembic.ini")
    config.set_main_option("script_location", "mlflow.store:db_migrations")
    config.set_main_option("sqlalchemy.url", "sqlite:///store/mlflow.db")
    alembic.command.downgrade(config, "-1")
    old = revision("store/mlflow.db")
    assert_stored_scores(gazeload.predict("demand", "study", store="store"))
    assert revision("store/mlflow-backup-1.db") == old != revision("store/mlflow.db")
    assert "mlflow-backup-1.db" in caplog.text


def test_a_newer_database_is_left_alone():
    shutil.unpack_archive(ARCHIVES[-1])
    with closing(sqlite3.connect("store/mlflow.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = 'future'")
    before = Path("store/mlflow.db").read_bytes()
    with pytest.raises(gazeload.StoreError, match="Upgrade MLflow"):
        gazeload.list_models(store="store")
    assert Path("store/mlflow.db").read_bytes() == before
