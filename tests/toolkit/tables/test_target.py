"""Labels as people have them: missing cells, codes, ordered words and classes."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from sklearn.metrics import balanced_accuracy_score, f1_score, get_scorer, roc_auc_score

import gazeload
from browsing import assert_is_fit_to_share
from gazeload import InputError, Search, Target, Validation
from gazeload.tables.target import labels_of
from gazeload_pipelines.targets.metrics import Predictions
from gazeload_pipelines.targets.target_kind import kind_named
from support import QUICK, feature_table, records, served

CLASSES = ["<b>Debug", "read & skim", "Write"]


def read(cells, **options):
    labels, kind = labels_of(Target("y", **options), pd.Series(cells))
    return labels.fillna(-1).tolist(), kind.name


@pytest.mark.parametrize("gap", ["-", ".", "#N/A", "NA", "n/a", "None", None])
@pytest.mark.parametrize("options", [{}, {"positive": "yes"}])
def test_a_missing_cell_is_no_label(gap, options):
    assert read(["Yes", "no", gap], **options) == ([1, 0, -1], "binary")


def test_none_is_a_level_beside_other_words_and_a_named_value_is_never_missing():
    assert read(["none", "high", "-"], positive="high") == ([0, 1, -1], "binary")
    assert read(["+", "-", "."], order="-,+") == ([2, 1, -1], "ordinal")


def test_ordered_words_count_from_one_in_any_letter_case():
    assert read(["LOW", "high", "Medium", "#N/A"], order="low, medium, high") == ([1, 3, 2, -1], "ordinal")
    assert read([3.0, 1.0, 2.0], order=[3, 2, 1]) == ([1, 3, 2], "ordinal")


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["low", "hihg"], {"order": "low,high"}, "lacks: 'hihg'"),
        (["low"], {"order": "low,LOW"}, "each once"),
        (["low"], {"order": "low,high", "cut": 1}, "binary target"),
        (["low"], {"order": "low,high", "kind": "continuous"}, "has no"),
        (["yes", "no"] * 3 + ["yse"], {}, r"fewer than 3 rows: 'yse' \(1\)"),
        (list("abcdefghijklm") * 3, {}, "13 classes"),
        (["1", "2", "3", "5+"] * 3, {}, "mixes numbers with the text '5\\+'"),
        (["novice", "expert"], {}, "Name the positive value"),
    ],
)
def test_doubtful_labels_are_refused_with_their_cause(cells, options, message):
    with pytest.raises(InputError, match=message):
        read(cells, **options)


def test_codes_are_taken_as_ordered_with_a_notice_unless_the_kind_is_given(caplog):
    assert read([1, 2, 3] * 3, kind="nominal")[1] == "nominal"
    assert not caplog.text
    assert read([1, 2, 3] * 3)[1] == "ordinal"
    assert "1, 2, 3 are taken as ordered" in caplog.text


def test_the_metrics_of_classes_agree_with_scikit_learn():
    rng, kind = np.random.default_rng(0), kind_named("nominal", CLASSES)
    labels, scores = rng.integers(1, 4, 90).astype(float), rng.dirichlet([1, 1, 1], 90)
    given = kind.joined([Predictions(one, one) for one in scores.T])
    found = kind.metrics(labels, given)
    assert found["auc"] == pytest.approx(roc_auc_score(labels, scores, multi_class="ovr"))
    assert found["f1"] == pytest.approx(f1_score(labels, given.predicted, average="macro"))
    assert found["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(labels, given.predicted))


@pytest.fixture(scope="module")
def table():
    """Simulated: the pupil marks one class and the saccades another, so no order of the three fits."""
    table = feature_table(effect=0).drop(columns="hard")
    codes = np.random.default_rng(1).integers(0, 3, len(table))
    table["pupil__size__mean"] += 3 * (codes == 0)
    table["saccade__amplitude__mean"] += 3 * (codes == 1)
    return table.assign(doing=np.array(CLASSES)[codes])


@pytest.fixture(scope="module")
def nominal(table, store):
    options = QUICK | {"validation": Validation(folds=3, repeats=2, permutations=1)}
    return gazeload.tune(table, Target("doing", kind="nominal", order=CLASSES[::-1]), store=store, **options)


def test_classes_are_predicted_by_name_with_a_score_for_each(nominal, table):
    rows = nominal.predictions
    scores = rows[[f"score__{name}" for name in CLASSES]].to_numpy()
    assert rows["label"].tolist() == table["doing"].tolist() * 2
    assert rows["predicted"].tolist() == [CLASSES[at] for at in scores.argmax(axis=1)]
    np.testing.assert_allclose(scores.sum(axis=1), 1)
    np.testing.assert_allclose(scores.max(axis=1), rows["score"])
    assert nominal.metrics["accuracy"] == pytest.approx((rows["label"] == rows["predicted"]).mean())
    assert nominal.metrics["auc"] > 0.9 > 0.65 > nominal.metrics["permutation"]["null_scores"][0]
    assert nominal.metrics["beats_baselines"]
    assert nominal.importance["group"].iloc[-1] == "time"
    assert set(nominal.trials["class"]) == set(CLASSES)


def test_a_model_of_classes_scores_alike_everywhere(nominal, table):
    nominal.model.save("model")
    model = gazeload.Model.load("model")
    scores = gazeload.predict(model, table, contributions=True, out="scores.sarif")
    np.testing.assert_allclose(scores.filter(regex="^base|^contribution").sum(axis=1), scores["score"])
    with served(model) as url:
        answer = requests.post(url, json={"dataframe_records": records(table)}, timeout=60).json()
    pd.testing.assert_frame_equal(pd.DataFrame(answer["predictions"]), nominal.model.predict(table))
    first = json.loads(Path("scores.sarif").read_bytes())["runs"][0]["results"][0]
    assert f"is '{scores['predicted'][0]}' with" in first["message"]["text"]
    estimator = gazeload.as_estimator(model)
    assert estimator.predict(table).tolist() == scores["predicted"].tolist()
    np.testing.assert_allclose(
        estimator.predict_proba(table), scores[[f"score__{c}" for c in estimator.classes_]]
    )
    assert get_scorer("roc_auc_ovr")(estimator, table, table["doing"]) > 0.9


def test_the_pages_show_classes_as_text(nominal, table, browser_page, tmp_path):
    gazeload.predict(nominal.model, table, out="scores.html")
    for page in (tmp_path / "scores.html", gazeload.report(nominal, tmp_path / "report")):
        browser_page.goto(page.as_uri())
        assert browser_page.locator("td", has_text=CLASSES[0]).count() > 20
        assert_is_fit_to_share(browser_page)
    assert browser_page.locator("#verdict p").count() == 3
    assert "Each class had such a search" in browser_page.inner_text("#methods + p")
    assert pd.read_csv("report/tables/classes.csv")["rows"].sum() == len(table)


def test_groups_are_compared_for_classes(nominal):
    groups = gazeload.importance(nominal, jobs=1).groups.set_index("group")
    assert groups.loc["pupil", "loss_when_dropped"] > 0.05 > groups.loc["time", "loss_when_dropped"]


def test_ordered_words_come_back_as_words(table, store):
    order = ["low", "medium", "high"]
    table = table.assign(doing=pd.qcut(table["pupil__size__mean"] + table["line"] / 4, 3, order).astype(str))
    search = Search(models="ridge", trials=1)
    result = gazeload.tune(table, Target("doing", order=order), store=store, **QUICK | {"search": search})
    assert result.metrics["study"]["kind"] == "ordinal"
    for rows in (result.predictions, result.model.predict(table)):
        assert rows["predicted"].tolist() == [order[round(one) - 1] for one in rows["score"].clip(1, 3)]
        assert (rows["predicted"] == table["doing"]).mean() > 0.6
