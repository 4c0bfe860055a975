"""A target of named classes, from tuning to every way of scoring. All data are simulated."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from sklearn.metrics import get_scorer

import gazeload
from browsing import assert_is_fit_to_share
from gazeload import Search, Target, Validation
from support import QUICK, feature_table, records, served

CLASSES = ["<b>Debug", "read & skim", "Write"]


@pytest.fixture(scope="module")
def table():
    """The pupil marks one class and the saccades another, so that no order of the three fits."""
    table = feature_table(effect=0).drop(columns="hard")
    codes = np.random.default_rng(1).integers(0, 3, len(table))
    table["pupil__size__mean"] += 3 * (codes == 0)
    table["saccade__amplitude__mean"] += 3 * (codes == 1)
    return table.assign(doing=np.array(CLASSES)[codes])


@pytest.fixture(scope="module")
def nominal(table, store):
    target = Target("doing", kind="nominal", order=CLASSES[::-1])
    options = QUICK | {"validation": Validation(folds=2, permutations=1)}
    return gazeload.tune(table, target, store=store, **options)


def test_classes_are_predicted_by_name_with_a_score_for_each(nominal, table):
    rows = nominal.predictions
    scores = rows[[f"score__{name}" for name in CLASSES]].to_numpy()
    assert rows["label"].tolist() == table["doing"].tolist()
    assert rows["predicted"].tolist() == [CLASSES[position] for position in scores.argmax(axis=1)]
    np.testing.assert_allclose(scores.sum(axis=1), 1)
    np.testing.assert_allclose(scores.max(axis=1), rows["score"])
    assert set(nominal.trials["class"]) == set(CLASSES)


def test_the_classes_are_told_apart_and_shuffled_ones_are_not(nominal):
    rows = nominal.predictions
    assert nominal.metrics["accuracy"] == pytest.approx((rows["label"] == rows["predicted"]).mean())
    assert nominal.metrics["auc"] > 0.9
    assert nominal.metrics["permutation"]["null_scores"][0] < 0.65
    assert nominal.metrics["beats_baselines"]
    assert nominal.importance["group"].iloc[-1] == "time"


def test_a_model_of_classes_scores_alike_everywhere(nominal, table):
    nominal.model.save("model")
    model = gazeload.Model.load("model")
    scores = gazeload.predict(model, table, contributions=True, out="scores.sarif")
    assert scores.filter(like="contribution").abs().mean().idxmin().endswith("time")
    first_result = json.loads(Path("scores.sarif").read_bytes())["runs"][0]["results"][0]
    assert f"'{scores['predicted'][0]}'" in first_result["message"]["text"]

    with served(model) as url:
        answer = requests.post(url, json={"dataframe_records": records(table)}, timeout=60).json()
    pd.testing.assert_frame_equal(pd.DataFrame(answer["predictions"]), nominal.model.predict(table))

    estimator = gazeload.as_estimator(model)
    class_scores = scores[[f"score__{name}" for name in estimator.classes_]]
    assert estimator.predict(table).tolist() == scores["predicted"].tolist()
    np.testing.assert_allclose(estimator.predict_proba(table), class_scores)
    assert get_scorer("roc_auc_ovr")(estimator, table, table["doing"]) > 0.9


def test_the_pages_show_classes_as_text(nominal, table, browser_page, tmp_path):
    gazeload.predict(nominal.model, table, out="scores.html")
    for page in (tmp_path / "scores.html", gazeload.report(nominal, tmp_path / "report")):
        browser_page.goto(page.as_uri())
        assert browser_page.locator("td", has_text=CLASSES[0]).count() > 20
        assert_is_fit_to_share(browser_page)
    assert browser_page.locator("#verdict p").count() == 3
    assert "Each class" in browser_page.text_content("#methods p")
    assert pd.read_csv("report/tables/classes.csv")["rows"].sum() == len(table)


def test_groups_are_compared_for_classes(nominal):
    losses = gazeload.importance(nominal, jobs=1).groups.set_index("group")["loss_when_dropped"]
    assert losses["pupil"] > 0.05 > losses["time"]


def test_ordered_words_come_back_as_words(table, store):
    order = ["low", "medium", "high"]
    levels = pd.qcut(table["pupil__size__mean"] + table["line"] / 4, 3, order)
    table = table.assign(doing=levels.astype(str))
    table = table.query("participant < 'p4' and task < 't2'").reset_index(drop=True)
    options = QUICK | {"search": Search(models="ridge", trials=1)}
    result = gazeload.tune(table, Target("doing", order=order), store=store, **options)
    assert result.metrics["study"]["kind"] == "ordinal"
    for rows in (result.predictions, result.model.predict(table)):
        assert rows["predicted"].tolist() == [order[round(score) - 1] for score in rows["score"].clip(1, 3)]
        assert (rows["predicted"] == table["doing"]).mean() > 0.6
