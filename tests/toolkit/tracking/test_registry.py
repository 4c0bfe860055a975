"""Listing versions, moving aliases, and scoring exports."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
import requests
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import gazeload
from gazeload.cli import app
from gazeload.tracking.store import Store
from support import QUICK, command, feature_table, records, running, wait_for


@pytest.fixture(scope="module")
def versions(store):
    """A weak version, a strong one on the same folds, and the strongest on others."""
    tables = [feature_table(effect=0.5), feature_table(effect=2), feature_table(effect=9, participants=7)]
    return [gazeload.tune(table, "hard", register="ladder", store=store, **QUICK) for table in tables]


def models(store, *words):
    return CliRunner().invoke(app, ["models", *words, "--store", str(store)], catch_exceptions=False).output


def test_an_alias_moves_only_when_asked_and_can_go_back(versions, store):
    listed = gazeload.list_models("ladder", store=store)
    assert list(listed["aliases"]) == ["champion", "", ""]
    assert list(listed["score"]) == sorted(one.metrics["average_precision"] for one in versions)
    assert [one.reference for one in versions] == ["ladder", "ladder@2", "ladder@3"]
    moved = models(store, "promote", "ladder", "--best")
    assert "now version 2" in moved
    assert "Not compared" in moved
    table = feature_table()
    assert_frame_equal(gazeload.predict("ladder", table, store=store), versions[1].model.predict(table))
    assert "now version 3" in models(store, "promote", "ladder", "3")
    assert [gazeload.promote("ladder", rollback=True, store=store).version for _ in range(2)] == [2, 1]
    gazeload.promote("ladder", 3, alias="trial", store=store)
    assert all(words in models(store, "list") for words in ("trial", "hard (line)", "fixations (onset_ms"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": 9}, "no version 9"),
        ({"alias": "v2"}, "can't be an alias"),
        ({"alias": "new", "rollback": True}, "has had no other version"),
    ],
)
def test_a_move_that_cannot_be_made_is_named(versions, store, options, message):
    with pytest.raises(gazeload.GazeloadError, match=message):
        gazeload.promote("ladder", store=store, **options)


@pytest.mark.parametrize("uri", ["file:./mlruns", "databricks", "sqlite:mlflow.db"])
def test_a_uri_of_mlflows_is_not_taken_for_a_folder(run, monkeypatch, uri):
    feature_table().to_parquet("table.parquet")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    status, _, complaint = run("tune", "table.parquet", "--target", "hard", "--jobs", 1)
    assert status == 1
    assert "names a kind of store" in complaint
    assert list(Path().iterdir()) == [Path("table.parquet")]


def test_groups_that_differ_only_in_a_sign_have_their_own_metrics(store):
    table = feature_table().rename(
        columns={"pupil__size__mean": "eda%__a", "saccade__amplitude__mean": "eda#__a"}
    )
    result = gazeload.tune(table, "hard", store=store, **QUICK)
    with Store.at(store).client() as client:
        logged = client.get_run(result.run_id).data.metrics
    shares = [value for name, value in logged.items() if name.startswith("importance.")]
    assert {"eda%", "eda#"} < set(result.importance["group"])
    assert sorted(shares) == pytest.approx(sorted(result.importance["share"]))


def test_a_server_follows_the_alias_and_asks_for_its_token(versions, store, monkeypatch):
    monkeypatch.setenv("GAZELOAD_TOKEN", "open sesame")
    table, bearer, done = feature_table()[:6], {"Authorization": "Bearer open sesame"}, threading.Event()
    gazeload.promote("ladder", 1, alias="live", store=store)
    with running(command("serve", "ladder@live", "--port", 0, "--store", store)) as (process, address):

        def ask(headers=bearer):
            body = {"dataframe_records": records(table)}
            return requests.post(f"{address}/invocations", json=body, headers=headers, timeout=60)

        with ThreadPoolExecutor(3) as threads:
            clients = [
                threads.submit(lambda: [ask().json() for _ in iter(done.is_set, True)]) for _ in range(3)
            ]
            try:
                for version in (2, 3, 1):
                    gazeload.promote("ladder", version, alias="live", store=store)
                    wait_for(lambda wanted=version: ask().json()["version"] == wanted)
            finally:
                done.set()
        answers = [answer for client in clients for answer in client.result()]
        assert [ask(headers).status_code for headers in ({}, {"Authorization": "Bearer open"})] == [401, 401]
        assert [requests.get(address + path, timeout=60).status_code for path in ("/model", "/ping")] == [
            401,
            200,
        ]
        workers = psutil.Process(process.pid).children()
        process.kill()
        wait_for(lambda: all(not one.is_running() or one.status() == "zombie" for one in workers))
    assert len(workers) >= 2
    assert {answer["version"] for answer in answers} == {1, 2, 3}
    expected = [list(one.model.predict(table)["score"]) for one in versions]
    for answer in answers:
        assert [row["score"] for row in answer["predictions"]] == pytest.approx(
            expected[answer["version"] - 1]
        )


def test_exports_are_scored_as_their_imported_study_is(lab, store):
    reading = gazeload.Reading(columns={"task": "snippet"})
    stimuli = gazeload.Stimuli(code=lab / "code", editor=gazeload.Editor(100, 100, 11, 30))
    gazeload.import_study(lab / "exports", "study", labels=lab / "labels", reading=reading, stimuli=stimuli)
    model = gazeload.tune("study", "demanding", register="lab", store=store, **QUICK).model
    # The model knows the screens and the code of its training tasks.
    assert_frame_equal(
        gazeload.predict("lab", lab / "exports", reading=reading, store=store), model.predict("study")
    )
    words = ["predict", "lab", str(next((lab / "exports").iterdir())), "--task", "snippet", "--top", "200"]
    printed = CliRunner().invoke(app, [*words, "--store", str(store)], catch_exceptions=False).output
    assert (lab / "code/T01.py").read_text().splitlines()[0] in printed
