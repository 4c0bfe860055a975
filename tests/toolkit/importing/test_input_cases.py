"""Small made-up inputs, each of a kind that other tools misread. The files are in fixtures/inputs."""

import gzip
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import Detection, InputError, Reading, Stimuli, Trials
from gazeload.importing.readers.itrace_toolkit import database_uri
from support import FIXTURES

INPUTS = FIXTURES / "inputs"
SCREEN = (1000, 800)
PUPIL_LABS = {"onset_ms": "start_timestamp", "duration_ms": "duration"}
BEGAZE = {"onset_ms": "Event Start Trial Time [ms]", "end_ms": "Event End Trial Time [ms]"}


def imported(*names, code=(), labels=(), detection=None, trials=None, **reading):
    paths = [name if Path(name).exists() else INPUTS / name for name in names]
    options = {"stimuli": Stimuli(code=code), "reading": Reading(**reading), "detection": detection}
    notes = gazeload.import_study(paths, "study", labels=labels, trials=trials, **options).notes
    samples_path = Path("study/samples.parquet")
    samples = pd.read_parquet(samples_path) if samples_path.exists() else pd.DataFrame()
    return pd.read_csv("study/fixations.csv"), samples, " ".join(notes["note"])


def table(text, name="gaze.csv"):
    Path(name).write_text(text.replace(" / ", "\n") + "\n")
    return name


@pytest.mark.parametrize(
    ("name", "reading", "expected"),
    [
        ("begaze_mixed.csv", {}, {"duration_ms": [200, 300, 250], "x": [400, 800, 600]}),
        ("begaze_mixed.csv", {"columns": BEGAZE, "format": "table"}, {"duration_ms": [200, 300, 250]}),
        ("both_eyes_rows.csv", {}, {"x": [400, 800, 500]}),
        ("both_eyes_rows.csv", {"eye": "right"}, {"x": [404, 805, 503]}),
        ("lost_as_zero.csv", {}, {"x": [400, 800]}),
        ("fixation_fractions.csv", {"screen": SCREEN}, {"x": [200, 500, 600], "y": [240, 320, 400]}),
        (
            "centre_origin.csv",
            {"screen": SCREEN, "origin": "centre"},
            {"x": [0, 400, 800], "y": [200, 200, 600]},
        ),
        ("prolab_norm.tsv", {"screen": SCREEN}, {"x": [200, 600]}),
        (
            "pupil_fixations.csv",
            {"columns": PUPIL_LABS},
            {"duration_ms": [200, 300, 250], "onset_ms": [5321100, 5321350, 5321700]},
        ),
        (
            "pupil_fixations.csv",
            {
                "columns": PUPIL_LABS | {"x": "norm_pos_x", "y": "norm_pos_y"},
                "time_unit": "s",
                "screen": SCREEN,
            },
            {"duration_ms": [200, 300, 250], "y": [240, 240, 560]},
        ),
        ("href_events.asc", {}, {"x": [400, 640], "y": [300, 305], "pupil": [900, 910]}),
        ("gaze_coords.asc.gz", {}, {"participant": ["gaze_coords"], "x": [400]}),
        ("dv_no_trial_index.txt", {"columns": {"task": "snippet"}}, {"task": ["loop", "loop", "sort"]}),
        ("pupil.db3", {}, {"pupil": [4] * 6}),
        ("toolkit_export.tsv", {}, {"onset_ms": [0, 250], "line": [1, 2]}),
        ("smi_events.txt", {}, {"duration_ms": [200, 300], "task": ["loop"] * 2, "participant": ["p1"] * 2}),
        ("studio2_fixations.tsv", {}, {"duration_ms": [200, 300], "participant": ["p1"] * 2}),
        ("itrace_2019.xml", {}, {"line": [1, 2], "file": ["A.java"] * 2}),
    ],
)
def test_the_fixations_are_right(name, reading, expected):
    assert imported(name, **reading)[0][list(expected)].to_dict("list") == expected


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("dv_average.txt", 20),
        ("dv_pupil_only.txt", 20),
        ("imotions_empty_first.txt", 12),
        ("imotions_held.txt", 8),
        ("plugin_ampersand.xml", 12),
        ("itrace_2019.xml", 12),
        ("tobii_sdk.csv", 20),
    ],
)
def test_the_samples_are_counted_right(name, count):
    assert len(imported(name)[1]) == count


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["fixation_fractions.csv"], "fractions of the screen"),
        (["prolab_norm.tsv"], "fractions of the screen"),
        (["degrees.csv"], "unit seems to be degrees"),
        (["centre_origin.csv"], "origin seems to be the screen's centre"),
        (["area.asc", "diameter.asc"], "pupil's unit differs"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_cause(names, cause):
    with pytest.raises(InputError, match=cause):
        imported(*names)
    assert not Path("study").exists()


def test_degrees_become_pixels():
    fixations = imported(
        "degrees.csv", gaze_unit="deg", screen=SCREEN, detection=Detection(screen_mm=500, distance_mm=600)
    )[0]
    np.testing.assert_allclose(fixations["x"], 500 + 1200 * np.tan(np.radians([-8, 0, 8])), atol=0.01)
    assert fixations["y"][0] < 400 < fixations["y"][2]


@pytest.mark.parametrize("mark", [(0, 0), (-1, -1), (9999, 9999), (-32768, -32768), (-1280, -1024)])
def test_one_eye_that_is_lost_as_a_number_leaves_the_other(mark):
    gaze = pd.DataFrame(
        {"time_ms": np.arange(30) * 20, "x_left": 400.0, "y_left": 300.0, "x_right": 400.0, "y_right": 300.0}
    )
    gaze.loc[10:20, ["x_left", "y_left"]] = mark
    gaze.to_csv("gaze.csv", index=False)
    fixations, samples, notes = imported("gaze.csv")
    assert (len(fixations), set(samples["x"])) == (1, {400})
    assert "which is lost: 11" in notes


def test_samples_with_a_row_for_each_eye_are_one_gaze():
    rows = [
        f"{time},{eye},{x},300" for time in range(0, 400, 20) for eye, x in (("Left", 390), ("Right", 410))
    ]
    samples = imported(table(" / ".join(["time_ms,Eye,x,y", *rows])))[1]
    assert (len(samples), set(samples["x"])) == (20, {400})


def test_a_unit_in_a_header_counts():
    name = table("Start (s),Length [\N{MICRO SIGN}s] / 1.0,200000 / 1.5,300000")
    fixations = imported(name, columns={"onset_ms": "Start (s)", "duration_ms": "Length [\N{MICRO SIGN}s]"})[
        0
    ]
    assert fixations[["onset_ms", "duration_ms"]].to_numpy().tolist() == [[1000, 200], [1500, 300]]


def test_listed_trial_variables_and_the_screen_of_a_packed_file_are_read():
    imported("var_data.asc", "gaze_coords.asc.gz")
    study = gazeload.read_study("study")
    assert study.trials.dropna()[["snippet", "correct"]].to_numpy().tolist() == [["loop", 1]]
    assert study.config.setup.screen == (1280, 1024)


def test_imotions_blank_slide_is_no_part_of_the_task():
    assert imported("imotions_interslide.txt")[0].query("task == 'loop'")["x"].tolist() == [800]


def test_an_imotions_folder_gives_its_screen_and_skips_the_summary():
    notes = imported("imotions_folder")[2]
    assert "2560x1440 and 343 mm wide" in notes
    assert "FixationTable.csv lacks the column Timestamp" in notes


def test_the_toolkits_files_of_one_name_stay_apart():
    fixations, samples, _ = imported("namesakes.db3", code=INPUTS / "proj")
    assert fixations["file"].tolist() == ["a/A.java"] * 3 + ["b/A.java"] * 3
    assert set(samples["file"]) == set(fixations["file"])


def test_the_toolkit_gives_the_distance_and_the_pupils_unit():
    shutil.copyfile(INPUTS / "nofix.db3", "old.db3")
    with closing(sqlite3.connect("old.db3")) as database, database:
        database.execute("UPDATE gaze SET left_pupil_diameter = 21, right_pupil_diameter = 22")
    assert "500 mm from the screen" in imported("old.db3")[2]
    assert gazeload.read_study("study").config.setup.pupil_unit == "px"


def test_a_database_on_a_windows_share_has_no_host_in_its_uri():
    assert database_uri(PureWindowsPath(r"\\lab\share\a b.db3")) == "file:////lab/share/a%20b.db3"
    assert database_uri(PureWindowsPath(r"C:\a.db3")) == "file:///C:/a.db3"


def test_the_toolkits_export_may_have_commas_and_any_order_but_no_rounded_times():
    rows = pd.read_csv(INPUTS / "toolkit_export.tsv", sep="\t")
    rows.assign(fixation_start_event_time="1.32E+17").to_csv("rounded.csv", index=False)
    with pytest.raises(InputError, match="rounded by a spreadsheet"):
        imported("rounded.csv")
    rows[::-1].to_csv("export.csv", index=False)
    assert imported("export.csv")[0]["onset_ms"].tolist() == [0, 250]


@pytest.mark.parametrize(("code", "column"), [("int a0 = 0;", 5), ("\t\tint a0 = 0;", 3)])
def test_atom_counts_from_zero_and_a_tab_by_its_width(code, column):
    assert imported("atom", code=table(" / ".join([code] * 9), "A.java"))[0]["column"][0] == column


def test_paths_that_vs_code_has_encoded_are_found():
    fixations = imported("vscode_percent/log.xml", code=INPUTS / "vscode_percent/code")[0]
    assert fixations[["file", "line"]].to_numpy().tolist() == [["Main.java", 1], ["My Task.java", 2]]


def test_a_bids_folder_is_read_with_its_inherited_sidecars():
    folder = Path("bids/sub-01/beh")
    folder.mkdir(parents=True)
    about = {
        "SamplingFrequency": 100,
        "StartTime": -0.5,
        "Columns": ["timestamp", "x_coordinate", "y_coordinate", "pupil_size"],
    }
    Path("bids/task-read_physio.json").write_text(json.dumps(about | {"PhysioType": "eyetrack"}))
    shown = {
        "ScreenResolution": SCREEN,
        "ScreenOrigin": ["bottom", "left"],
        "ScreenSize": [0.4, 0.32],
        "ScreenDistance": 0.6,
    }
    Path("bids/task-read_events.json").write_text(json.dumps({"StimulusPresentation": shown}))
    table("participant_id\tyears / sub-01\t3", "bids/participants.tsv")
    table(
        "onset\tduration\tstim_file\tcorrect / 0\t1\tcode/loop.png\t1 / 1\t0.5\tcode/sort.png\t0",
        folder / "sub-01_task-read_events.tsv",
    )
    for number, (eye, x) in enumerate({"left": 390, "right": 410}.items(), 1):
        name = folder / f"sub-01_task-read_recording-eye{number}_physio"
        rows = [
            f"{7000 + 10 * step}\t{'n/a' if step < 50 else x}\t{700 if step < 150 else 200}\t900"
            for step in range(200)
        ]
        name.with_suffix(".tsv.gz").write_bytes(gzip.compress("\n".join(rows).encode()))
        name.with_suffix(".json").write_text(json.dumps({"RecordedEye": eye}))
    fixations = imported("bids")[0]
    assert fixations[["participant", "task", "x", "y"]].to_numpy().tolist() == [
        ["sub-01", "loop", 400, 100],
        ["sub-01", "sort", 400, 600],
    ]
    study = gazeload.read_study("study")
    assert (study.trials["correct"].dropna().tolist(), study.participants["years"].tolist()) == ([1, 0], [3])


GAZE = "Who,What,T,Len,x,y / a,Cross 1,0,200,5,5 / a,loop,0,200,400,300 / a,sort,0,200,400,300"
MAPPED = {"participant": "Who", "task": "What", "onset_ms": "T", "duration_ms": "Len", "x": "x", "y": "y"}


def test_a_labs_folder_goes_in_as_it_is():
    for folder in ("lab", "labels"):
        Path(folder).mkdir()
    table(GAZE, "lab/a.csv")
    Path("lab/empty.csv").touch()
    table("Who,What,T,Len,x,y", "lab/aborted.csv")
    table("Who,What,T,key / a,loop,5,f / a,loop,9,j", "lab/keys.csv")
    table("x = 1", "lab/LOOP.py")
    table("task,family / loop,one / sort,one", "labels/tasks.csv")
    table("subject_nr,stimulus,correct / a,img/loop.png,1 / a,img/Cross 1.png,0", "labels/log.csv")
    options = {"columns": MAPPED, "label_columns": {"participant": "subject_nr", "task": "stimulus"}}
    fixations, _, notes = imported(
        *Path("lab").iterdir(), labels="labels", trials=Trials(skip="cross*"), **options
    )
    study = gazeload.read_study("study")
    assert fixations["task"].tolist() == ["loop", "sort"]
    assert study.tasks[["family", "source"]].fillna("").to_numpy().tolist() == [
        ["one", "code/LOOP.py"],
        ["one", ""],
    ]
    assert study.trials.to_numpy().tolist() == [["a", "loop", 1]]
    assert (notes.count("It holds no recording"), notes.count("It is empty")) == (2, 1)


def test_each_sheet_of_a_workbook_is_a_table():
    with pd.ExcelWriter("labels.xlsx") as book:
        pd.DataFrame({"Read me": ["Filled in after each recording"]}).to_excel(
            book, sheet_name="Notes", index=False
        )
        trials = pd.DataFrame({"Who": "a", "What": ["loop", "sort"], "effort": [1.234, None]})
        trials.to_excel(book, sheet_name="Answers", index=False, startrow=2)
        pd.DataFrame({"Who": ["a"], "expert": [True]}).to_excel(book, sheet_name="People", index=False)
    pd.read_csv(table(GAZE)).to_excel("gaze.xlsx", index=False)
    imported("gaze.xlsx", labels="labels.xlsx", columns=MAPPED)
    study = gazeload.read_study("study")
    assert (study.trials["effort"].fillna(0).tolist(), study.participants["expert"].tolist()) == (
        [1.234, 0],
        [1],
    )


@pytest.mark.parametrize(
    ("name", "cause"), [("gaze.xlsx", "read as a workbook"), ("gaze.csv.gz", "be unpacked")]
)
def test_a_broken_wrapping_is_named(name, cause):
    with pytest.raises(InputError, match=f"{name} can't .*{cause}"):
        imported(table(GAZE, name))
