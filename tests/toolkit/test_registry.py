"""Listing versions, moving aliases, and scoring exports."""

import os
import sys
from pathlib import Path

import pandas as pd
import pytest
import requests
from pandas.testing import assert_frame_equal
from typer.testing import CliRunner

import gazeload
from gazeload.cli import app
from gazeload.store.location import Store
from support import QUICK, feature_table, free_port, records, started, wait_for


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


def test_stock_mlflow_serves_a_registered_model(versions, store):
    port, table = free_port(), feature_table()
    url, words = (
        f"http://127.0.0.1:{port}",
        ["models", "serve", "-m", "models:/ladder/2", "--env-manager", "local"],
    )
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"MLFLOW_TRACKING_URI": Store.at(store).uri, "PATH": path}

    def answer():
        assert server.poll() is None
        try:
            return requests.post(
                f"{url}/invocations", json={"dataframe_records": records(table)}, timeout=60
            ).json()
        except requests.ConnectionError:
            return None

    with started(sys.executable, "-m", "mlflow", *words, "--port", port, env=environment) as server:
        assert_frame_equal(pd.DataFrame(wait_for(answer)["predictions"]), versions[1].model.predict(table))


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
