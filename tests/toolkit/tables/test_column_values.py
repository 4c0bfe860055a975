"""A column keeps its meaning in any type or unit, and a doubtful cell is named. All data are simulated."""

import datetime
import io
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.metrics import roc_auc_score

import gazeload
from gazeload import Columns, InputError, Target
from gazeload.io.table_reading import read_table
from gazeload.study.label_values import placeholders_among
from gazeload.tables.given_tables import feature_column
from study_folders import add_to_config, copy_study, edit_table, labelled_rows
from support import FIXTURES

INPUTS = FIXTURES / "inputs/studies"
SECONDS = [0.24, 250.0, 90_061.5]
SPANS = pd.Series(pd.to_timedelta(SECONDS, unit="s"))
DAYS = pd.Series(pd.to_datetime(["1970-01-02 00:00", "2024-02-01 00:00", "2024-02-01 10:30"]))
SINCE_1970 = [86_400, 1_706_745_600, 1_706_783_400]


def trials(seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({"participant": np.arange(72) // 6 + 10, "task": np.arange(72) % 6})
    return table.assign(pupil_mean=rng.normal(4, 1, 72).round(2), hard=rng.integers(0, 2, 72))


def column_of(cells, numeric=None, form="DataFrame"):
    """Read these cells as a feature, after a round trip through a form of table."""
    table = pd.DataFrame({"participant": range(len(cells)), "x": cells})
    source = f"table.{form}"
    if form == "DataFrame":
        source = table
    elif form == "json":
        source = pd.read_json(io.StringIO(table.to_json(date_format="iso")), dtype=False)
    else:
        writers = {"csv": table.to_csv, "parquet": table.to_parquet, "xlsx": table.to_excel}
        writers[form](source, index=False)
    return feature_column(read_table(source, ["participant"]), "x", numeric)


@pytest.fixture
def study(simulated):
    return copy_study(simulated)


def add_to_trials(name, cells):
    edit_table("trials", lambda rows: rows.assign(**{name: np.resize(cells, len(rows))}))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (SPANS, SECONDS),
        (SPANS.astype(pd.ArrowDtype(pa.duration("ms"))), SECONDS),
        (pd.Series([datetime.timedelta(seconds=s) for s in (-1, 86_401)], dtype=object), [-1, 86_401]),
        (pd.to_timedelta([1, None], unit="D"), [86_400, np.nan]),
        (["0:04:10", "26:00:00,5", "NA"], [250, 93_600.5, np.nan]),
        (["4:10", "61:00.5"], [250, 3660.5]),
        ([datetime.time(14, 30), "2:31 PM"], [52_200, 52_260]),
        (["240 ms", "1.5s", "1min 30s", "0"], [0.24, 1.5, 90, 0]),
        (["47.2%", "5 %", "-"], [0.472, 0.05, np.nan]),
        (["47,2%", "5%"], [0.472, 0.05]),
        (["3.1 mm", "0.4 cm"], [3.1, 4]),
        (["1 word", "12 words"], [1, 12]),
        (["4.5°/s", "12.0°/s"], [4.5, 12]),
        (["$5", "$1,200.50"], [5, 1200.5]),
        (DAYS, SINCE_1970),
        (DAYS.dt.tz_localize("UTC").dt.tz_convert("Europe/Berlin"), SINCE_1970),
        ([datetime.date(1970, 1, 2), None], [86_400, np.nan]),
        (pd.array([True, None, False], "boolean"), [1, np.nan, 0]),
        (pd.array([1, None], "int64[pyarrow]"), [1, np.nan]),
        ([Decimal("1.5"), None], [1.5, np.nan]),
        (pd.Categorical([3, 1], ordered=True), [3, 1]),
    ],
)
def test_a_feature_is_numbers_in_any_type_or_unit(cells, numbers):
    np.testing.assert_allclose(column_of(cells), numbers)


@pytest.mark.parametrize("form", ["csv", "parquet", "json", "xlsx"])
def test_a_new_table_is_read_as_in_training_from_any_file(form):
    np.testing.assert_allclose(column_of(DAYS, True, form), SINCE_1970)
    # pandas writes a timedelta into a workbook as a plain number of days.
    if form != "xlsx":
        np.testing.assert_allclose(column_of(SPANS, True, form), SECONDS)
    assert column_of(["0:04:10"], True, form).tolist() == [250]
    assert column_of(pd.Categorical([3, 1, None]), False, form).dropna().tolist() == ["3", "1"]


@pytest.mark.parametrize(
    "cells",
    [
        ["1a", "1b", "2a"],
        ["1 easy", "2 fair", "3 hard"],
        ["1st", "2nd", "4th", "5th", "6th"],
        ["1 year", "2 years", "3 years", "over 5 years"],
        pd.Categorical(["1", "2", "other"]),
        pd.array(["1", "2"], pd.ArrowDtype(pa.dictionary(pa.int8(), pa.string()))),
    ],
)
def test_names_that_hold_digits_stay_categories(cells):
    assert column_of(cells).tolist() == list(cells)


@pytest.mark.parametrize(
    ("cells", "named"),
    [
        (["1.5", "2", "#DIV/0!"], "row 3, column 'x': '#DIV/0!'"),
        (["1.5", "2", *["none found"] * 5], r"row 3 \(and 4 more\), column 'x'"),
        (["5%", "7%", "#DIV/0!"], "row 3, column 'x': '#DIV/0!'"),
        (["5%", "7%", "0.3"], "row 3, column 'x': '0.3'"),
        (["5 mm", "7 mm", "9 px"], "row 3, column 'x': '9 px'"),
        (["0:04:10", "0:05:00", "4:10"], "row 3, column 'x': '4:10'"),
        (["01/02/2024", "02/02/2024"], "column 'x': '01/02/2024' is a date"),
    ],
)
def test_a_cell_that_does_not_fit_its_column_is_named(cells, named):
    with pytest.raises(InputError, match=named):
        column_of(cells)


@pytest.mark.parametrize(
    "written", [lambda codes: pd.to_timedelta(codes % 2 * 100 + np.arange(72), unit="ms"), pd.Categorical]
)
def test_an_estimator_learns_from_durations_and_numbered_categories(written):
    codes = np.random.default_rng(1).integers(0, 6, 72)
    table = trials().drop(columns="hard").assign(scan_kind=written(codes))
    model = gazeload.GazeClassifier(models=["logistic"], trials=1).fit(table, codes % 2)
    assert roc_auc_score(codes % 2, model.predict_proba(table)[:, 1]) > 0.99


def test_a_table_keeps_numbered_categories_in_parquet_and_has_one_spelling_of_each():
    styles = np.resize(["jumpy", "Jumpy", "jumpy ", "linear"], 72)
    trials().assign(kind=pd.Categorical(np.arange(72) % 4), style=styles).to_parquet("table.parquet")
    rows = labelled_rows("table.parquet", "hard")
    assert rows.inputs.text == ["kind", "style"]
    assert set(rows.table["style"]) == {"jumpy", "linear"}


def test_a_faulty_column_stops_only_where_it_is_used():
    table = trials().assign(ratio=["#DIV/0!", *range(71)])
    assert list(labelled_rows(table, "hard", exclude="ratio").inputs.groups) == ["pupil_mean"]
    for use in ({}, {"target": "ratio"}, {"covariates": ["ratio"]}, {"dwell": "ratio"}):
        options = {"target": "hard"} | use
        with pytest.raises(InputError, match="row 1, column 'ratio': '#DIV/0!'"):
            labelled_rows(table, **options)


def test_no_column_is_dropped_without_a_word():
    table = trials().assign(comment=[f"note {row}" for row in range(72)], lab="a", **{"": 1.5})
    messages = " ".join(finding.message for finding in labelled_rows(table, "hard").findings)
    assert "'comment' has 72 different texts" in messages
    assert "tell nothing: lab" in messages
    assert "no name, and are not used: 7" in messages


def test_a_target_keeps_its_unit_and_its_categories():
    steps = np.arange(72) % 3
    percent = trials().assign(y=[f"{step * 25}%" for step in steps])
    assert labelled_rows(percent, Target("y", cut=30), exclude="hard").labels.tolist() == list(steps == 2)
    assert labelled_rows(percent, Target("y", order="50%,25%,0%"), exclude="hard").labels.tolist() == list(
        3 - steps
    )
    words = pd.Categorical.from_codes(steps, ["low", "medium", "high"], ordered=True)
    kind = labelled_rows(trials().assign(y=words), "y", exclude="hard").kind
    assert (kind.name, kind.classes) == ("ordinal", ("low", "medium", "high"))
    numbered = trials().assign(y=pd.Categorical(steps))
    assert labelled_rows(numbered, "y", exclude="hard").kind.name == "nominal"
    assert labelled_rows(numbered, Target("y", cut=0), exclude="hard").labels.tolist() == list(steps > 0)


def test_a_sheets_durations_are_numbers_as_a_target_a_covariate_and_a_factor(study):
    add_to_trials("took", [f"0:01:{second:02}" for second in range(18)])
    add_to_trials("pause", ["250 ms", "500 ms"])
    assert labelled_rows(study, "took").labels.tolist() == list(range(60, 78))
    covariates = labelled_rows(study, "demanding", ["took", "pause"]).covariates.named
    assert set(covariates["took"]) == set(range(60, 78))
    assert set(covariates["pause"]) == {"250 ms", "500 ms"}
    assert gazeload.read_study(study).trials["took"].iloc[0] == "0:01:00"


def test_a_stray_word_in_a_sheet_is_named_wherever_the_column_is_used(study):
    add_to_trials("rating", [1, 2, 3, "#DIV/0!", *[1, 2, 3, 4, 5] * 3])
    cell = "trials.csv, row 5, column 'rating': '#DIV/0!'"
    for use in (
        lambda: gazeload.describe(study, by="rating"),
        lambda: gazeload.evidence(study, "rating"),
        lambda: gazeload.evidence(study, "demanding", ["rating"]),
    ):
        with pytest.raises(InputError, match=cell):
            use()
    assert gazeload.check(study).findings["message"].str.contains(cell).any()
    add_to_config('[[exclude]]\nparticipant = "P02"')
    assert set(labelled_rows(study, "rating").labels) == {1, 2, 3, 4, 5}


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (range(0, 101, 7), [-99, -77]),
        (range(101), [-9, -1]),
        (range(11), [-3, -2, -1]),
        (range(1, 6), [-2, -1]),
        (range(1, 6), [8, 9]),
        (range(1, 8), [-9, 97, 98, 99]),
        (range(-3, 4), [-9]),
        (range(-50, 51), [-99]),
        (range(18, 66), [99]),
        ([0.25, 3.5], [-99.9]),
        (["yes", "no"], [-99]),
        (range(5), [9]),
        (range(5), [999]),
        (range(5), [-1]),
        (range(-3, 4), []),
        ([-1, 0, 1], []),
        (range(101), []),
        (range(1, 10), []),
        (range(-10, 3), []),
        ([1, 2, 3, 9], []),
        ([1, 1, 1, 1, 1, 2, 2, 3, 4, 5, 9], []),
        ([-1, 1], []),
        ([-2, -1, 1, 2], []),
        ([-2, -1, 0, 1, 2, 3], []),
        ([-5, -2, 0, 1, 3], []),
        (range(-9, 10), []),
        ([-1, -0.5, 0, 0.5, 40], []),
        ([3, 20, 41, 55, 66, 77, 88, 99], []),
    ],
)
def test_codes_for_no_answer_are_told_from_true_values(values, codes):
    assert placeholders_among(pd.Series([*values, *codes] * 2)) == codes


def test_every_code_is_named_and_stops_the_command_until_it_is_settled():
    table = trials().drop(columns="hard").assign(load=[-9, -1, *np.linspace(0, 100, 70).round()])
    with pytest.raises(InputError, match="-9 in 1 row, -1 in 1 row"):
        gazeload.evidence(table, "load")
    with pytest.raises(InputError, match="has -1 in 1 row"):
        gazeload.evidence(table, Target("load", missing=[-9]))
    assert labelled_rows(table, Target("load", missing=[-9, -1])).labels.count() == 70


def test_a_command_names_the_options_that_settle_a_code(run, store):
    path = INPUTS / "rating_99.csv"
    for options in ([], ["--despite-errors"], ["--cut", 3]):
        status, _, messages = run(
            "tune", path, "--target", "rating", "--out", "out", "--store", store, *options
        )
        assert status == 1
        assert "--missing -99" in messages
        assert "--valid -99" in messages
    assert not Path("out").exists()

    ratings = pd.read_csv(path)["rating"]
    as_missing = labelled_rows(path, Target("rating", missing=[-99])).labels
    assert sorted(as_missing.dropna()) == sorted(ratings[ratings != -99])
    assert sorted(labelled_rows(path, Target("rating", valid=[-99])).labels) == sorted(ratings)
    assert run("evidence", path, "--target", "rating", "--cut", 3, "--missing", -99)[0] == 0


@pytest.mark.parametrize(("target", "other"), [("hard", "rating"), ("rating", "hard")])
def test_another_label_among_the_features_is_refused(run, store, target, other):
    path = INPUTS / "two_labels.csv"
    status, _, messages = run("tune", path, "--target", target, "--store", store)
    assert status == 1
    assert f"--exclude {other}" in messages
    assert other not in labelled_rows(path, target, exclude=other).inputs.groups
    assert labelled_rows(path, target, groups={"mine": other}).inputs.not_gaze == [other]


def test_a_label_that_is_called_a_feature_does_not_make_the_gaze_tell():
    result = gazeload.evidence(INPUTS / "two_labels.csv", "hard", columns=Columns(groups={"mine": "rating"}))
    assert not result.tells
    assert result.not_gaze == ["rating"]


def test_a_code_among_a_tables_features_stops_the_command():
    table = trials().assign(pupil_mean=lambda rows: rows["pupil_mean"].mask(rows.index == 3, -999))
    with pytest.raises(InputError, match="'pupil_mean' has -999 in 1 row"):
        gazeload.evidence(table, "hard")
    assert labelled_rows(table, Target("hard", valid=[-999])).table["pupil_mean"].min() == -999


def test_a_group_takes_a_name_with_a_comma(run):
    table = trials().rename(columns={"pupil_mean": "Amplitude, mean (deg)"}).assign(blinks=np.arange(72) % 7)
    table.to_csv("table.csv", index=False)
    group = "gaze=Amplitude, mean (deg),blinks"
    status, output, _ = run("evidence", "table.csv", "--target", "hard", "--group", group)
    assert status == 0
    assert "2 features" in " ".join(output.split())
