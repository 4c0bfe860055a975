"""The checks that compare any import's result with its input. The inputs are made up."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import Export, InputError
from gazeload.cli.shell import quote
from made_up_exports import GAZE, imported, saved, table, warnings_of


def fixations_at(x=200.0, onsets=(0, 200, 400, 600)):
    return pd.DataFrame({"onset_ms": onsets, "duration_ms": 190, "x": x, "y": 100.0})


MISREADERS = {
    "rows of export.txt are neither used": lambda rows: Export(samples=rows.iloc[5:]),
    "outside the time of the samples": lambda rows: Export(
        samples=rows, fixations=fixations_at(onsets=[5000])
    ),
    "pixels from their own samples": lambda rows: Export(samples=rows, fixations=fixations_at(x=900.0)),
    "mostly lost gaze": lambda rows: Export(
        samples=rows.assign(x=rows["x"].mask(rows["time_ms"] < 190)), fixations=fixations_at()
    ),
    "is not in mm": lambda rows: Export(samples=rows.assign(pupil=900.0), pupil_unit="mm"),
    "name more stimuli than it has trials": lambda rows: Export(
        samples=rows, messages=pd.DataFrame({"time_ms": [0, 400], "text": ["show a.png", "show b.mp4"]})
    ),
    "Only some of its trials name a task": lambda rows: Export(
        samples=rows.assign(trial=rows.index // 40), trials=pd.DataFrame({"task": ["a", None]})
    ),
    "trials in which it has no gaze: b": lambda rows: Export(
        samples=rows.assign(trial=0), trials=pd.DataFrame({"task": ["a", "b"]})
    ),
    "50% of its gaze lies in no trial": lambda rows: Export(
        samples=rows.assign(trial=rows.index // 40 - 1), trials=pd.DataFrame({"task": ["a"]})
    ),
    "although it has the column Pupil": lambda rows: Export(
        samples=rows.assign(trial=0), trials=pd.DataFrame({"task": ["a"], "Pupil": 3.1})
    ),
}


@pytest.mark.parametrize("fault", [*MISREADERS, None])
def test_the_fault_of_any_reader_is_found(fault):
    rows = pd.DataFrame({"time_ms": np.arange(80) * 10.0, "x": 200.0, "y": 100.0})
    read = MISREADERS.get(fault, lambda rows: Export(samples=rows, fixations=fixations_at()))
    gazeload.reader("mine", recognises=lambda file: True)(
        lambda file: [read(pd.read_csv(io.StringIO(file.text())))]
    )
    warnings = warnings_of(imported(saved("export.txt", rows.to_csv(index=False))))
    assert [phrase for phrase in MISREADERS if phrase in warnings] == ([fault] if fault else [])


def test_an_option_that_had_no_effect_says_so(run):
    saved("gaze.csv", GAZE.rename(columns={"t": "time_ms"}).assign(task="loop").to_csv(index=False))
    options = ["--missing", "-7", "--skip-task", "cross*", "--placement", "fit", "--run", "3"]
    _, _, errors = run("import", "gaze.csv", "--out", "study", *options)
    for option in ("--missing", f"--skip-task {quote('cross*')}", "--placement", "--run"):
        assert f"Warning: {option} had no effect" in errors


def test_the_counts_of_a_files_recordings_add_up():
    rows = pd.concat(fixations_at().assign(participant=name, task="a") for name in "ABC")
    rows = rows.assign(duration_ms=[0, 190, 190, 190] * 3)
    assert "without an onset or a duration: 3." in imported(saved("f.csv", rows.to_csv(index=False))).notes


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "** DATE: another day\n" + text,
        lambda text: text[: len(text) * 9 // 10],
    ],
    ids=["another header", "cut short"],
)
def test_a_copy_of_an_export_is_refused(lab, change):
    export = (lab / "exports/P01.asc").read_text()
    saved("exports/P01.asc", export)
    saved("exports/P09.asc", change(export))
    with pytest.raises(InputError, match=r"P09.asc repeats P01/\S+ in exports.P01.asc"):
        gazeload.import_study("exports", "study")
    assert not Path("study").exists()


def test_a_recording_that_one_table_has_under_two_names_is_refused():
    rows = pd.DataFrame({"participant": "P01", "task": "a", "onset_ms": np.arange(12) * 400})
    rows["duration_ms"] = 150 + 7 * rows.index
    copy = rows.assign(participant="P02", onset_ms=rows["onset_ms"] + 5000)
    pd.concat([rows, copy]).to_csv("gaze.csv", index=False)
    with pytest.raises(InputError, match=r"P02/a in gaze.csv repeats P01/a"):
        gazeload.import_study("gaze.csv", "study")


def test_ids_that_differ_in_case_alone_are_told():
    study = imported(saved("a.csv", table({"participant": ["P1", "p1"], "onset_ms": 0, "duration_ms": 200})))
    assert "different participants, though they look alike: P1, p1" in study.notes
