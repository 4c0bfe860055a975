"""Tables that have no participants, no tasks and no gaze."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests

import gazeload
from gazeload import Columns, InputError, Search, Validation
from support import QUICK, records, served

ABOUT_GAZE = re.compile(r"gaze(?!load)|reader|reading|participant|fixation", re.IGNORECASE)


def plain_table(rows=120):
    """Simulated. Its features have names that are keys in other tables."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(rows, 3)), columns=["line", "family", "mean radius"])
    table["colour"] = rng.choice(["red", "green"], rows)
    table["children"] = rng.choice(["0", "1", "2", "3+"], rows)
    odds = 2 * table["line"] + 2 * table["family"] + (table["colour"] == "red")
    return table.assign(y=(odds + rng.normal(size=rows) > 0.5) * 1)


def words_of(path):
    page = Path(path).read_text(encoding="utf-8")
    return re.sub(r"<(script|style)\b.*?</\1>|<[^>]*>", " ", page, flags=re.DOTALL)


def test_the_commands_speak_of_neither_gaze_nor_readers(run, store):
    plain_table().to_csv("plain.csv", index=False)
    search = ["--model", "lasso", "--trials", 1, "--jobs", 1, "--metric", "f1", "--store", store]
    status, tuned, _ = run(
        "tune", "plain.csv", "--target", "y", *search, "--register", "plain", "--out", "out"
    )
    assert status == 0
    assert "predicts 'y' for new rows" in " ".join(tuned.split())
    assert "Held-out f1" in tuned
    status, scored, _ = run("predict", "plain", "plain.csv", "--out", "scores.html", "--store", store)
    assert status == 0
    assert "120 of these 120 scores are not held out" in words_of("scores.html")
    for text in (tuned, scored, words_of("out/report.html"), words_of("scores.html")):
        assert not ABOUT_GAZE.findall(text)
    predictions = pd.read_csv("out/predictions.csv")
    assert list(predictions) == ["row", "fold", "label", "score", "predicted"]
    assert predictions["fold"].nunique() == 5
    assert predictions["row"].tolist() == list(range(1, 121))
    assert predictions["label"].equals(plain_table()["y"])


@pytest.fixture(scope="module")
def result(store):
    return gazeload.tune(plain_table(), "y", store=store, **QUICK)


def test_every_column_is_a_feature_and_chance_is_the_only_baseline(result):
    assert set(result.feature_importance["feature"]) == set(plain_table()) - {"y"}
    assert result.metrics["auc"] > 0.85
    assert list(result.metrics["baselines"]) == ["chance"]
    assert list(result.metrics["answers"]) == ["predicts"]
    assert not ABOUT_GAZE.findall(result._repr_html_())


def test_a_row_has_the_same_score_through_every_interface(result):
    table = plain_table().drop(columns="y")
    expected = result.model.predict(table)["score"]
    part = table.sample(9, random_state=0)
    pd.testing.assert_series_equal(result.model.predict(part)["score"], expected[part.index])
    estimated = gazeload.as_estimator(result.model).predict_proba(part)[:, 1]
    np.testing.assert_allclose(estimated, expected[part.index])
    with served(result.model) as url:
        answer = requests.post(url, json={"dataframe_records": records(part)}, timeout=60).json()
    np.testing.assert_allclose([row["score"] for row in answer["predictions"]], expected[part.index])


def test_a_far_value_gets_a_warning_and_a_column_in_another_unit_no_score(result):
    table = plain_table()
    table.loc[0, "line"] = 1e4
    scores = result.model.predict(table)
    assert scores["score"].notna().all()
    assert scores["warning"].notna().tolist() == [True] + [False] * 119
    assert result.model.predict(table.assign(line=table["line"] * 1e4))["score"].isna().mean() > 0.9


def test_rows_of_one_patient_stop_the_command_until_they_are_held_out_together(store):
    table = plain_table().assign(Patient_ID=np.arange(120) % 12)
    with pytest.raises(InputError, match="Several rows of the table have the same 'Patient_ID'"):
        gazeload.tune(table, "y", store=store, **QUICK)
    grouped = gazeload.tune(table, "y", columns=Columns(participant="Patient_ID"), store=store, **QUICK)
    assert grouped.predictions.groupby(table["Patient_ID"])["fold"].nunique().eq(1).all()
    assert "new groups of rows" in grouped.metrics["verdict"]
    assert grouped.model.predict(plain_table())["score"].notna().all()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (plain_table().assign(pupil_mean=np.arange(120.0)), {}, "lacks the columns 'participant', 'task'"),
        (plain_table(), {"validation": Validation(scheme="task")}, "no column 'task' to hold out"),
        (plain_table(), {"search": Search(history=True)}, "no tasks to recall"),
        (plain_table(), {"columns": Columns(participant="site")}, "meant to be 'site'"),
        (
            plain_table().assign(site=np.arange(120) % 3),
            {"columns": Columns(participant="site")},
            "Too few rows or groups of rows to hold some out: 3. Give at least 4",
        ),
    ],
    ids=["gaze", "scheme", "history", "unknown column", "three groups"],
)
def test_what_needs_trials_is_refused(table, options, message):
    with pytest.raises(InputError, match=message):
        gazeload.tune(table, "y", **options)


def test_its_columns_are_never_tested_as_gaze():
    with pytest.raises(InputError, match="no participants, tasks or gaze to test"):
        gazeload.evidence(plain_table(), "y")
