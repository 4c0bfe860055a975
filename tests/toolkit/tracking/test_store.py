"""Real MLflow: the embedded store, a tracking server and the UI."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import mlflow.data
import mlflow.pyfunc
import psutil
import pytest
import requests
from mlflow.entities import Dataset, DatasetInput
from pandas.testing import assert_frame_equal

import gazeload
from gazeload import StoreError
from gazeload.serving.mlflow_ui import runs_page
from gazeload.serving.ports import listen
from gazeload.tracking.runs import log_datasets, log_values, open_run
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
    assert sorted(fold.data.metrics["fold.auc"] for fold in folds) == sorted(tuned.folds["auc"])
    assert {"seed", "version.scikit-learn", "data_fingerprint", "features.pupil.window_end_ms"} < set(
        run.data.params
    )
    assert {"predictions.csv", "importance.csv", "trials.csv", "metrics.json", "model"} < files
    assert "simulated" in run.info.run_name


def test_a_run_has_its_main_metrics_and_its_data_set(tuned, store):
    with Store.at(store).client() as client:
        run = client.get_run(tuned.run_id)
    logged = run.data.metrics
    assert len(logged) <= 50
    assert "beats_baselines" not in logged
    for metric in ("average_precision", "auc"):
        assert logged[metric] == tuned.metrics[metric]
        assert [logged[f"{metric}_low"], logged[f"{metric}_high"]] == tuned.metrics["intervals"][metric]
    for question, answer in tuned.metrics["answers"].items():
        assert logged[f"answers.{question}"] == (answer["answer"] == "yes")
    for row in tuned.importance.itertuples():
        assert logged[f"importance.{row.group}"] == row.share
        assert logged[f"shap.{row.group}"] == row.mean_abs_shapley

    (used,) = run.inputs.dataset_inputs
    assert used.dataset.digest == tuned.metrics["study"]["data_fingerprint"]
    assert json.loads(used.dataset.profile)["num_rows"] == len(tuned.predictions)
    assert "fixation__duration__sum" in used.dataset.schema
    assert mlflow.data.get_source(used).to_dict() == json.loads(used.dataset.source)


def test_a_run_with_test_data_has_both_data_sets(store):
    feature_table().to_parquet("first.parquet")
    feature_table(participants=5, seed=1).to_parquet("second.parquet")
    options = QUICK | {"validation": None, "register": "tested", "store": store}
    result = gazeload.tune("first.parquet", "hard", test="second.parquet", **options)
    with Store.at(store).client() as client:
        run = client.get_run(result.run_id)
    datasets = {
        used.tags[0].value: (used.dataset.name, json.loads(used.dataset.profile)["num_rows"])
        for used in run.inputs.dataset_inputs
    }
    assert datasets == {"training": ("first.parquet", 144), "testing": ("second.parquet", 120)}
    assert run.info.run_name.startswith("hard, tested on second.parquet, logistic, line, first.parquet")
    assert gazeload.list_models("tested", store=store)["scheme"].item() == "study"


def test_the_first_50_figures_get_a_metric_each_even_if_they_differ_only_in_a_sign():
    store = Store.at("mlruns")
    experiment = store.ensure()
    with store.client() as client, open_run(client, experiment, "signs", {}) as run_id:
        figures = {
            "importance": {"eda%": 0.2, "eda#": 0.3, "eda_": 0.5},
            "gain": {f"group{number}": number for number in range(1, 60)},
        }
        log_values(client, run_id, {}, figures)
        logged = client.get_run(run_id).data.metrics
    assert sorted(logged.values()) == [0.2, 0.3, 0.5, *range(1, 48)]
    assert logged["importance.eda_"] == 0.5


def test_runs_that_end_at_once_can_add_the_same_data_set():
    store = Store.at("mlruns")
    experiment = store.ensure()
    with store.client() as client, ThreadPoolExecutor(4) as threads:
        run_ids = [client.create_run(experiment).info.run_id for _ in range(4)]
        for digest in "abcde":
            datasets = [DatasetInput(Dataset("study", digest, "code", "{}"))]
            jobs = [threads.submit(log_datasets, client, run_id, datasets) for run_id in run_ids]
            assert [job.exception() for job in jobs] == [None] * 4
        assert [len(client.get_run(run_id).inputs.dataset_inputs) for run_id in run_ids] == [5] * 4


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
    assert "'demanding' for each fragment" in stock.metadata.metadata["description"]
    with Store.at(store).client() as client:
        assert "'demanding'" in client.get_registered_model("fragments").description
        description = client.get_model_version("fragments", "1").description
    assert "simulated data" in description
    assert tuned.metrics["answers"]["predicts"]["sentence"] in description


def assert_lists_the_best_run_first(page, address):
    with Store.at(address).client() as client:
        studies = client.search_runs([Store.at(address).ensure()], "metrics.auc >= 0")
    aucs = [run.data.metrics["auc"] for run in studies]
    best_names = [run.info.run_name for run in studies if run.data.metrics["auc"] == max(aucs)]
    assert len(set(aucs)) > 1

    def cell(row, column):
        return page.locator(f"[row-index='{row}'] [col-id='{column}']")

    cell(1, "metrics.`auc`").wait_for(timeout=120_000)
    shown = [float(cell(row, "metrics.`auc`").inner_text()) for row in (0, 1)]
    assert shown == sorted(aucs, reverse=True)[:2]
    assert cell(0, "attributes.`Run Name`").get_by_role("link").inner_text() in best_names
    assert page.get_by_text("fold 0:").count() == 0
    # MLflow's panels leave little room, and the score must not be scrolled out of it.
    score = cell(0, "metrics.`auc`").bounding_box()
    table = page.locator(".ag-root").bounding_box()
    assert score["x"] + score["width"] <= table["x"] + table["width"]


def assert_opens_on_the_best_runs_and_a_reports_links_work(runs, tuned, browser):
    page = browser.new_page()
    address = runs.partition("/#")[0]
    page.route(lambda url: not url.startswith((address, "blob:", "data:")), lambda route: route.abort())
    page.goto(runs)
    assert_lists_the_best_run_first(page, address)
    page.goto(f"{runs.partition('?')[0]}/{tuned.run_id}/artifacts/report.html")
    report = page.frame_locator("iframe")
    report.locator("#each > summary").click(timeout=120_000)
    report.locator("#table-tasks a >> text=T03").click()
    assert report.locator("#task option:checked").inner_text() == "T03"
    page.close()


def test_the_ui_shows_the_runs_and_is_a_tracking_server_that_ends_with_the_command(tuned, store, browser):
    shutil.copytree(store, "shown")
    with running(command("ui", "--store", "shown", "--port", 0, "--no-browser"), r"\S*") as (process, runs):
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

        # The newest study decides the metric of the order.
        assert address + runs_page(address) == runs
        assert_opens_on_the_best_runs_and_a_reports_links_work(runs, tuned, browser)

        children = psutil.Process(process.pid).children(recursive=True)
        assert {link.laddr.ip for child in children for link in child.net_connections()} == {"127.0.0.1"}
        # Windows has no gentle signal to send.
        if os.name != "nt":
            process.terminate()
            process.wait(30)
            _, alive = psutil.wait_procs(children, 30)
            assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


def test_a_store_that_can_only_be_read_is_listed_in_order_too(tuned, store):
    shutil.copy(store / "mlflow.db", "shared.db")
    page = runs_page(f"sqlite:///file:{Path('shared.db').resolve().as_posix()}?mode=ro&uri=true")
    assert "orderByKey=metrics." in page
    assert page.endswith("orderByAsc=false")


def test_an_unreachable_server_is_named_without_its_password(monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    with listen("127.0.0.1", 0) as closed:
        port = closed.getsockname()[1]
    with pytest.raises(StoreError, match="Can't use the store") as raised:
        gazeload.load_model("any", store=f"http://me:secret@127.0.0.1:{port}")
    assert "secret" not in str(raised.value)
