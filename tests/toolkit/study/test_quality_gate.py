"""Every command treats doubtful data alike: it leaves a trial out, stops, or warns once for each cause."""

import ast
import html
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import Columns, InputError, Search, Validation
from support import FIXTURES, QUICK, feature_table, source_trees

INPUTS = FIXTURES / "inputs/studies"
TRIAL = "participant == 'P02' and task == 'T01'"
TUNE = ["--folds", 2, "--model", "logistic", "--trials", 1, "--jobs", 1]


@pytest.fixture
def study(simulated):
    return Path(shutil.copytree(simulated, "study"))


def change(name, edit):
    edit(pd.read_csv(f"study/{name}.csv")).to_csv(f"study/{name}.csv", index=False)


def take_off_the_code(trials, kept_one_in=8):
    is_off = lambda rows: rows.eval(trials) & (rows.index % kept_one_in > 0)  # noqa: E731
    change("fixations", lambda rows: rows.assign(line=rows["line"].mask(is_off(rows))))


def configure(text):
    Path("study/study.toml").write_text(text)


@pytest.mark.parametrize(
    ("words", "rows", "page"),
    [
        (["features", "--level", "trial", "--out", "out/table.csv"], "table.csv", None),
        (["describe", "--out", "out"], "tables/trials.csv", "describe.html"),
        (["tune", "--target", "demanding", "--out", "out", *TUNE], "predictions.csv", "report.html"),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_trial_with_an_error_is_left_out_and_named_unless_asked(study, run, store, words, rows, page):
    take_off_the_code(TRIAL)
    words = [words[0], study, *words[1:], *["--store", store] * (words[0] == "tune")]
    status, _, told = run(*words)
    assert (status, told.count("P02/T01: 8"), told.count("unless you give --despite-errors")) == (0, 1, 1)
    assert pd.read_csv(f"out/{rows}").query(TRIAL).empty
    assert page is None or "We left out 1 trial for errors" in Path("out", page).read_text("utf-8")
    assert "despite an error" in run(*words, "--despite-errors")[2]
    assert not pd.read_csv(f"out/{rows}").query(TRIAL).empty


def test_a_result_without_that_trial_equals_one_that_excludes_it(study, store):
    take_off_the_code(TRIAL)
    tuned, kept = gazeload.tune(study, "demanding", store=store, out="out", **QUICK), {}
    for despite_errors in (False, True):
        kept[despite_errors] = gazeload.evidence(study, "demanding", despite_errors=despite_errors)
    (left_out,) = json.loads(Path("out/metrics.json").read_text())["left_out"]
    assert [left_out] == kept[False].left_out == gazeload.describe(study).left_out != kept[True].left_out
    assert (left_out["participant"], left_out["task"]) == ("P02", "T01")
    assert "We left out 1 trial" in Path("out/report.html").read_text("utf-8")
    configure('[[exclude]]\nparticipant = "P02"\ntask = "T01"')
    excluded = gazeload.tune(study, "demanding", store=store, **QUICK)
    pd.testing.assert_frame_equal(tuned.predictions, excluded.predictions)
    assert excluded.metrics["evidence"]["measures"] == kept[False].measures.to_dict("records")


def test_a_study_of_useless_trials_alone_is_refused(study):
    take_off_the_code("participant != ''")
    with pytest.raises(InputError, match=r"Every trial of study has an error.*despite_errors"):
        gazeload.extract_features(study, "line")


def test_warnings_of_one_cause_are_one_on_the_console_in_the_result_and_on_the_page(study, run):
    take_off_the_code("participant != ''", kept_one_in=2)
    entries = (f'[[exclude]]\nparticipant = "P0{n}"\ntask = "T03"\nreason = "{n}"' for n in range(1, 7))
    configure("\n".join(entries))
    told = run("describe", study, "--out", "out")[2]
    (warning,) = gazeload.describe(study).warnings
    assert "off the code. The same kind of finding holds for 11 more trials" in warning
    assert (told.count("Warning:"), told.count("Excluded by study.toml")) == (1, 1)
    assert warning in told
    assert warning in html.unescape(Path("out/describe.html").read_text("utf-8"))


def test_only_the_policy_logs():
    users = {name for name, tree in source_trees().items() if "'getLogger'" in ast.dump(tree)}
    assert {name for name in users if "console" not in name and "store" not in name} == {
        "gazeload_base.findings"
    }


def test_a_code_for_no_answer_stops_until_the_user_says_what_it_is(run, store):
    words = ["tune", INPUTS / "rating_99.csv", "--target", "rating", "--model", "ridge", "--trials", 1]
    words += ["--jobs", 1, "--folds", 3, "--out", "out", "--store", store]
    for more in ([], ["--despite-errors"], ["--cut", 3]):
        status, _, told = run(*words, *more)
        assert (status, "--missing -99" in told, "--valid -99" in told) == (1, True, True)
    assert not Path("out").exists()
    assert run(*words, "--missing", -99)[0] == 0
    assert json.loads(Path("out/metrics.json").read_text())["spearman"] > 0.8
    assert run(*words, "--valid", -99)[0] == 0
    assert -99 in set(pd.read_csv("out/predictions.csv")["label"])


@pytest.mark.parametrize("code", [-99, 9, 999, -1])
def test_the_lines_that_the_refusal_gives_settle_it_for_every_command(study, code):
    change("trials", lambda rows: rows.assign(effort=np.where(rows.index == 4, code, rows.index % 5)))
    with pytest.raises(InputError, match=r"Or add these lines to study\.toml") as refusal:
        gazeload.evidence(study, "understood", ["effort"])
    with pytest.raises(InputError, match="a code for no answer"):
        gazeload.describe(study, by="effort")
    described = gazeload.describe(study)
    assert ("effort" in described.trials, "It is not described" in described.warnings[0]) == (False, True)
    configure(str(refusal.value).partition("\n")[2])
    for table in (gazeload.extract_features(study, "trial"), gazeload.describe(study).trials):
        assert table["effort"].isna().tolist() == [row == 4 for row in range(18)]
    assert "odd_labels" not in set(gazeload.check(study).findings["code"])


@pytest.mark.parametrize("values", [range(-3, 4), [-1, 0, 1], range(101), range(1, 10), range(-10, 3)])
def test_a_true_scale_is_no_code_for_no_answer(values):
    table = feature_table().assign(rating=lambda rows: np.resize(values, len(rows)))
    assert gazeload.evidence(table, "rating").warnings == []


@pytest.mark.parametrize(("target", "other"), [("hard", "rating"), ("rating", "hard")])
def test_another_label_among_the_features_is_refused(run, store, target, other):
    status, _, told = run("tune", INPUTS / "two_labels.csv", "--target", target, "--store", store)
    assert (status, f"--exclude {other}" in told) == (1, True)
    assert not gazeload.evidence(INPUTS / "two_labels.csv", target, columns=Columns(exclude=other)).tells
    as_feature = gazeload.evidence(INPUTS / "two_labels.csv", target, columns=Columns(groups={"mine": other}))
    assert (as_feature.tells, as_feature.not_gaze) == (False, [other])


def test_the_same_code_under_two_names_is_one_family_unless_the_user_says_otherwise(study, store):
    text = (study / "code/T01.py").read_text()
    copies = {"same": text, "renamed": text.replace("values", "v"), "edited": text.replace("print", "log")}
    for name, code in copies.items():
        (study / f"code/{name}.py").write_text(code)
    for name in ("fixations", "samples", "highlights", "fragments", "trials", "tasks"):
        change(
            name,
            lambda rows: pd.concat([rows, *(rows.query("task == 'T01'").assign(task=one) for one in copies)]),
        )
    change("tasks", lambda rows: rows.assign(source="code/" + rows["task"] + ".py"))
    options = {
        "validation": Validation(scheme="task"),
        "search": Search(models="logistic", trials=1),
        "jobs": 1,
    }
    folds = (
        gazeload.tune(study, "demanding", store=store, **options).predictions.groupby("fold")["task"].agg(set)
    )
    assert sorted(folds, key=len) == [{"T02"}, {"T03"}, {"T01", *copies}]
    change("tasks", lambda rows: rows.assign(family=rows["task"]))
    assert gazeload.extract_features(study, "trial")["family"].nunique() == 6


def test_the_variants_of_a_real_study_are_found_without_being_declared(fse):
    study = Path(shutil.copytree(fse, "study"))
    declared = gazeload.describe(study).tasks["family"]
    change("tasks", lambda rows: rows.drop(columns="family"))
    found = gazeload.describe(study).tasks["family"]
    assert pd.factorize(found)[0].tolist() == pd.factorize(declared)[0].tolist()


def test_ids_that_differ_only_in_spelling_stop_until_they_are_called_distinct(study):
    for name in ("fixations", "samples", "highlights", "trials"):
        change(name, lambda rows: rows.replace({"participant": {"P02": "p01"}}))
    with pytest.raises(InputError, match=r"(?s)P01, p01.*distinct_ids = true"):
        gazeload.evidence(study, "demanding")
    assert "ids" in set(gazeload.check(study).findings.query("severity == 'error'")["code"])
    configure("distinct_ids = true")
    table = gazeload.extract_features(study, "trial")
    with pytest.raises(InputError, match="name them less alike"):
        gazeload.evidence(table, "understood")


def test_an_exclusion_that_nearly_matches_stops_and_one_that_matches_nothing_warns(study):
    configure('[[exclude]]\nparticipant = "p02"')
    with pytest.raises(InputError, match="exclusion for participant p02, but the data have participant P02"):
        gazeload.describe(study)
    configure('[[exclude]]\nparticipant = "P77"')
    assert "no row has that id" in gazeload.describe(study).warnings[0]
