"""Real MLflow: the embedded store, a tracking server and the UI."""

import os
import shutil
from pathlib import Path

import mlflow.pyfunc
import psutil
import pytest
import requests
from pandas.testing import assert_frame_equal

import gazeload
from gazeload import StoreError
from gazeload.serving.ports import listen
from gazeload.tracking.runs import log_values, open_run
from gazeload.tracking.store import Store
from support import QUICK, command, feature_table, running


def test_a_study_is_a_run_with_its_folds_beneath_it(tuned, store):
    with Store.at(store).client() as client:
        run = client.get_run(tuned.run_id)
        folds = client.search_runs([run.info.experiment_id], f"tags.mlflow.parentRunId = '{tuned.run_id}'")
        files = {artifact.path for artifact in client.list_artifacts(tuned.run_id)}
    assert run.info.status == "FINISHED"
    assert {fold.info.status for fold in folds} == {"FINISHED"}
    assert sorted(fold.data.params["held_out"] for fold in folds) == sorted(tuned.folds["held_out"])
    assert all("inner_loss" in fold.data.metrics for fold in folds)
    assert {"seed", "version.scikit-learn", "data_fingerprint", "features.pupil.window_end_ms"} < set(
        run.data.params
    )
    assert run.data.metrics["average_precision"] == tuned.metrics["average_precision"]
    for group, share in zip(tuned.importance["group"], tuned.importance["share"], strict=True):
        assert run.data.metrics[f"importance.{group}"] == share
    assert {"predictions.csv", "importance.csv", "trials.csv", "metrics.json", "model"} < files
    assert "simulated" in run.info.run_name


def test_groups_that_differ_only_in_a_sign_have_their_own_metrics():
    store = Store.at("mlruns")
    experiment = store.ensure()
    with store.client() as client, open_run(client, experiment, "signs", {}) as run_id:
        log_values(client, run_id, {}, {"importance": {"eda%": 0.2, "eda#": 0.3, "eda_": 0.5}})
        logged = client.get_run(run_id).data.metrics
    assert sorted(logged.values()) == [0.2, 0.3, 0.5]
    assert logged["importance.eda_"] == 0.5


@pytest.mark.usefixtures("tuned")
@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("nobody", "has no model 'nobody'. It has:"),
        ("fragments@best", "no alias or version 'best'"),
        ("fragments@9", "no alias or version '9'"),
    ],
)
def test_an_unknown_model_is_named(store, reference, message):
    with pytest.raises(StoreError, match=message):
        gazeload.load_model(reference, store=store)


def test_a_missing_or_broken_store_is_named_and_not_made():
    with pytest.raises(StoreError, match="There is no store in mlruns"):
        gazeload.load_model("any")
    assert not Path("mlruns").exists()
    Path("mlflow.db").write_text("not a database, " * 100)
    with pytest.raises(StoreError, match="Can't use the store"):
        gazeload.load_model("any", store=".")


def test_a_copied_store_uses_its_own_files(tuned, simulated, store):
    shutil.copytree(store, "copy")
    with Store.at("copy").client() as client:
        assert client.get_run(tuned.run_id).info.artifact_uri.startswith(Path("copy").resolve().as_uri())
    assert_frame_equal(gazeload.predict("fragments", simulated, store="copy"), tuned.model.predict(simulated))


def test_stock_mlflow_loads_a_registered_model(tuned, simulated, store, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", Store.at(store).uri)
    table = gazeload.extract_features(simulated, "fragment")
    stock = mlflow.pyfunc.load_model("models:/fragments@champion")
    assert_frame_equal(stock.predict(table), tuned.model.predict(table))


def assert_opens_on_the_runs_and_a_reports_links_work(runs, tuned, browser):
    page = browser.new_page()
    address = runs.partition("/#")[0]
    page.route(lambda url: not url.startswith((address, "blob:", "data:")), lambda route: route.abort())
    page.goto(runs)
    page.get_by_text(", new participant").first.wait_for(timeout=120_000)
    page.goto(f"{runs.partition('?')[0]}/{tuned.run_id}/artifacts/report.html")
    report = page.frame_locator("iframe")
    report.locator("nav a >> text=Data quality").click(timeout=120_000)
    top = report.locator("#quality").evaluate("element => element.getBoundingClientRect().top")
    assert top == pytest.approx(0, abs=2)
    report.locator("#table-tasks a >> text=T03").click()
    assert report.locator("#task option:checked").inner_text() == "T03"
    page.close()


def test_the_ui_shows_the_runs_and_is_a_tracking_server_that_ends_with_the_command(tuned, store, browser):
    shutil.copytree(store, "shown")
    with running(command("ui", "--store", "shown", "--port", 0, "--no-browser"), r"\S*") as (process, runs):
        assert_opens_on_the_runs_and_a_reports_links_work(runs, tuned, browser)
        address = runs.partition("/#")[0]
        assert "MLflow" in requests.get(address, timeout=30).text
        run = requests.get(f"{address}/api/2.0/mlflow/runs/get", {"run_id": tuned.run_id}, timeout=30).json()
        assert run["run"]["info"]["status"] == "FINISHED"
        artifact = requests.get(
            f"{address}/get-artifact", {"run_id": tuned.run_id, "path": "metrics.json"}, timeout=30
        )
        assert artifact.json()["auc"] == tuned.metrics["auc"]

        result = gazeload.tune(feature_table(), "hard", register="remote", store=address, **QUICK)
        scores = gazeload.predict("remote", feature_table(), store=address)
        assert_frame_equal(scores, result.model.predict(feature_table()))

        children = psutil.Process(process.pid).children(recursive=True)
        assert {link.laddr.ip for child in children for link in child.net_connections()} == {"127.0.0.1"}
        # Windows has no gentle signal to send.
        if os.name != "nt":
            process.terminate()
            process.wait(30)
            _, alive = psutil.wait_procs(children, 30)
            assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def test_an_unreachable_server_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with listen("127.0.0.1", 0) as closed:
        port = closed.getsockname()[1]
    with pytest.raises(StoreError, match="Can't use the store") as raised:
        gazeload.load_model("any", store=f"http://me:secret@127.0.0.1:{port}")
    assert "secret" not in str(raised.value)
