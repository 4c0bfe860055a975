"""SHAP values and gains, from `tune` and `predict` to the files and the store."""

import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
import shap

import gazeload
from gazeload import Columns, Search, Target, Validation
from gazeload.tracking.store import Store
from support import QUICK, ROOT, feature_table


@pytest.fixture(scope="module")
def table():
    """Simulated: a large pupil and short saccades tell the label. One column is text, and one has gaps."""
    table = feature_table(participants=8)
    rng = np.random.default_rng(1)
    table["saccade__amplitude__mean"] -= 1.5 * table["hard"]
    table["pupil__size__max"] = table["pupil__size__mean"].where(rng.random(len(table)) < 0.8)
    table["screen__side"] = rng.choice(["left", "right"], len(table))
    noise = pd.DataFrame(rng.normal(size=(len(table), 12))).add_prefix("noise__n")
    return table.join(noise)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return tmp_path_factory.mktemp("out")


@pytest.fixture(scope="module")
def result(table, store, out):
    search = Search(models=["lightgbm", "gaussian-process"], trials=2, history=True)
    validation = Validation(folds=2, repeats=2)
    return gazeload.tune(
        table, "hard", search=search, validation=validation, store=store, out=out, jobs=1, report=False
    )


@pytest.fixture(scope="module")
def large_table():
    """A plain table with more rows than are explained. The target is the sum of its two features."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(6000, 2)), columns=["width", "height"])
    table["size"] = table["width"] + table["height"] + rng.normal(0, 0.1, len(table))
    return table


@pytest.fixture(scope="module")
def large_result(large_table, store):
    options = QUICK | {"search": Search(models=["ridge"], trials=1)}
    columns = Columns(groups={"width": "width", "height": "height"})
    return gazeload.tune(large_table, "size", columns=columns, store=store, **options)


def test_the_explanation_is_in_the_order_of_the_predictions(result, table):
    predicted_rows = result.predictions.merge(table, "left")
    assert result.shap[:, "pupil__size__mean"].data.tolist() == predicted_rows["pupil__size__mean"].tolist()
    # Values are made to add up to a score, so this tells only whose score that is.
    totals = result.shap.base_values + result.shap.values.sum(axis=1)
    np.testing.assert_allclose(totals, result.predictions["score"], atol=1e-9)


@pytest.mark.filterwarnings("ignore:All-NaN slice")
def test_shap_can_plot_the_explanation(result):
    matplotlib.use("agg")
    beeswarm = shap.plots.beeswarm(result.shap, show=False)
    assert "pupil" in beeswarm.get_yticklabels()[-1].get_text()
    shap.plots.bar(result.shap, show=False)
    shap.plots.waterfall(result.shap[3], show=False)
    shap.plots.scatter(result.shap[:, "saccade__amplitude__mean"], show=False)
    matplotlib.pyplot.close("all")


def test_the_planted_measures_and_groups_lead_with_their_signs(result, out):
    measures = pd.read_csv(out / "measure_importance.csv", index_col="measure")
    assert np.sign(measures["direction"][:2]).to_dict() == {"pupil size": 1, "saccade amplitude": -1}
    assert measures["features"].iloc[0] == 4
    groups = pd.read_csv(out / "importance.csv")
    assert list(groups)[:4] == ["group", "gain", "gain_low", "gain_high"]
    assert groups.loc[groups["gain_low"] > 0, "group"].tolist() == ["pupil", "saccade"]


def test_a_features_importance_and_direction_follow_from_its_values(result, out):
    features = pd.read_csv(out / "feature_importance.csv")
    assert features["leads_in_folds"].sum() == pytest.approx(1)
    for row in features.head(6).itertuples():
        explanation = result.shap[:, row.feature]
        correlation = pd.Series(explanation.data).corr(pd.Series(explanation.values), "spearman")
        assert row.mean_abs_shap == pytest.approx(np.abs(explanation.values).mean())
        assert row.direction == pytest.approx(correlation, nan_ok=True)


def test_they_are_logged(result, out, store):
    with Store.at(store).client() as client:
        files = {artifact.path for artifact in client.list_artifacts(result.run_id)}
        metrics = client.get_run(result.run_id).data.metrics
    assert {"feature_importance.csv", "measure_importance.csv", "shap_values.parquet"} < files
    assert metrics["shap.pupil"] > 0
    assert metrics["gain.pupil"] > 0
    stored = pd.read_parquet(out / "shap_values.parquet")
    assert stored.loc[:, :"fold"].equals(result.predictions.loc[:, :"fold"])
    np.testing.assert_array_equal(stored.filter(like="shap__"), result.shap.values)


def test_new_rows_are_explained_alike_alone_and_among_others(result, table):
    among_others = gazeload.predict(result.model, table, shap=True).filter(like="shap__")
    alone = result.model.shap(table[:6])
    np.testing.assert_allclose(alone.values, among_others[:6], atol=1e-9)


def test_contributions_lead_from_the_base_to_the_score(result, table):
    """Unlike SHAP values, they are not made to add up."""
    scores = gazeload.predict(result.model, table, contributions=True)
    totals = scores["base"] + scores.filter(like="contribution__").sum(axis=1)
    np.testing.assert_allclose(totals, scores["score"], atol=1e-9)


@pytest.mark.parametrize("prefix", ["shap__", "contribution__"])
def test_new_rows_get_the_exact_values_of_an_additive_model(prefix, large_result):
    """Where rows differ in one feature, their values differ in it alone, and as much as their scores."""
    rows = pd.DataFrame({"width": [0.0, 1.5, 0.0], "height": [0.0, 0.0, -1.0]})
    scores = gazeload.predict(large_result.model, rows, shap=True, contributions=True)
    numbers = scores.select_dtypes("number")
    changes = numbers[1:] - numbers.iloc[0]
    np.testing.assert_allclose(changes["score"], [1.5, -1], atol=0.15)
    values = changes[[f"{prefix}width", f"{prefix}height"]]
    np.testing.assert_allclose(values, np.diag(changes["score"]), atol=1e-9)


def test_a_large_study_explains_a_stated_sample(large_result):
    scores = large_result.shap_rows["score"]
    assert len(scores) == large_result.metrics["shap_rows"] == 5000
    assert scores.index.is_monotonic_increasing
    # Each feature adds its own value to the target, and the sampled scores are those of the sampled rows.
    assert np.abs(large_result.shap.values - large_result.shap.data).mean() < 0.3
    assert np.abs(scores - large_result.shap.data.sum(axis=1)).mean() < 0.1
    page = gazeload.report(large_result).read_text(encoding="utf-8")
    assert "5,000 of the 6,000" in page


def test_each_class_has_its_own_values_and_direction(table, store):
    parity = np.where(table["line"] % 2, "odd", "even")
    named = table[["participant", "task", "line", "pupil__size__mean"]]
    named = named.assign(hard=np.where(table["hard"], "hard", parity))
    result = gazeload.tune(named, Target("hard", kind="nominal"), store=store, **QUICK)
    directions = result.measure_importance.query("measure == 'pupil size'").set_index("class")["direction"]
    assert np.sign(directions).to_dict() == {"hard": 1, "odd": -1, "even": -1}
    pupil = result.shap[:, :, "hard"][:, "pupil__size__mean"]
    assert np.corrcoef(pupil.data, pupil.values)[0, 1] > 0.7

    # A table of scores has the values of each row's predicted class.
    scores = result.model.predict(named, shap=True)
    by_class = result.model.shap(named)
    predicted = [list(by_class.output_names).index(name) for name in scores["predicted"]]
    expected = by_class.values[np.arange(len(named)), :, predicted]
    np.testing.assert_allclose(scores.filter(like="shap__"), expected, atol=1e-9)


def test_no_module_loads_shap_as_it_is_imported():
    """It takes seconds to load, which only those who explain trees or plot should pay."""
    paths = [
        path for folder in ("features", "pipelines", "toolkit") for path in (ROOT / folder).rglob("*.py")
    ]
    sources = [path.read_text(encoding="utf-8") for path in paths]
    assert any("import shap\n" in source for source in sources)
    assert not any(re.search(r"^(import|from) shap\b", source, re.MULTILINE) for source in sources)
