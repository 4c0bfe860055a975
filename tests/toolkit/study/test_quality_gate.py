"""Every command treats doubtful data alike: it leaves a trial out, stops, or warns once for each cause."""

import html
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_series_equal

import gazeload
from gazeload import Columns, InputError, Search, Validation
from gazeload.study.families import family_column
from gazeload.study.quality_gate import admit_study
from gazeload.tables.training_table import training_table
from gazeload_pipelines.validation.plan import make_plan
from study_folders import STUDY, copy_study, edit_table, labelled_rows, offered_config, set_config
from support import QUICK, ROOT

BAD_TRIAL = "participant == 'P02' and task == 'T01'"
ALL_TRIALS = "participant != ''"


@pytest.fixture(scope="module")
def small_study(tmp_path_factory):
    return gazeload.simulate(tmp_path_factory.mktemp("gate") / "study", participants=4, tasks=2)


@pytest.fixture
def study(small_study):
    return copy_study(small_study)


def take_off_the_code(trials, keep_every=8):
    fixations = pd.read_csv(STUDY / "fixations.csv")
    is_off = fixations.eval(trials) & (fixations.index % keep_every > 0)
    fixations["line"] = fixations["line"].mask(is_off)
    fixations.to_csv(STUDY / "fixations.csv", index=False)


def test_a_trial_with_an_error_is_left_out_and_named_unless_asked(study, run):
    take_off_the_code(BAD_TRIAL)
    words = ["features", study, "--level", "trial", "--out", "table.csv"]
    status, _, messages = run(*words)
    assert status == 0
    assert messages.count("P02/T01: 8") == 1
    assert messages.count("unless you give --despite-errors") == 1
    assert pd.read_csv("table.csv").query(BAD_TRIAL).empty

    _, _, messages = run(*words, "--despite-errors")
    assert "despite an error" in messages
    assert len(pd.read_csv("table.csv").query(BAD_TRIAL)) == 1


def test_a_description_leaves_that_trial_out_and_says_so(study):
    take_off_the_code(BAD_TRIAL)
    description = gazeload.describe(study, out="out")
    assert [(trial["participant"], trial["task"]) for trial in description.left_out] == [("P02", "T01")]
    assert description.trials.query(BAD_TRIAL).empty
    assert "left out 1 trial" in Path("out/describe.html").read_text("utf-8")
    assert len(gazeload.describe(study, despite_errors=True).trials.query(BAD_TRIAL)) == 1


def test_tuning_leaves_that_trial_out_and_says_why(study, store):
    take_off_the_code(BAD_TRIAL)
    columns = Columns(exclude=["saccade*", "scanpath*", "cluster*", "code*"])
    gazeload.tune(study, "demanding", columns=columns, out="out", store=store, **QUICK | {"report": True})
    assert "left out 1 trial" in Path("out/report.html").read_text("utf-8")
    assert pd.read_csv("out/predictions.csv").query(BAD_TRIAL).empty
    (left_out,) = json.loads(Path("out/metrics.json").read_text())["left_out"]
    assert (left_out["participant"], left_out["task"]) == ("P02", "T01")
    assert "off the code" in left_out["reason"]


def test_the_rows_without_that_trial_equal_those_of_a_study_that_excludes_it(study):
    take_off_the_code(BAD_TRIAL)
    left_out = labelled_rows(study, "demanding")
    assert not labelled_rows(study, "demanding", despite_errors=True).table.query(BAD_TRIAL).empty
    set_config('[[exclude]]\nparticipant = "P02"\ntask = "T01"')
    excluded = labelled_rows(study, "demanding")
    assert_frame_equal(left_out.table, excluded.table)
    assert_series_equal(left_out.labels, excluded.labels)
    assert_frame_equal(left_out.covariates.order, excluded.covariates.order)
    assert left_out.inputs == excluded.inputs


def test_a_study_of_useless_trials_alone_is_refused(study):
    take_off_the_code(ALL_TRIALS)
    with pytest.raises(InputError, match=r"Every trial of study has an error.*despite_errors"):
        gazeload.extract_features(study, "line")


def test_warnings_of_one_cause_are_one_on_the_console_in_the_result_and_on_the_page(study, caplog):
    take_off_the_code(ALL_TRIALS, keep_every=2)
    set_config('[[exclude]]\nparticipant = "P01"\n[[exclude]]\nparticipant = "P02"\ntask = "T02"')
    (warning,) = gazeload.describe(study, out="out").warnings
    assert "off the code" in warning
    assert "4 more trials" in warning
    assert [record.message for record in caplog.records if record.severity == "warning"] == [warning]
    assert caplog.text.count("Excluded by study.toml") == 1
    assert warning in html.unescape(Path("out/describe.html").read_text("utf-8"))


def test_only_the_policy_logs():
    paths = [path for top in ("features", "pipelines", "toolkit") for path in (ROOT / top).rglob("*.py")]
    with_logger = {path.stem for path in paths if "getLogger" in path.read_text("utf-8")}
    # The console shows the log, and the store quietens MLflow's.
    assert with_logger - {"console", "store"} == {"findings"}


def test_the_lines_that_a_refusal_gives_settle_a_code_for_every_command(study):
    edit_table("trials", lambda rows: rows.assign(effort=np.where(rows.index == 4, -99, rows.index % 5)))
    with pytest.raises(InputError, match=r"Or add these lines to study\.toml") as refusal:
        gazeload.evidence(study, "understood", ["effort"])
    with pytest.raises(InputError, match="a code for no answer"):
        gazeload.describe(study, by="effort")
    description = gazeload.describe(study)
    assert "effort" not in description.trials
    assert "not described" in description.warnings[0]

    set_config(offered_config(refusal))
    for table in (gazeload.extract_features(study, "trial"), gazeload.describe(study).trials):
        assert table["effort"].isna().tolist() == [row == 4 for row in range(8)]
    assert "odd_labels" not in set(gazeload.check(study).findings["code"])


def test_the_same_code_under_two_names_is_one_family_unless_the_user_says_otherwise(simulated):
    study = copy_study(simulated)
    text = (study / "code/T01.py").read_text()
    copies = {"same": text, "renamed": text.replace("values", "v"), "edited": text.replace("print", "log")}
    for task, code in copies.items():
        (study / f"code/{task}.py").write_text(code)

    def with_copies(rows):
        original = rows.query("task == 'T01'")
        return pd.concat([rows, *(original.assign(task=task) for task in copies)])

    for name in ("fixations", "highlights", "fragments", "trials", "tasks"):
        edit_table(name, with_copies)
    edit_table("tasks", lambda rows: rows.assign(source="code/" + rows["task"] + ".py"))

    data = training_table(labelled_rows(study, "demanding"), Search(), "task").dataset()
    folds = make_plan(data, Validation(scheme="task")).folds
    held_out_tasks = [set(data.keys["task"].iloc[fold.test]) for fold in folds]
    assert sorted(held_out_tasks, key=len) == [{"T02"}, {"T03"}, {"T01", *copies}]

    edit_table("tasks", lambda rows: rows.assign(family=rows["task"]))
    stated = gazeload.read_study(study)
    assert family_column(stated, stated.tasks)["family"].nunique() == 6


def test_the_variants_of_a_real_study_are_found_without_being_declared(fse):
    copy_study(fse)
    declared = pd.read_csv(STUDY / "tasks.csv")["family"]
    edit_table("tasks", lambda rows: rows.drop(columns="family"))
    study = gazeload.read_study(STUDY)
    inferred = family_column(study, study.tasks)["family"]
    assert pd.factorize(inferred)[0].tolist() == pd.factorize(declared)[0].tolist()


def test_ids_that_differ_only_in_spelling_stop_until_they_are_called_distinct(study):
    for name in ("fixations", "highlights", "trials"):
        edit_table(name, lambda rows: rows.replace({"participant": {"P02": "p01"}}))
    with pytest.raises(InputError, match=r"(?s)P01, p01.*distinct_ids = true"):
        gazeload.evidence(study, "demanding")
    assert "ids" in set(gazeload.check(study).findings.query("severity == 'error'")["code"])
    set_config("distinct_ids = true")
    table = gazeload.extract_features(study, "trial")
    with pytest.raises(InputError, match="name them less alike"):
        gazeload.evidence(table, "understood")


def test_an_exclusion_that_nearly_matches_stops_and_one_that_matches_nothing_warns(study, caplog):
    set_config('[[exclude]]\nparticipant = "p02"')
    with pytest.raises(InputError, match=r"participant p02.*participant P02"):
        gazeload.describe(study)
    set_config('[[exclude]]\nparticipant = "P77"')
    admit_study(gazeload.read_study(study), despite_errors=False)
    assert "P77, but no row has that id" in caplog.text
