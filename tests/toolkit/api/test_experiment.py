"""Whole experiments, on simulated tables."""

from pathlib import Path

import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import gazeload
from browsing import assert_answers_at_a_glance, assert_is_fit_to_share, visit
from gazeload.tracking.store import Store
from support import QUICK, feature_table

GRID = {"target": "hard", "model": "logistic", "trials": 1, "folds": 2}


class Broken(LogisticRegression):
    def fit(self, X, y):
        raise RuntimeError("<b>out of order</b>")


def counting(totals):
    return lambda stage, done, total: totals.append(total)


@pytest.fixture(scope="module")
def groups(store, tmp_path_factory):
    """Each group alone. Only the pupil tells the label."""
    out = tmp_path_factory.mktemp("experiment")
    grid = GRID | {"data": feature_table(participants=10), "features": "each alone"}
    totals = []
    return gazeload.run(grid, out=out, store=store, jobs=1, progress=counting(totals)), out, totals


def test_a_cell_has_the_scores_of_the_single_tune(groups, store):
    experiment, out, totals = groups
    leaderboard = experiment.leaderboard.set_index("features")
    assert pd.read_csv(out / "leaderboard.csv")["auc"].tolist() == pytest.approx(leaderboard["auc"].tolist())
    assert sorted(leaderboard.index) == ["only pupil", "only saccade", "only time"]
    assert totals[0] == 3 * 3 + 2, "each cell has two folds and a final model, and all share the baselines"

    search = gazeload.Search(models=["logistic"], trials=1, features="only pupil")
    single = gazeload.tune(feature_table(participants=10), "hard", store="own", **QUICK | {"search": search})
    cell, metrics = leaderboard.loc["only pupil"], single.metrics
    for name, interval in metrics["intervals"].items():
        assert [cell[name], cell[f"{name}_low"], cell[f"{name}_high"]] == [metrics[name], *interval]
    for name in ("chance", "reading_time", "context"):
        assert cell[f"{name}_auc"] == metrics["baselines"][name]["auc"]
    assert list(single.model.trained.inputs.groups) == ["pupil__size__mean"]


def test_a_planted_difference_is_real_and_one_between_noise_is_not(groups):
    experiment, _, _ = groups
    assert experiment.leaderboard["cell"][0] == "only pupil"
    assert experiment.leaderboard["behind_best"][1:].tolist() == ["yes", "yes"]
    pairs = experiment.comparisons
    assert pairs["is_real"].tolist() == (pairs["higher"] == "only pupil").tolist() == [True, True, False]
    assert "2 of the 3 compared pairs" in experiment.answer


def test_the_cells_lie_beneath_the_experiment_whose_best_is_registered(groups, store, run):
    experiment, _, _ = groups
    with Store.at(store).client() as client:
        parents = {
            client.get_run(cell).data.tags["mlflow.parentRunId"] for cell in experiment.leaderboard["run_id"]
        }
    assert parents == {experiment.run_id}
    status, output, _ = run("models", "register", experiment.run_id[:8], "best cell", "--store", store)
    assert (status, "Registered as best cell@champion" in output) == (0, True)
    assert list(gazeload.load_model("best cell", store=store).trained.inputs.groups) == ["pupil__size__mean"]


def test_the_page_opens_with_the_leaderboard(groups, browser_page):
    experiment, out, _ = groups
    visit(browser_page, out / "experiment.html")
    assert browser_page.inner_text("#answer") == experiment.answer
    assert "flatters" in browser_page.inner_text("#figure-leaderboard_auc")
    assert_answers_at_a_glance(browser_page)
    assert_is_fit_to_share(browser_page)
    assert r"only pupil & 0.9" in (out / "tables/leaderboard.tex").read_text(encoding="utf-8")


def test_it_carries_on_and_a_failed_cell_costs_only_itself(store, run):
    gazeload.register_model("broken", Broken())
    feature_table(seed=3).to_csv("table.csv", index=False)
    start = 'data = "table.csv"\ntarget = "hard"\nfolds = 2\n'
    Path("grid.toml").write_text(start + 'model = "logistic"\ntrials = [1, 2]')

    starts = []

    def interrupt_the_second_cell(stage, done, total):
        starts.extend([stage] * (done == 0))
        if len(starts) == 2 and done == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        gazeload.run("grid.toml", store=store, jobs=1, progress=interrupt_the_second_cell)
    totals = []
    first = gazeload.run("grid.toml", out="out", store=store, jobs=1, progress=counting(totals))
    assert totals.count(5) == len(totals) == 6, "only the second cell's jobs ran"

    Path("grid.toml").write_text(start + 'model = ["logistic", "broken", "sequence"]\ntrials = 1')
    status, output, errors = run("run", "grid.toml", "--out", "out", "--store", store, "--jobs", 1)
    cells = pd.read_csv("out/leaderboard.csv").set_index("model")
    assert (status, "2 cells failed" in errors, first.run_id in output) == (1, True, True)
    assert cells.loc["logistic", "run_id"] == first.leaderboard.set_index("trials").loc[1, "run_id"]
    assert "out of order" in cells.loc["broken", "error"]
    assert "whole trials" in cells.loc["sequence", "error"]
    assert "&lt;b&gt;out of order" in Path("out/experiment.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("axis", "words"),
    [
        ({"target": ["hard", "hrad"]}, "target 'hrad'"),
        ({"features": ["all", "only pupils"]}, "group 'pupils'"),
    ],
)
def test_a_name_that_the_data_lack_is_refused_before_any_work(axis, words):
    with pytest.raises(gazeload.InputError, match=words):
        gazeload.run(GRID | {"data": feature_table()} | axis, jobs=1)
    assert not Path("mlruns").exists()
