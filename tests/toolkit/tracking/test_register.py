"""Registering a finished run, and an experiment as the parent of its cells."""

import shutil
from pathlib import Path

import pytest
from pandas.testing import assert_frame_equal

import gazeload
from gazeload.tracking.parent_runs import finish_parent_run, open_parent_run
from gazeload.tracking.store import Store


@pytest.fixture
def copy(tuned, store):
    return Store.at(shutil.copytree(store, "mlruns", ignore=shutil.ignore_patterns("tuning", "figures")))


def test_a_run_that_is_registered_later_lists_as_one_that_tune_registered(tuned, copy):
    assert gazeload.register_run(tuned.run_id[:8], "later") == "later"
    assert gazeload.register_run(tuned, "later", store="mlruns") == "later"
    listed = gazeload.list_models("later").drop(columns=["name", "aliases"])
    assert_frame_equal(listed, gazeload.list_models("fragments").head(1)[listed.columns])
    for question, answer in tuned.metrics["answers"].items():
        assert listed[question].item() == answer["answer"]

    with copy.client() as client:
        client.delete_run(tuned.run_id)
    with pytest.raises(gazeload.StoreError, match="was deleted"):
        gazeload.register_run(tuned.run_id, "gone")
    with pytest.raises(gazeload.StoreError, match="has no run"):
        gazeload.register_run("0" * 32, "unknown")


def test_an_experiment_is_one_parent_run_that_stands_for_its_best_cell(tuned, copy):
    Path("board").mkdir()
    Path("board/leaderboard.csv").write_text("auc\n0.9\n")
    parent = open_parent_run(copy, "grid", "it's the key")
    with pytest.raises(gazeload.StoreError, match="not a finished study"):
        gazeload.register_run(parent, "winner")
    finish_parent_run(copy, parent, Path("board"), "No winner.", [tuned.run_id], None)
    with pytest.raises(gazeload.StoreError, match="No one cell"):
        gazeload.register_run(parent, "winner")

    assert open_parent_run(copy, "grid", "it's the key") == parent != open_parent_run(copy, "grid", "other")
    finish_parent_run(copy, parent, Path("board"), "A winner.", [tuned.run_id], tuned.run_id)
    gazeload.register_run(parent, "winner")
    assert gazeload.list_models("winner")["run_id"].item() == tuned.run_id
    with copy.client() as client:
        assert client.get_parent_run(tuned.run_id).info.status == "FINISHED"
        assert [artifact.path for artifact in client.list_artifacts(parent)] == ["leaderboard.csv"]
        runs = client.search_runs([copy.ensure()], order_by=["metrics.auc DESC"])
    scored = [run for run in runs if "auc" in run.data.metrics]
    assert scored == runs[: len(scored)]
    assert tuned.run_id in [run.info.run_id for run in scored]
    assert all("target" in run.data.params for run in scored)
