"""Reading a study folder: its tables, its study.toml, and what is wrong with either."""

import gzip
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from gazeload import InputError, describe, evidence, extract_features, import_study, read_study
from support import fixations

FIXATIONS = pd.concat([fixations([1, 2, 3, 5], participant=name) for name in ("p", "q")])
FRAGMENTS = "task,fragment,first_line,last_line\nt,a,1,2\nt,b,3,4\n"


def study(table=FIXATIONS, toml=None, **texts):
    """Write a study folder with these fixations, and a CSV file for each further text."""
    Path("study").mkdir(exist_ok=True)
    table.to_csv("study/fixations.csv", index=False)
    for name, text in texts.items():
        Path(f"study/{name}.csv").write_text(text)
    if toml:
        Path("study/study.toml").write_text(toml)
    return "study"


def test_ids_that_look_like_numbers_stay_as_spelled():
    ids = ["007", "20.1", "20.10", "NA"]
    table = pd.concat([fixations([1], participant=name) for name in ids])
    assert extract_features(study(table), "trial")["participant"].tolist() == ids


def test_parquet_gives_the_same_as_csv():
    expected = extract_features(study(), "line")
    Path("study/fixations.csv").unlink()
    FIXATIONS.to_parquet("study/fixations.parquet")
    assert_frame_equal(extract_features("study", "line"), expected)


def test_a_fragment_is_positive_when_it_holds_a_highlighted_line_that_is_not_ignored():
    folder = study(
        highlights="participant,task,line,label\np,t,1,hard\np,t,4,hard\nq,t,2,hard\nq,t,5,odd\n",
        tasks="task,ignore_lines\nt,2\n",
        fragments=FRAGMENTS,
    )
    table = extract_features(folder, "fragment")
    assert table["fragment"].tolist() == ["a", "b", "other"] * 2
    assert table["hard"].tolist() == [1, 1, 0, 0, 0, 0]
    assert table["odd"].tolist() == [0, 0, 0, 0, 0, 1]
    assert extract_features(folder, "line")["hard"].tolist() == [1, 0, 0, 0, 0, 0]


def test_highlights_fragments_and_ignored_lines_go_by_file():
    folder = study(
        fixations([1, 1, 2, 2], file=["A.java", "B.java"] * 2),
        highlights="participant,task,line,label,file\np,t,1,hard,B.java\n",
        tasks="task,ignore_lines\nt,A.java:2\n",
        fragments="task,fragment,first_line,last_line,file\nt,main,1,2,A.java\nt,main,1,2,B.java\n",
    )
    table = extract_features(folder, "fragment")[["file", "fragment", "hard", "fixation__count__sum"]]
    assert table.to_numpy().tolist() == [["A.java", "main", 0, 1], ["B.java", "main", 1, 2]]


def test_a_blank_trial_label_is_unlabelled_and_families_are_joined():
    folder = study(trials="participant,task,rating\np,t,4\nq,t,\n", tasks="task,family\nt,sorting\n")
    table = extract_features(folder, "trial")
    assert table["rating"].isna().tolist() == [False, True]
    assert set(table["family"]) == {"sorting"}


def test_study_toml_gives_names_settings_and_exclusions(caplog):
    toml = """
        [columns]
        participant = "Subject"
        [fixation]
        long_ms = 200
        [[exclude]]
        participant = "q"
        reason = "glasses"
    """
    table = extract_features(study(FIXATIONS.rename(columns={"participant": "Subject"}), toml), "trial")
    assert table[["participant", "fixation__long_count__sum"]].to_numpy().tolist() == [["p", 4]]
    assert "participant q (glasses)" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"toml": "[pupil]\nclean = true"}, "'pupil.clean' is unknown.*cleaned"),
        ({"toml": "[pupil"}, "not valid TOML"),
        ({"toml": "title = " + "[" * 10**5}, "nested too deeply"),
        ({"toml": "[[offset]]\ntask = 't'\ny = 1\nx = 1"}, "'offset.0.x' is unknown.*participant, task, y"),
        ({"toml": "format = 2"}, "Upgrade gazeload"),
        ({"toml": "[scanpath]\nwindow_ms = 0"}, "scanpath.window_ms"),
        ({"toml": "[[exclude]]\nparticipant = 20.10"}, "Put it in quotes"),
        ({"toml": "[[exclude]]\ntask = 't'"}, "excludes every row"),
        ({"fragments": FRAGMENTS + "t,c,4,6\n"}, "row 4, column 'fragment'.*overlaps"),
        ({"fragments": FRAGMENTS + "t,c,9,6\n"}, "lies before first_line"),
        ({"trials": "participant,task,y\np,t,1\np,t,0\n"}, "rows 2 and 3: duplicate key"),
        ({"trials": "participant,task,y\nP,t,1\n"}, "'P' has no fixations, but 'p' has"),
        ({"tasks": "task,ignore_lines\nt,1-999999\n"}, "is not a line, or a range"),
        (
            {"samples": "participant,task,time_ms\np,t,0.000\np,t,0.008\np,t,0.017\n"},
            "unit is not milliseconds",
        ),
        ({"table": fixations([1, 1], file=["A", "B"]), "fragments": FRAGMENTS}, "spans several files"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_is_named(files, message):
    with pytest.raises(InputError, match=message):
        extract_features(study(**files), "line")


def test_a_folder_that_is_no_study_is_named():
    with pytest.raises(InputError, match=r"has no fixations\.csv"):
        read_study(".")


@pytest.mark.parametrize(
    ("name", "text", "column"),
    [
        ("trial_order", "participant,task,order\np,t,1\nq,t,\n", "order"),
        ("areas", "task,area,first_line,last_line\nt,head,1,2\nt,loop,3,\n", "last_line"),
    ],
)
def test_one_empty_cell_is_named_and_does_not_discard_its_sheet(name, text, column):
    with pytest.raises(InputError, match=rf"{name}\.csv, row 3, column '{column}'"):
        describe(study(**{name: text}))


@pytest.mark.parametrize("sheet", ["id,age\n1,2\n", "participant,age\np,2\np,3\n", "participant,a\nP,2\n"])
def test_a_folder_with_an_unusable_sheet_still_opens_and_says_why(sheet, caplog):
    assert read_study(study(participants=sheet)).participants is None
    assert "not used. study/participants.csv" in caplog.text


def test_with_distinct_ids_only_the_row_of_an_id_without_recording_is_unused():
    folder = study(toml="distinct_ids = true", participants="participant,age\np,20\nP,30\nq,40\n")
    assert extract_features(folder, "participant")["age"].tolist() == [20, 40]


def test_a_small_file_that_unpacks_to_a_huge_one_is_refused():
    header = gzip.compress(b"participant,task,onset_ms,duration_ms,line\n")
    block = gzip.compress(b"P01,loop,0,200,1\n" * 2**20)
    Path("gaze.csv.gz").write_bytes(header + block * 100)
    with pytest.raises(InputError, match="unpacks to over 100 times"):
        import_study("gaze.csv.gz", "study")
    with pytest.raises(InputError, match="unpacks to over 100 times"):
        evidence("gaze.csv.gz", "x")


def test_an_export_with_deeply_nested_settings_is_refused():
    Path("bids").mkdir()
    Path("bids/sub-1_task-a_recording-eye1_physio.tsv.gz").write_bytes(gzip.compress(b"0\t1\t1\n2\t1\t1\n"))
    Path("bids/sub-1_task-a_recording-eye1_physio.json").write_text("[" * 10**5)
    with pytest.raises(InputError, match=r"physio\.json is not a JSON object"):
        import_study("bids", "imported")
