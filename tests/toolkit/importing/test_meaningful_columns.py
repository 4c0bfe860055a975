"""Columns and messages that nobody has named, and that change what the gaze or a label means."""

import numpy as np
import pandas as pd
import pytest

import made_up_exports as made
from gazeload import InputError, Reading, Trials
from made_up_exports import GAZE, imported, imported_case, saved, table, warnings_of

SCREEN = (1920, 1080)
SAMPLES = GAZE[["t", "x", "y", "pupil"]].rename(columns={"t": "time_ms"})


def imported_table(rows, **reading):
    return imported(saved("P1.csv", table(rows)), reading=Reading(screen=SCREEN, **reading))


def by_task(rows):
    return rows.groupby("task", sort=False).size().to_dict()


def two_recordings(column, delay=0):
    second = SAMPLES.assign(y=SAMPLES["y"] + 400, time_ms=SAMPLES["time_ms"] + delay)
    return pd.concat([SAMPLES.assign(**{column: "a"}), second.assign(**{column: "b"})])


@pytest.mark.parametrize(
    ("rows", "key", "fixations"),
    [
        (two_recordings("trial_id"), "task", {"a": 4, "b": 4}),
        (two_recordings("Stimulus", delay=800), "task", {"a": 4, "b": 4}),
        (two_recordings("subject"), "participant", {"a": 4, "b": 4}),
        (two_recordings("trial").assign(task="loop"), "task", {"loop": 4, "loop (2)": 4}),
    ],
)
def test_a_column_that_names_trials_keeps_them_apart(rows, key, fixations):
    assert imported_table(rows).fixations[key].value_counts().to_dict() == fixations


@pytest.mark.parametrize(
    "rows",
    [
        two_recordings("cond"),
        two_recordings("cond", delay=3),
        two_recordings("cond").sort_values("time_ms"),
        two_recordings("cond").drop(columns=["x", "y"]),
    ],
)
def test_two_recordings_on_one_clock_are_never_averaged(rows):
    with pytest.raises(InputError, match=r"several recordings share its clock.*'task': 'NAME'"):
        imported_table(rows)


def test_shuffled_samples_are_one_recording():
    assert len(imported_table(SAMPLES.sample(frac=1, random_state=0)).fixations) == 4


@pytest.mark.parametrize(
    ("column", "good", "bad"),
    [("confidence", 0.98, 0.2), ("Confidence", 95, 30), ("is_valid", True, False), ("validity", 0, 4)],
)
def test_samples_of_low_quality_are_lost(column, good, bad):
    is_bad = np.arange(100) < 44
    rows = {"time_ms": 10 * np.arange(100), "x": 300, "y": 200, "pupil": np.where(is_bad, 1.2, 4)}
    samples = imported_table(rows | {column: np.where(is_bad, bad, good)}).samples
    assert (samples["x"].isna().mean(), samples["pupil"].mean()) == (0.44, 4)


def test_a_participants_own_confidence_is_a_label():
    study = imported_table(SAMPLES.assign(confidence=0.2))
    assert study.samples["x"].notna().all()
    assert study.trials["confidence"].tolist() == [0.2]


def test_pupil_core_has_a_row_for_each_eye_and_each_detector():
    rows = [
        (time, eye, method, 3 + 2 * eye if method != "2d c++" else None)
        for time in range(0, 300, 10)
        for eye in (0, 1)
        for method in ("2d c++", "pye3d 0.3.0")
    ]
    samples = imported_table(pd.DataFrame(rows, columns=["time_ms", "eye_id", "method", "pupil"])).samples
    assert samples[["pupil_left", "pupil_right"]].to_numpy().tolist() == [[5, 3]] * 30


@pytest.mark.parametrize(
    ("columns", "first"),
    [
        ({"x_norm": 0.1, "y_norm": 0.8, "on_surf": True}, [192, 216]),
        ({"x_scaled": 192, "y_scaled": 864, "on_surf": True}, [192, 216]),
        ({"x_norm": 0.1, "y_norm": 0.8}, [192, 864]),
    ],
)
def test_pupil_cores_surfaces_count_from_the_bottom(columns, first):
    names = dict(zip("xy", columns, strict=False))
    study = imported_table({"time_ms": range(0, 300, 10), **columns}, columns=names)
    assert study.fixations.loc[0, ["x", "y"]].tolist() == first


@pytest.mark.parametrize(
    ("sample", "event"),
    [({"type": "gaze"}, {"type": "mouse click", "x": 1800, "y": 900}), ({}, {"message": "key pressed"})],
)
def test_an_events_row_is_no_sample(sample, event):
    events = pd.DataFrame({"time_ms": [105, 305], **event})
    samples = imported_table(pd.concat([SAMPLES.assign(**sample), events]).sort_values("time_ms")).samples
    assert samples["x"].tolist() == SAMPLES["x"].tolist()


def asc_without(lost, notice="ERROR MESSAGES LOST 1", blocks=True):
    """Write four trials of ten fixations, less the messages that are `lost`."""
    rows = ["** CONVERTED FROM made_up.edf"]
    for number, (task, correct) in enumerate([("loop", 1), ("sort", 0), ("tree", 1), ("hash", 0)]):
        start = 10_000 * (number + 1)
        rows.append(f"MSG {start} {notice if f'TRIALID {task}' in lost else f'TRIALID {task}'}")
        if blocks:
            rows.append(f"START {start + 2} LEFT EVENTS")
        onsets = range(start + 10, start + 2500, 250)
        rows += [f"EFIX L {onset} {onset + 236} 240 {onset / 50} 300 900" for onset in onsets]
        if blocks:
            rows.append(f"END {start + 2600} EVENTS")
        rows += [f"MSG {start + 2602} !V TRIAL_VAR {text}" for text in (f"correct {correct}", f"code {task}")]
        if f"TRIAL_RESULT {task}" not in lost:
            rows.append(f"MSG {start + 2604} TRIAL_RESULT 0")
    return saved("P1.asc", "\n".join(rows) + "\n")


@pytest.mark.parametrize(
    ("lost", "options"),
    [
        (["TRIALID tree"], {}),
        (["TRIALID tree", "TRIAL_RESULT sort"], {}),
        (["TRIALID tree"], {"notice": "hello"}),
        (["TRIALID tree", "TRIAL_RESULT sort"], {"blocks": False}),
    ],
)
def test_a_label_stays_with_its_trial_when_messages_are_lost(lost, options):
    study = imported(asc_without(lost, **options))
    labels = study.trials.dropna().set_index("task")["correct"]
    assert labels.to_dict() == {"loop": 1, "sort": 0, "hash": 0}
    assert by_task(study.fixations) == {"loop": 10, "sort": 10, "no-trial": 10, "hash": 10}
    assert "lost their TRIALID" in warnings_of(study)


def test_a_variable_brings_back_a_trial_that_lost_its_id():
    study = imported(asc_without(["TRIALID tree"]), reading=Reading(columns={"task": "code"}))
    assert study.trials[["task", "correct"]].to_numpy().tolist()[1:3] == [["sort", 0], ["tree", 1]]


def pygaze_log(start, end):
    rows = [
        "pygaze initiation report start",
        "display resolution: 1280x1024",
        "display size in cm: 33.8x27.1",
    ]
    rows += ["distance between participant and display: 57.0 cm"]
    rows += ["TimeStamp\tEvent\tGazePointXLeft\tGazePointYLeft\tValidityLeft\tPupilValidityLeft"]
    for number, task in enumerate(["loop", "sort"]):
        time = 1000 * number
        rows += [f"{time}\t{start}"]
        rows += [f"{time + row.t}\t\t{row.x + 300 * number}\t{row.y}\t1\t1" for row in GAZE.itertuples()]
        rows += [f"{time + 800}\t{text}" for text in (end, f"var snippet {task}", f"var correct {number}")]
        rows += ["pygaze calibration report start"]
    return saved("P1.tsv", "\n".join(rows) + "\n")


@pytest.mark.parametrize(
    ("start", "end", "trials"), [("start_trial", "stop_trial", None), ("go", "done", Trials(start="^go"))]
)
def test_pygaze_has_variables_and_its_screen(start, end, trials):
    study = imported(pygaze_log(start, end), reading=Reading(columns={"task": "snippet"}), trials=trials)
    assert study.trials[["task", "correct"]].to_numpy().tolist() == [["loop", 0], ["sort", 1]]
    assert by_task(study.fixations) == {"loop": 4, "sort": 4}
    assert "570 mm from the screen" in study.notes
    assert "For angles" not in study.notes
    assert "1280" in (study.folder / "study.toml").read_text()


def test_an_imotions_stimulus_is_shown_from_startmedia_to_endmedia():
    samples = imported_case("imotions_folder/001_P1.csv").samples
    times = samples.query("task == 'sort'")["time_ms"]
    assert times.between(3438.334, 5399.373).all()
    assert samples.query("task == 'no-trial'")["time_ms"].tolist() == [406, 422.667, 3406, 3422.667]


@pytest.mark.parametrize(
    "text",
    [
        (made.INPUTS / "exports/codegrits.xml").read_text().replace('"Demo"', '"Mouse"'),
        made.itrace_core().replace("<gazes>", '<environment tracker_type="Mouse"/><gazes>'),
    ],
    ids=["codegrits", "itrace"],
)
def test_gaze_from_a_mouse_is_simulated(text):
    study = imported(saved("P1.xml", text))
    assert "simulated = true" in (study.folder / "study.toml").read_text()
    assert "mouse" in warnings_of(study)
