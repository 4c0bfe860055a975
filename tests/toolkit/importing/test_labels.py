"""Tables of labels as people keep them. The made-up files are in fixtures/inputs/labels."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gazeload
from gazeload import InputError, Reading, Target
from support import FIXTURES

INPUTS = FIXTURES / "inputs/labels"


def imported(gaze, *labels, **label_columns):
    paths = [name if Path(name).exists() else INPUTS / name for name in (gaze, *labels)]
    shutil.rmtree("study", ignore_errors=True)
    reading = Reading(label_columns=label_columns)
    notes = gazeload.import_study(paths[0], "study", labels=paths[1:], reading=reading).notes
    return gazeload.read_study("study"), " ".join(notes["note"])


def written(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text.replace(" / ", "\n") + "\n", encoding="utf-8")
    return name


def test_a_task_that_nobody_annotated_is_unlabelled_and_named():
    imported("fix.csv", "highlights_loop_only.csv")
    table = gazeload.extract_features("study", "line")
    assert table["demanding"].isna().equals(table["task"] == "sort")
    assert table.attrs["warnings"][0].startswith("sort: There is no highlight at all")
    assert "sort" in set(gazeload.check("study").findings.query("code == 'missing_labels'")["task"])
    Path("study/study.toml").write_text("all_annotated = true")
    assert set(gazeload.extract_features("study", "line").query("task == 'sort'")["demanding"]) == {0}


def test_a_repeated_showing_and_a_participant_without_any_highlight_are_unlabelled():
    gaze = pd.read_csv(INPUTS / "fix.csv")
    pd.concat([gaze, gaze.query("task == 'loop'").assign(task="loop (2)")]).to_csv("gaze.csv", index=False)
    marks = "participant,task,line,label / P01,loop,3,hard / P02,sort,3,hard / P03,loop,3,hard"
    table = gazeload.extract_features(imported("gaze.csv", written("marks.csv", marks))[0], "line")
    assert table["hard"].isna().equals((table["task"] == "loop (2)") | (table["participant"] == "P04"))


def test_a_column_that_says_which_lines_are_marked_is_used():
    study, _ = imported("fix.csv", "marks01.csv")
    assert gazeload.extract_features(study, "line")["demanding"].sum() == 7


def marks_with_chosen(unmarked, marked):
    marks = pd.read_csv(INPUTS / "marks01.csv")
    chosen = marks.pop("marked").map({0: unmarked, 1: marked})
    marks.assign(chosen=chosen).to_csv("marks.csv", index=False)
    return "marks.csv"


@pytest.mark.parametrize("cells", [(0, 1), ("no", "Yes"), ("", "x"), (0, 3)])
def test_such_a_column_under_another_name_is_refused_until_the_user_calls_it_marked(cells):
    marks = marks_with_chosen(*cells)
    with pytest.raises(InputError, match="the column 'chosen'"):
        imported("fix.csv", marks)
    study, _ = imported("fix.csv", marks, marked="chosen")
    assert gazeload.extract_features(study, "line")["demanding"].sum() == 7


def test_such_a_column_may_be_a_comment_and_is_refused_within_a_study_too():
    marks = marks_with_chosen(0, 1)
    study, _ = imported("fix.csv", marks, comment="chosen")
    assert gazeload.extract_features(study, "line")["demanding"].sum() == 30
    shutil.copy(marks, "study/highlights.csv")
    with pytest.raises(InputError, match=r"\[columns\] in study.toml"):
        gazeload.extract_features("study", "line")


def test_a_tasks_conditions_are_kept():
    study, _ = imported("conditions/fix.csv", "conditions/tasks.csv")
    for tasks in (study.tasks, pd.read_csv("study/tasks.csv")):
        assert tasks["condition"].tolist() == ["plain", "odd", "plain", "odd"]


def test_a_number_that_could_be_read_in_two_ways_is_refused():
    with pytest.raises(InputError, match=r"row 3, column 'score': '1.250' is ambiguous"):
        imported("fix.csv", "participants_1.250.csv")


def test_a_list_of_choices_stays_text_and_a_decimal_comma_does_not():
    assert imported("fix6.csv", "multi.csv")[0].participants["languages"].tolist() == ["1,2", "3", "2,4"]
    with pytest.raises(InputError, match="may or may not be numbers"):
        gazeload.evidence("study", "languages")
    for text in ('participant,years / P1,"1,5" / P2,"0,5"', "participant;years / P1;1,5 / P2;0,5"):
        study, _ = imported("fix6.csv", written("people.csv", text))
        assert study.participants["years"].tolist() == [1.5, 0.5]


def test_tick_marks_are_read():
    trials = imported("fix.csv", "ticked")[0].trials
    assert trials[["rating", "checked"]].to_numpy().tolist() == [[3, 1], [4, 0], [1, 0]]


def test_a_table_among_the_labels_is_never_skipped():
    written("labels/ratings.csv", "who,what,rating / P01,loop,3")
    with pytest.raises(InputError, match=r"ratings.csv lacks the columns 'participant', 'task'"):
        imported("fix.csv", "labels")


def test_free_answers_cost_no_other_column_and_are_refused_only_as_a_target():
    trials = imported("fix6.csv", "answers.csv")[0].trials
    assert trials["correct"].tolist() == [1, 0, 0, 1, 1, 0]
    assert trials["answer"].tolist() == ["8", "abc", "7", "[1, 2]", "8", "4"]
    with pytest.raises(InputError, match=r"trials.csv, row 3 \(and 1 more\), column 'answer': 'abc'"):
        gazeload.evidence("study", Target("answer", cut=5))


@pytest.mark.parametrize("kept", [[0, 1, 2], [0, 1]], ids=["Qualtrics", "questions alone"])
def test_a_survey_tools_further_header_rows_are_skipped(kept):
    rows = (INPUTS / "qualtrics.csv").read_text().splitlines()
    study, notes = imported(
        "fix12.csv", written("survey.csv", " / ".join([rows[n] for n in kept] + rows[3:]))
    )
    assert (len(study.participants), study.participants["Q1"].dtype) == (12, float)
    assert f"Further rows of the header: {len(kept) - 1}" in notes


def test_totals_under_a_table_are_skipped():
    study, notes = imported("totals/fix.csv", "totals/answers.xlsx")
    assert study.trials["correct"].tolist() == [1, 0]
    assert "such as totals: 1, the first in row 5" in notes


@pytest.mark.parametrize(
    ("name", "note"), [("hidden.xlsx", "'people' is hidden"), ("formula.xlsx", "no saved value.*: D2, D3")]
)
def test_what_a_workbook_does_not_give_is_named(name, note):
    study, notes = imported("fix.csv", name)
    assert study.trials["rating"].tolist() == [1, 2, 3, 4, 5, 1, 2, 3]
    assert pd.Series([notes]).str.contains(note).all()


def test_a_workbooks_times_become_seconds():
    assert imported("xl_gaze.csv", "xl_time.xlsx")[0].trials["time"].tolist() == [70, 71, 72, 73]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("task,fragment,first_line,last_line,why / loop,a,1,2,odd", "does not take: why"),
        ("participant,task,line,label,why / P01,loop,1,hard,odd", "do not change what is marked: why"),
        ("participant,task,rating, / P01,loop,1,4", "without a name, by their position: 4"),
    ],
)
def test_no_column_is_dropped_without_a_word(text, named):
    assert named in imported("fix.csv", written("table.csv", text))[1]


NUMBERS = st.lists(st.integers(-(10**6), 10**6).map(lambda number: number / 100), min_size=4, max_size=4)
WORDS = st.lists(st.sampled_from(["a b", "=1+1", "3;4;5", "1,2,3", 'say "no"', "é"]), min_size=4, max_size=4)


@settings(max_examples=6)
@given(NUMBERS, WORDS, st.sampled_from([(",", "."), (";", ","), ("\t", "."), (";", ".")]))
def test_a_label_reads_back_from_the_study_as_it_was_meant(numbers, words, marks):
    sheet = pd.DataFrame({"participant": ["P01", "P02", "P03", "P04"], "score": numbers, "remark": words})
    sheet.to_csv("people.csv", index=False, sep=marks[0], decimal=marks[1])
    participants = imported("fix.csv", "people.csv")[0].participants
    assert (participants["score"].tolist(), participants["remark"].tolist()) == (numbers, words)


def test_a_stray_word_among_decimal_commas_is_named_at_the_import_and_refused_in_use():
    sheet = written("people.csv", "participant;years / P01;1,5 / P02;#DIV/0! / P03;2,5 / P04;3,5")
    notes = gazeload.import_study(INPUTS / "fix.csv", "study", labels=sheet).notes
    warnings = " ".join(notes.loc[notes["kind"] == "warning", "note"])
    assert "people.csv, row 3, column 'years': '#DIV/0!'" in warnings
    with pytest.raises(InputError, match="row 3, column 'years': '#DIV/0!'"):
        gazeload.evidence("study", "years")


def test_codes_are_written_as_they_were_given_and_a_missing_time_stays_missing():
    text = "participant,build,badge,time / P01,1.10,007,0:01:10 / P02,1.1,12,n/a"
    imported("fix.csv", written("people.csv", text))
    assert Path("study/participants.csv").read_text().split()[1:] == ["P01,1.10,007,70", "P02,1.1,12,"]


def test_numbered_categories_do_not_silently_become_amounts():
    sheet = pd.DataFrame({"participant": ["P01", "P02", "P03"], "site": pd.Categorical([1, 2, 3])})
    with pytest.raises(InputError, match="'site' has numbers as its categories"):
        gazeload.import_study(INPUTS / "fix.csv", "study", labels=sheet)
