"""Choosing the features' windows and limits inside each fold."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import gazeload
from gazeload import Columns, Search, Target, Validation
from gazeload.tables.training_table import load_training_table
from gazeload.tables.tunable_features import SPACES, under
from gazeload.tracking.run_files import read_record
from gazeload.tracking.store import Store
from gazeload_pipelines.execution.checkpoint import StoredCheckpoint
from gazeload_pipelines.search.feature_trials import search_features
from gazeload_pipelines.search.options import families_for
from gazeload_pipelines.validation.outer_folds import predict_fold
from gazeload_pipelines.validation.plan import make_plan
from simulated_pupil import pupil_study
from support import feature_table

SEARCH = Search(models=["logistic"], trials=7, tune_features=True)
OTHERS = ["fixation__*long*", "scanpath*", "cluster*"]


def training_table(study, target="hard", level=None, given=None, exclude=()):
    return load_training_table(study, Target(target), level, Columns(exclude=exclude), SEARCH, given)


@pytest.fixture(scope="module")
def study():
    return pupil_study(0, height=0.15, participants=8, tasks=2)


@pytest.fixture(scope="module")
def result(study, store, tmp_path_factory):
    options = {
        "validation": Validation(folds=2),
        "columns": Columns(exclude=OTHERS),
        "jobs": 1,
        "store": store,
    }
    out = tmp_path_factory.mktemp("windows")
    return gazeload.tune(study, "hard", search=SEARCH, register="windows", out=out, **options), out


def test_each_fold_finds_a_late_response_and_the_stored_model_keeps_its_window(result, study, store):
    result = result[0]
    final = result.metrics["study"]["features"]["pupil"]
    for chosen in map(json.loads, result.folds["feature_settings"]):
        assert chosen["pupil.window_start_ms"] <= 1500 <= chosen["pupil.window_end_ms"]
    assert final["window_start_ms"] <= 1500 <= final["window_end_ms"]
    assert result.metrics["auc"] > 0.75
    model = gazeload.load_model("windows", store=store)
    scores = model.predict(study)
    from_table = model.predict(gazeload.extract_features(study, "line", settings={"pupil": final}))
    np.testing.assert_allclose(from_table["score"], scores["score"])
    by_default = model.predict(gazeload.extract_features(study, "line"))
    assert by_default["score"].isna().all()
    assert "was not made with the model's settings: pupil.window_start_ms" in by_default["warning"][0]


def test_shap_values_and_retraining_have_each_folds_own_features(result, study, store):
    result, name = result[0], "pupil__size_mean__mean"
    record = read_record(Store.at(store), result.run_id)
    for fold, chosen in enumerate(map(json.loads, result.folds["feature_settings"])):
        window = {"pupil": {key.partition(".")[2]: value for key, value in chosen.items() if "pupil" in key}}
        expected = gazeload.extract_features(study, "line", settings=window)[name].to_numpy()
        rows = (result.predictions["fold"] == fold).to_numpy()
        np.testing.assert_allclose(result.shap[:, name].data[rows], expected[rows])
        np.testing.assert_allclose(record.fold_features[fold][name], expected)
    np.testing.assert_allclose(
        result.shap.values.sum(axis=1) + result.shap.base_values, result.predictions["score"]
    )
    groups = gazeload.importance(result, jobs=1).groups.set_index("group")
    assert groups.loc["pupil", "loss_when_dropped_low"] > 0.1


def test_the_report_shows_the_score_over_the_window(result, browser_page):
    browser_page.goto((result[1] / "report.html").as_uri())
    assert browser_page.locator("#figure-pupil_window").is_visible()
    assert "pupil.window_start_ms" in browser_page.locator("#table-feature_settings").inner_text()
    assert "Each fold chose the windows and limits" in browser_page.content()
    assert len(pd.read_csv(result[1] / "feature_trials.csv").query("group == 'pupil'")) == 3 * SEARCH.trials


@pytest.fixture(scope="module")
def levels(simulated):
    study = {
        name: pd.read_csv(simulated / f"{name}.csv")
        for name in ("fixations", "samples", "highlights", "fragments", "trials")
    }
    study["participants"] = pd.DataFrame(
        {"participant": [f"P0{n}" for n in range(1, 7)], "expert": [0, 1] * 3}
    )
    study["trials"]["understood"] = study["trials"]["understood"].mask(study["trials"].index == 4)
    targets = {"fragment": "demanding", "trial": "understood", "participant": "expert"}
    return {level: (study, target, training_table(study, target, level)) for level, target in targets.items()}


@pytest.mark.parametrize("level", ["fragment", "trial", "participant"])
@settings(max_examples=4)
@given(st.data())
def test_measuring_only_the_changed_groups_gives_what_a_whole_extraction_does(levels, level, data):
    (study, target, training), choice = levels[level], {}
    for group in data.draw(st.sets(st.sampled_from(list(SPACES)), min_size=1)):
        space = SPACES[group]
        choice |= space.settings(
            {name: data.draw(st.sampled_from(one)) for name, one in space.ranges.items()}
        )
    whole = training_table(study, target, level, under(training.settings, choice).model_dump())
    assert_frame_equal(training.dataset().remeasured(choice).features, whole.dataset().features)
    assert_frame_equal(training.remeasured(choice).table, whole.table)


def test_a_users_measure_follows_the_settings_that_it_reads(study):
    gazeload.measure(group="mine", name="late")(lambda gaze: gaze["line"] * gaze.settings.pupil.window_end_ms)
    data = training_table(study).dataset()
    after = data.remeasured({"pupil.window_end_ms": 2200}).features["mine__late__mean"]
    np.testing.assert_allclose(after, 2 * data.features["mine__late__mean"])


def test_nothing_of_the_held_out_rows_reaches_the_choice(study):
    data = training_table(study, exclude=OTHERS).dataset()
    plan = make_plan(data, Validation())
    fold, samples = plan.folds[0], study["samples"]
    noisy = samples["pupil"].mask(
        samples["participant"] == fold.held_out, 3 + np.sin(samples["time_ms"] / 300)
    )
    other = training_table(study | {"samples": samples.assign(pupil=noisy)}, exclude=OTHERS).dataset()
    other = replace(
        other, labels=np.where(other.keys["participant"] == fold.held_out, 1 - other.labels, other.labels)
    )
    before, after = (
        predict_fold(replace(plan, data=one), fold, families_for(SEARCH, data), SEARCH)
        for one in (data, other)
    )
    assert before[0].feature_trials == after[0].feature_trials
    assert before[0].feature_choice
    assert not np.allclose(before[1].scores, after[1].scores)


def test_finished_trials_of_features_are_not_repeated(study, monkeypatch):
    data = training_table(study, exclude=OTHERS).dataset()

    def searched():
        return search_features(data, gazeload.ParticipantSplit, SEARCH, 0, StoredCheckpoint("search", Path()))

    first = searched()
    monkeypatch.setattr("gazeload.training.tunable_features.measured", None)
    assert searched() == first


def test_a_feature_table_has_no_settings_to_tune(run):
    feature_table().to_parquet("table.parquet")
    complaint = run("tune", "table.parquet", "--target", "hard", "--tune-features", "--jobs", 1)[2]
    assert "ready-made" in complaint
    assert "Leave out --tune-features" in complaint
