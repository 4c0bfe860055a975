"""Models in stock MLflow: from the registry, and exported to a place without gazeload."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
import requests
from pandas.testing import assert_frame_equal

import gazeload
from final_models import final_model, without_samples
from gazeload.tracking.store import Store
from support import free_port, records, served, started, wait_for

# Without `site`, the files that point to gazeload's installation are not read.
ELSEWHERE = f"""
import importlib.util, json, sys
sys.path.append({sysconfig.get_path("purelib")!r})
import mlflow.pyfunc
assert not importlib.util.find_spec("gazeload") and not importlib.util.find_spec("lab_measures")
scores = mlflow.pyfunc.load_model("exported").predict(json.load(sys.stdin))
print(json.dumps(list(scores["score"])))
"""


@pytest.fixture(scope="module")
def tables(simulated):
    trial = "participant == 'P01' and task == 'T02'"
    return {
        name: records(pd.read_csv(simulated / f"{name}.csv").query(trial))
        for name in ("fixations", "samples")
    }


def test_stock_mlflow_answers_as_our_server_does(tuned, simulated, tables, store):
    table = gazeload.extract_features(simulated, "fragment").query("participant < 'P04' and task == 'T01'")
    table = table.replace({"participant": {"P01": "20.10", "P02": "007", "P03": "20.1"}})
    features = records(table)
    columns = {name: [row[name] for row in features] for name in table}
    off_code = [row | {"line": None} if number % 8 else row for number, row in enumerate(tables["fixations"])]
    different = [
        {"inputs": tables},
        {"inputs": tables, "params": {"pupil_cleaned": True}},
        {"inputs": tables | {"fixations": off_code}},
        {"inputs": tables | {"fixations": off_code}, "params": {"despite_errors": True}},
        {"instances": features, "params": {"contributions": True}},
        {"dataframe_records": [row | {"participant": 7} for row in features if row["participant"] == "007"]},
    ]
    of_the_table = [
        {"dataframe_records": features},
        {"dataframe_split": {"columns": list(table), "data": [list(row.values()) for row in features]}},
        {"inputs": features},
        {"inputs": columns},
        {"instances": columns},
    ]
    bodies = [(json.dumps(body), "application/json") for body in (*different, *of_the_table)]
    bodies += [
        (table.to_csv(index=False), "text/csv"),
        (table.rename(columns=str.title).to_csv(), "text/csv; charset=utf-8"),
        (table.to_parquet(), "application/vnd.apache.parquet"),
    ]
    port = free_port()
    words = ["models", "serve", "-m", "models:/fragments/1", "--env-manager", "local"]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"MLFLOW_TRACKING_URI": Store.at(store).uri, "PATH": path}

    def answers(url):
        assert server.poll() is None
        try:
            return [
                requests.post(url, body, headers={"Content-Type": kind}, timeout=60).json()
                for body, kind in bodies
            ]
        except requests.ConnectionError:
            return None

    with started(sys.executable, "-m", "mlflow", *words, "--port", port, env=environment) as server:
        with served(tuned.model) as url:
            ours = answers(url)
        theirs = wait_for(lambda: answers(f"http://127.0.0.1:{port}/invocations"))
    for our_answer, their_answer in zip(ours, theirs, strict=True):
        assert "predictions" in our_answer, our_answer
        assert "predictions" in their_answer, their_answer
        assert_frame_equal(pd.DataFrame(their_answer["predictions"]), pd.DataFrame(our_answer["predictions"]))
    assert len({json.dumps(answer["predictions"]) for answer in ours[: len(different)]}) == len(different)
    expected = tuned.model.predict(table)
    assert set(expected["participant"]) == {"20.10", "007", "20.1"}
    for answer in theirs[len(different) :]:
        scores = pd.DataFrame(answer["predictions"])
        assert list(scores["participant"]) == list(expected["participant"])
        assert list(scores["score"]) == pytest.approx(list(expected["score"]))


@pytest.fixture(scope="module")
def exported(tuned, tmp_path_factory):
    return str(gazeload.export_model(tuned.model, tmp_path_factory.mktemp("exported")))


def test_the_signature_refuses_and_drops_nothing_that_the_model_takes(exported, tuned, simulated, tables):
    stock = mlflow.pyfunc.load_model(exported)
    assert stock.metadata.get_input_schema().input_dict()["participant"].type.name == "string"
    table = gazeload.extract_features(simulated, "fragment").query("participant == 'P01'")[::-1]
    for data in (
        table.assign(participant=1),
        table.astype({"task": "category"}).rename(columns=str.upper),
        table.set_index(["participant", "task"]),
        {name: pd.DataFrame(rows) for name, rows in tables.items()},
    ):
        assert_frame_equal(stock.predict(data), tuned.model.predict(data))
    # A table tells its settings in its `attrs`.
    with_other_settings = gazeload.extract_features(
        simulated, "fragment", settings={"fixation": {"long_ms": 77}}
    )
    assert stock.predict(with_other_settings)["score"].isna().all()


def test_an_exported_model_scores_without_gazeload_and_without_its_plugin(
    run, needy, tables, store, monkeypatch
):
    monkeypatch.setattr(sys, "path", list(sys.path))
    export = ["models", "export", needy.name, "exported", "--store", store]
    status, _, complaint = run("--plugin", needy.plugin, *export)
    del sys.modules[needy.plugin.stem]
    assert status == 0, complaint
    assert "mine__cubed" in Path("exported/artifacts/bundle/manifest.json").read_text()
    assert "already holds files" in run(*export)[2]

    expected = gazeload.predict(needy.name, pd.DataFrame(tables["fixations"]), store=store)
    program = [sys.executable, "-I", "-S", "-c", ELSEWHERE]
    printed = subprocess.check_output(program, input=json.dumps(tables).encode())
    assert json.loads(printed) == list(expected["score"])
    pinned = [line.partition("==")[0] for line in Path("exported/requirements.txt").read_text().splitlines()]
    assert {"mlflow", "tree-sitter", "lightgbm"} <= set(pinned)
    assert "gazeload" not in pinned


def test_a_plugin_that_needs_another_file_is_not_exported_alone(run, tuned, store, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("lab_helpers.py").write_text("")
    Path("lab_plugin.py").write_text("import lab_helpers")
    status, _, complaint = run(
        "--plugin", "lab_plugin.py", "models", "export", "fragments", "out", "--store", store
    )
    assert (status, Path("out").exists()) == (1, False)
    assert "lab_helpers" in complaint


def test_a_model_names_no_path_of_the_machine_that_saved_it(exported):
    """Such a path from Windows would keep it from loading on Linux."""
    flavor = mlflow.models.Model.load(exported).flavors["python_function"]
    assert flavor["model_code_path"] == "mlflow_entry.py"
    assert set(flavor["artifacts"]["bundle"].values()) == {"artifacts/bundle"}


def test_a_measure_from_a_notebook_is_not_exported(simulated):
    gazeload.measure(group="mine", inputs=["duration_ms"], name="same")(lambda gaze: gaze["duration_ms"])
    model = final_model(without_samples(simulated, Path("study")), "understood")
    with pytest.raises(gazeload.InputError, match="mine__same, whose code can't be exported"):
        gazeload.export_model(model, "out")
    assert not Path("out").exists()
