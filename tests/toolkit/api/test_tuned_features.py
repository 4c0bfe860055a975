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
from gazeload import Columns, InputError, Search, Target, Validation
from gazeload.tables.training_table import load_training_table
from gazeload.tables.tunable_features import SPACES, apply_choice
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
# This leaves the pupil and reading time, so that there is one window to tune and few features to fit.
OTHER_FEATURES = ["fixation__[!d]*", "saccade*", "scanpath*", "cluster*"]
TARGETS = {"fragment": "demanding", "trial": "understood", "participant": "expert"}


def training_table(study, target="hard", level=None, feature_settings=None, exclude=()):
    columns = Columns(exclude=exclude)
    return load_training_table(
        study, Target(target), level=level, columns=columns, search=SEARCH, settings=feature_settings
    )


@pytest.fixture(scope="module")
def tables():
    return pupil_study(0, height=0.15, participants=8, tasks=2)


@pytest.fixture(scope="module")
def study(tables):
    return gazeload.read_study(tables)


@pytest.fixture(scope="module")
def data(study):
    return training_table(study, exclude=OTHER_FEATURES).dataset()


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("windows")


@pytest.fixture(scope="module")
def result(study, store, out):
    return gazeload.tune(
        study,
        "hard",
        search=SEARCH,
        validation=Validation(folds=2),
        columns=Columns(exclude=OTHER_FEATURES),
        register="windows",
        out=out,
        jobs=1,
        store=store,
    )


def test_each_fold_finds_a_late_response_and_the_stored_model_keeps_its_window(result, study, store):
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
    assert "pupil.window_start_ms" in by_default["warning"][0]


def test_shap_values_and_retraining_have_each_folds_own_features(result, study, store):
    name = "pupil__size_mean__mean"
    record = read_record(Store.at(store), result.run_id)
    for fold, chosen in enumerate(map(json.loads, result.folds["feature_settings"])):
        window = {"pupil": {key.partition(".")[2]: value for key, value in chosen.items() if "pupil" in key}}
        expected = gazeload.extract_features(study, "line", settings=window)[name].to_numpy()
        rows = (result.predictions["fold"] == fold).to_numpy()
        np.testing.assert_allclose(result.shap[:, name].data[rows], expected[rows])
        np.testing.assert_allclose(record.fold_features[fold][name], expected)
    groups = gazeload.importance(result, jobs=1).groups.set_index("group")
    assert groups.loc["pupil", "loss_when_dropped_low"] > 0.1


def test_the_report_shows_the_score_over_the_window(result, out, browser_page):
    browser_page.goto((out / "report.html").as_uri() + "#tuning")
    assert browser_page.locator("#figure-pupil_window").is_visible()
    assert "pupil.window_start_ms" in browser_page.locator("#table-feature_settings").inner_text()
    assert "chose the windows" in browser_page.content()
    assert len(pd.read_csv(out / "feature_trials.csv").query("group == 'pupil'")) == 3 * SEARCH.trials


@pytest.fixture(scope="module")
def with_all_levels(simulated):
    """A study of four simulated readers, with a target at each level and one unlabelled trial."""
    tables = {"fragments": pd.read_csv(simulated / "fragments.csv").query("task < 'T03'")}
    for name in ("fixations", "samples", "highlights", "trials"):
        tables[name] = pd.read_csv(simulated / f"{name}.csv").query("participant < 'P05' and task < 'T03'")
    tables["trials"]["understood"] = [0, 1, 1, 0, None, 1, 0, 1]
    tables["participants"] = pd.DataFrame({"participant": ["P01", "P02", "P03", "P04"], "expert": [0, 1] * 2})
    return gazeload.read_study(tables)


@pytest.fixture(scope="module", params=list(TARGETS))
def training(request, with_all_levels):
    return training_table(with_all_levels, TARGETS[request.param], level=request.param)


@st.composite
def feature_choices(draw):
    choice = {}
    for group in sorted(draw(st.sets(st.sampled_from(list(SPACES)), min_size=1))):
        space = SPACES[group]
        parameters = {name: draw(st.sampled_from(values)) for name, values in space.ranges.items()}
        choice |= space.settings(parameters)
    return choice


@settings(max_examples=3)
@given(choice=feature_choices())
def test_measuring_only_the_changed_groups_gives_what_a_whole_extraction_does(training, choice):
    level = training.inputs.level
    chosen_settings = apply_choice(training.settings, choice).model_dump()
    whole = load_training_table(
        training.study,
        Target(TARGETS[level]),
        level=level,
        columns=Columns(),
        search=Search(),
        settings=chosen_settings,
    )
    assert_frame_equal(training.dataset().remeasured(choice).features, whole.dataset().features)
    assert_frame_equal(training.remeasured(choice).table, whole.table)


def test_a_users_measure_follows_the_settings_that_it_reads(study):
    gazeload.measure(group="mine", name="late")(lambda gaze: gaze["line"] * gaze.settings.pupil.window_end_ms)
    data = training_table(study).dataset()
    after = data.remeasured({"pupil.window_end_ms": 2200}).features["mine__late__mean"]
    np.testing.assert_allclose(after, 2 * data.features["mine__late__mean"])


def test_nothing_of_the_held_out_rows_reaches_the_choice(tables, data):
    plan = make_plan(data, Validation())
    fold = plan.folds[0]
    samples = tables["samples"].copy()
    is_held_out = samples["participant"] == fold.held_out
    samples["pupil"] = samples["pupil"].mask(is_held_out, 3 + np.sin(samples["time_ms"] / 300))
    changed = training_table(tables | {"samples": samples}, exclude=OTHER_FEATURES).dataset()
    flipped_labels = np.where(
        changed.keys["participant"] == fold.held_out, 1 - changed.labels, changed.labels
    )
    changed = replace(changed, labels=flipped_labels)

    model_families = families_for(SEARCH, data)
    model, predictions = predict_fold(plan, fold, model_families, SEARCH)[:2]
    changed_plan = replace(plan, data=changed)
    changed_model, changed_predictions = predict_fold(changed_plan, fold, model_families, SEARCH)[:2]
    assert model.feature_choice
    assert model.feature_trials == changed_model.feature_trials
    assert not np.allclose(predictions.scores, changed_predictions.scores)


def test_finished_trials_of_features_are_not_repeated(data, monkeypatch):
    def search():
        checkpoint = StoredCheckpoint("search", Path())
        return search_features(data, gazeload.ParticipantSplit, replace(SEARCH, trials=2), 0, checkpoint)

    first = search()
    # Any further measuring would fail.
    monkeypatch.setattr("gazeload.tables.tunable_features.compute_features", None)
    assert search() == first


def test_a_feature_table_has_no_settings_to_tune():
    with pytest.raises(InputError, match=r"ready-made.*tune_features"):
        training_table(feature_table())
