"""The vendor's own fixations, under whichever columns an export has, and files as people keep them."""

import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest

import gazeload
import made_up_exports as made
from gazeload import Editor, ExportFile, InputError, Reading, Stimuli
from made_up_exports import GAZE, POINTS, imported, saved, table, warnings_of

SCREEN = (1920, 1080)
ONSETS = np.arange(24) * 250


@pytest.mark.parametrize(
    "columns",
    [
        {"MediaPosX": 100, "MediaPosY": 50, "MappedFixationPointX": 800, "MappedFixationPointY": 190},
        {
            "GazePointX (MCSpx)": 795,
            "GazePointY (MCSpx)": 1185,
            "FixationPointX (MCSpx)": 800,
            "FixationPointY (MCSpx)": 1190,
        },
    ],
)
def test_studios_fixation_is_where_studio_puts_it(columns):
    gaze = {"Timestamp": range(0, 200, 20), "GazePointX": 895, "GazePointY": 235, "GazePointXLeft": 895}
    gaze |= {"ValidityLeft": 0, "FixationIndex": 1, "FixationDuration": 200}
    study = imported(saved("P1.tsv", table(gaze | columns, "\t")))
    assert study.fixations[["x", "y"]].to_numpy().tolist() == [[900, 240]]


@pytest.mark.parametrize(
    ("eyes", "chosen", "first_onset"),
    [
        (["Right", "Left"], None, 0),
        (["Right"], None, 0),
        (["Left"], None, 40),
        (["Right", "Left"], "left", 40),
    ],
)
def test_begazes_category_and_index_are_of_one_eye(eyes, chosen, first_onset):
    sample = np.arange(602)
    columns = {"RecordingTime [ms]": 20 * sample, "Stimulus": "loop.png", "Participant": "P1"}
    for eye, delay in (("Right", 0), ("Left", 2)):
        is_tracked = (sample >= delay) & (sample < 600 + delay) & (eye in eyes)
        index, step = np.divmod(sample - delay, 15)
        columns[f"Category {eye}"] = np.where(is_tracked, np.where(step < 14, "Fixation", "Saccade"), "-")
        columns[f"Index {eye}"] = np.where(is_tracked, (index + 1).astype(str), "-")
        columns |= {f"Point of Regard {eye} X [px]": 100 + sample, f"Point of Regard {eye} Y [px]": 300}
    fixations = imported(saved("raw.txt", table(columns, "\t")), reading=Reading(eye=chosen)).fixations
    assert fixations["duration_ms"].tolist() == [280] * 40
    assert fixations["onset_ms"].iloc[0] == first_onset


@pytest.mark.parametrize(
    "columns",
    [
        {"TRIAL_INDEX": 1, "CURRENT_FIX_START": ONSETS, "CURRENT_FIX_END": ONSETS + 200},
        {"end_ms": ONSETS + 200, "duration_ms": 200},
        {
            "Participant": "P1",
            "Stimulus": "a",
            "Event Start Trial Time [ms]": ONSETS,
            "Event Duration [ms]": 200,
            "Fixation Position X [px]": 300,
        },
    ],
)
def test_any_two_of_start_end_and_duration_will_do(columns):
    fixations = imported(saved("P1.txt", table(columns, "\t"))).fixations
    assert fixations[["onset_ms", "duration_ms"]].to_numpy().tolist() == [[onset, 200] for onset in ONSETS]


def test_a_tables_own_fixations_need_no_index():
    gaze = {"time_ms": range(0, 400, 10), "x": 300, "y": 200}
    kinds = (["Fixation"] * 19 + ["Saccade"]) * 2
    assert (
        imported(saved("P1.csv", table(gaze | {"kind": kinds}))).fixations["duration_ms"].tolist()
        == [190] * 2
    )
    own_rows = pd.DataFrame({"time_ms": [0, 250], "x": 310, "y": 205, "duration_ms": [240, 20]})
    rows = pd.concat(
        [pd.DataFrame(gaze).assign(kind="sample"), own_rows.assign(kind=["fixation", "saccade"])]
    )
    study = imported(saved("P1.csv", table(rows)))
    assert study.fixations[["duration_ms", "x"]].to_numpy().tolist() == [[240, 310]]
    assert len(study.samples) == 40


@pytest.mark.parametrize("session", ['session_id="1700000000000"', ""])
def test_a_plugins_log_finds_its_core_by_the_gazes(session):
    plugin = saved("plugin.xml", made.itrace_plugin().replace('session_id="7"', session))
    study = imported(saved("core.xml", made.itrace_core()), plugin)
    assert study.samples[["task", "line"]].to_numpy().tolist() == [["loop", line] for line in GAZE["line"]]


def test_samples_without_a_clock_are_timed_by_their_rate():
    gaze = pd.DataFrame(np.repeat(POINTS * 3, 60, axis=0), columns=["x", "y"])
    gaze.iloc[30] = None
    bare = saved("bare.csv", table(gaze))
    counted = saved("counted.csv", table(gaze.assign(step=gaze.index)))
    for path, columns in ((bare, {}), (counted, {"time_ms": "step"})):
        with pytest.raises(InputError, match="sample_rate"):
            imported(path, reading=Reading(columns=columns))
        study = imported(path, reading=Reading(columns=columns, sample_rate=240, screen=SCREEN))
        assert len(study.fixations) == 12
        assert study.samples["time_ms"].max() == pytest.approx(719_000 / 240)
    timed = imported(saved("timed.csv", made.plain()), reading=Reading(sample_rate=240))
    assert timed.samples["time_ms"].max() == 790
    assert "no effect" in warnings_of(timed)


def test_joined_files_repeat_their_header():
    gaze = {"task": "loop", "time_ms": range(0, 200, 10), "x": 400, "y": 300}
    joined = "".join("\ufeff" + table({"participant": name} | gaze) for name in ("P1", "P2"))
    labels = saved("labels.csv", "participant,score\nP1,3\nparticipant,score\nP2,4\n")
    study = imported(saved("joined.csv", joined), labels=labels)
    assert len(study.samples) == 40
    assert "joined" not in warnings_of(study)
    assert study.participants["score"].tolist() == [3, 4]
    later = gaze | {"time_ms": range(900, 1100, 10)}
    assert "files were joined" in warnings_of(imported(saved("joined.csv", table(gaze) + table(later))))


def test_a_merged_cell_counts_in_each_of_its_rows():
    book = openpyxl.Workbook()
    rows = [("P1", "a", "novice"), (None, "b"), ("P2", "a", "expert"), (None, "b")]
    for row in [("participant", "task", "group"), *rows]:
        book.active.append(row)
    for cells in ("A2:A3", "A4:A5", "C2:C3", "C4:C5"):
        book.active.merge_cells(cells)
    book.save("labels.xlsx")
    gaze = {"participant": ["P1", "P1", "P2", "P2"], "task": list("abab"), "onset_ms": 0, "duration_ms": 200}
    trials = imported(saved("gaze.csv", table(gaze)), labels="labels.xlsx").trials
    assert trials["group"].tolist() == ["novice", "novice", "expert", "expert"]


@pytest.mark.parametrize(
    "events", ["0\t2\ta.png\n2\tn/a\tb.png", "0\t0\ta.png\n2\t2\tb.png\n3\tn/a\tpopup.png"]
)
def test_a_bids_event_without_a_duration_lasts_until_the_next(events):
    shutil.copytree(made.INPUTS / "bids/plain", "bids")
    saved("bids/sub-01/beh/sub-01_task-read_events.tsv", f"onset\tduration\tstim_file\n{events}\n")
    assert imported("bids").samples["task"].value_counts().to_dict() == {"a": 200, "b": 200}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("padding", range(4))
def test_a_character_may_straddle_the_start_by_which_a_file_is_known(encoding, padding):
    text = "time_ms,word\n" + "a" * padding + "\N{GRINNING FACE}" * 70_000
    head = ExportFile(saved("gaze.csv", text.encode(encoding))).head
    assert len(head) > 60_000
    assert text.startswith(head)


def test_a_source_over_the_limit_is_refused_by_the_import():
    stimuli = Stimuli(code=saved("loop.py", f"x = 1 # {'a' * 91}\n" * 2001), editor=Editor(100, 100, 11, 30))
    with pytest.raises(InputError, match=r"loop\.py is over the limit of 200,000 characters"):
        imported(saved("gaze.csv", made.plain()), stimuli=stimuli)


def test_labels_that_disagree_are_named_by_column_and_row():
    first = saved("first.csv", "participant,task,age,score\nP1,loop,20,3\nP2,loop,21,4\n")
    second = saved("second.csv", "participant,task,age,score\nP2,loop,21,5\nP1,loop,20,\n")
    with pytest.raises(InputError, match=r"column 'score' for participant P2, task loop: 4\S* and 5"):
        imported(saved("gaze.csv", made.plain()), labels=[first, second])


def test_predict_asks_for_the_imports_options_again(tuned):
    export = saved("raw.csv", table({"Time": GAZE["t"], "GazeX": GAZE["x"], "GazeY": GAZE["y"]}))
    with pytest.raises(InputError, match="the options that you gave `import`"):
        gazeload.predict(tuned.model, export)
