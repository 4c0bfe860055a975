"""SHAP values and gains, from `tune` and `predict` to the files and the store."""

import subprocess
import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
import shap

import gazeload
from gazeload import Search, Target, Validation
from gazeload.tracking.store import Store
from support import QUICK, feature_table


def mixed_table():
    """Simulated: a large pupil and short saccades tell the label. One column is text, and one has gaps."""
    table, rng = feature_table(participants=8), np.random.default_rng(1)
    table["saccade__amplitude__mean"] -= 1.5 * table["hard"]
    table["pupil__size__max"] = table["pupil__size__mean"].where(rng.random(len(table)) < 0.8)
    table["screen__side"] = rng.choice(["left", "right"], len(table))
    return table.join(pd.DataFrame(rng.normal(size=(len(table), 12))).add_prefix("noise__n"))


@pytest.fixture(scope="module")
def table():
    return mixed_table()


@pytest.fixture(scope="module")
def result(table, store, tmp_path_factory):
    search = Search(models=["lightgbm", "gaussian-process"], trials=2, history=True)
    options = {"validation": Validation(folds=2, repeats=2), "out": tmp_path_factory.mktemp("out")}
    return gazeload.tune(table, "hard", search=search, store=store, jobs=1, **options), options["out"]


def test_the_explanation_is_in_the_order_of_the_predictions_and_can_be_plotted(result, table):
    explanation, predictions = result[0].shap, result[0].predictions
    np.testing.assert_allclose(
        explanation.base_values + explanation.values.sum(1), predictions["score"], atol=1e-9
    )
    assert (
        explanation[:, "pupil__size__mean"].data.tolist()
        == predictions.merge(table, "left")["pupil__size__mean"].tolist()
    )
    matplotlib.use("agg")
    assert "pupil" in shap.plots.beeswarm(explanation, show=False).get_yticklabels()[-1].get_text()
    shap.plots.bar(explanation, show=False)
    shap.plots.waterfall(explanation[3], show=False)
    shap.plots.scatter(explanation[:, "saccade__amplitude__mean"], show=False)
    matplotlib.pyplot.close("all")


def test_the_planted_measures_lead_with_their_signs(result):
    tuned, out = result
    features, measures = (pd.read_csv(out / f"{name}_importance.csv") for name in ("feature", "measure"))
    assert np.sign(measures.set_index("measure")["direction"][:2]).to_dict() == {
        "pupil size": 1,
        "saccade amplitude": -1,
    }
    assert measures.loc[0, "features"] == 4
    assert features["leads_in_folds"].sum() == pytest.approx(1)
    for row in features.head(6).itertuples():
        own = tuned.shap[:, row.feature]
        assert row.mean_abs_shap == pytest.approx(np.abs(own.values).mean())
        assert row.direction == pytest.approx(
            pd.Series(own.data).corr(pd.Series(own.values), "spearman"), nan_ok=True
        )
    groups = pd.read_csv(out / "importance.csv")
    assert list(groups)[:4] == ["group", "gain", "gain_low", "gain_high"]
    assert groups.loc[groups["gain_low"] > 0, "group"].tolist() == ["pupil", "saccade"]


def test_they_are_logged(result, store):
    tuned, out = result
    with Store.at(store).client() as client:
        files = {one.path for one in client.list_artifacts(tuned.run_id)}
        metrics = client.get_run(tuned.run_id).data.metrics
    assert {"feature_importance.csv", "measure_importance.csv", "shap_values.parquet"} < files
    assert metrics["direction.saccade_amplitude"] < 0 < metrics["gain.pupil"]
    stored = pd.read_parquet(out / "shap_values.parquet")
    assert stored.loc[:, :"fold"].equals(tuned.predictions.loc[:, :"fold"])
    np.testing.assert_array_equal(stored.filter(like="shap__"), tuned.shap.values)


def test_new_rows_are_explained_alike_alone_and_among_others(result, table):
    model = result[0].model
    scores = gazeload.predict(model, table, shap=True, contributions=True)
    for prefix in ("shap__", "contribution__"):
        np.testing.assert_allclose(
            scores["base"] + scores.filter(like=prefix).sum(axis=1), scores["score"], atol=1e-9
        )
    np.testing.assert_allclose(model.shap(table[:6]).values, scores.filter(like="shap__")[:6], atol=1e-9)


def test_a_large_study_explains_a_stated_sample(table, store, monkeypatch):
    monkeypatch.setattr("gazeload_pipelines.explain.feature_shap._MOST_ROWS", 96)
    search = Search(models=["ridge"], trials=1)
    rated = table.assign(hard=table["hard"] + table["line"] / 7)
    tuned = gazeload.tune(rated, "hard", out="out", store=store, **QUICK | {"search": search})
    scores = tuned.shap_rows["score"]
    assert len(scores) == tuned.metrics["shap_rows"] == 96
    assert scores.index.is_monotonic_increasing
    np.testing.assert_allclose(tuned.shap.base_values + tuned.shap.values.sum(1), scores)
    assert "A random sample of 96 of the 192 scores" in gazeload.report(tuned).read_text(encoding="utf-8")


def test_each_class_has_its_own_values_and_direction(table, store):
    named = table.assign(hard=np.where(table["hard"], "hard", np.where(table["line"] % 2, "odd", "even")))
    tuned = gazeload.tune(named, Target("hard", kind="nominal"), store=store, **QUICK)
    own = tuned.shap[:, :, "hard"]
    np.testing.assert_allclose(
        own.base_values + own.values.sum(1), tuned.predictions["score__hard"], atol=1e-9
    )
    directions = tuned.measure_importance.query("measure == 'pupil size'").set_index("class")["direction"]
    assert np.sign(directions).to_dict() == {"hard": 1, "odd": -1, "even": -1}
    scores = tuned.model.predict(named, shap=True)
    np.testing.assert_allclose(
        scores["base"] + scores.filter(like="shap__").sum(axis=1), scores["score"], atol=1e-9
    )


def test_shap_is_not_loaded_to_tune_or_serve():
    script = "import sys, gazeload.api.tune_storing, gazeload.serving.server; sys.exit('shap' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
