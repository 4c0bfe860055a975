"""The correction of drift, from the estimate to a model that repeats it."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import Editor, InputError, Stimuli, Validation
from gazeload.study.corrections import estimated_correction
from gazeload_features.screen.boxes import editor_boxes
from simulated_drift import EDITOR, calibrated_trial, drifting_trials
from support import QUICK, real_data


@pytest.mark.parametrize("kind", ["drift", "offset"])
def test_a_trials_correction_does_not_depend_on_the_other_trials(kind):
    all_gaze, all_boxes = [], []
    for number, (_, boxes, gaze) in enumerate(drifting_trials(70, trials=6, count=40)):
        keys = {"participant": f"P{number % 2}", "task": f"T{number}"}
        # The tasks differ in the size of their font.
        zoom = 1 + number / 5
        all_gaze.append(gaze.assign(x=gaze["x"] * zoom, y=gaze["y"] * zoom, **keys))
        all_boxes.append(
            (boxes[["left", "top", "right", "bottom"]] * zoom).assign(line=boxes["line"], **keys)
        )
    gaze, boxes = pd.concat(all_gaze), pd.concat(all_boxes)
    together = estimated_correction(kind, gaze, boxes)
    assert together["shift_y"].any()
    rng = np.random.default_rng(0)
    for size in (1, 1, 2, 3, 5):
        tasks = rng.choice(gaze["task"].unique(), size, replace=False)
        shuffled = gaze[gaze["task"].isin(tasks)].sample(frac=1, random_state=size)
        expected = together[together["task"].isin(tasks)].reset_index(drop=True)
        pd.testing.assert_frame_equal(estimated_correction(kind, shuffled, boxes), expected, check_exact=True)


def write_study(question_share, readers=3, lines_off=0):
    """Write a study folder of simulated readers of a task with 12 lines, and give the true lines."""
    rng = np.random.default_rng(0)
    boxes = editor_boxes(
        "\n".join("x" * width for width in rng.integers(18, 45, 12)), Editor(100, 100, 11, 30)
    )
    trials = [
        calibrated_trial(rng, boxes, question_share).assign(participant=f"P{n}") for n in range(readers)
    ]
    gaze = pd.concat(trials).assign(task="T")
    Path("study").mkdir()
    boxes.assign(task="T").to_csv("study/boxes.csv", index=False)
    gaze.assign(y=gaze["y"] + 30 * lines_off).drop(columns="true_line").to_csv(
        "study/fixations.csv", index=False
    )
    return gaze["true_line"].to_numpy()


@pytest.mark.parametrize("question_share", [0.15, 0.3, 0.45])
def test_a_question_below_the_code_is_no_offset_and_nothing_moves(question_share):
    true_lines = write_study(question_share)
    assert not {"offset", "screen"} & set(gazeload.check("study").findings["code"])
    checked = gazeload.check("study", correct_drift=True)
    assert not pd.read_csv("study/drift_correction.csv")["shift_y"].any()
    assert "drift" not in set(checked.findings["code"])
    np.testing.assert_array_equal(checked.fixations["line"].astype(float), true_lines)


def test_a_question_does_not_hide_a_true_offset():
    true_lines = write_study(0.3, lines_off=-1)
    assert "30 pixels above" in gazeload.check("study").findings.query("code == 'offset'")["message"].iloc[0]
    corrected = gazeload.check("study", correct_drift=True).fixations
    np.testing.assert_array_equal(corrected["line"].astype(float), true_lines)


def test_a_study_that_is_off_still_stops_if_the_correction_has_left_its_trials_alone():
    write_study(0, lines_off=-1)
    gaze = pd.read_csv("study/fixations.csv")
    gaze.drop(columns=["x", "duration_ms"]).assign(shift_y=0, certainty=0.3).to_csv(
        "study/drift_correction.csv", index=False
    )
    findings = gazeload.check("study").findings
    assert findings.query("severity == 'error'")["code"].tolist() == ["offset"]
    assert findings.query("code == 'drift'")["message"].str.contains("left as it was recorded").sum() == 3


def corrected_lines(fixations, added, **stimuli):
    fixations.assign(y=fixations["y"] + added).to_csv("gaze.csv", index=False)
    stimuli = Stimuli(**stimuli, correct_drift=True)
    folder = gazeload.import_study("gaze.csv", str(added), stimuli=stimuli).folder
    return gazeload.read_study(folder).fixations


def test_the_lines_that_people_gave_are_found_in_gaze_that_is_far_too_high():
    folder = real_data("drift")
    layout = {"code": folder / "text", "editor": Editor(360, 123, 16, 64)}
    rows = corrected_lines(pd.read_csv(folder / "fixations.csv"), -96, **layout)
    rows = rows.merge(pd.read_csv(folder / "truth.csv").dropna().astype({"onset_ms": float}))
    right = (rows["line"] == rows["true_line"]).groupby([rows["participant"], rows["task"]]).mean()
    assert right.mean() >= 0.97


def lab_of(readers, most_lines=1.5, folder="lab"):
    """Each reader has tasks of their own. The longer lines are highlighted."""
    Path(folder).mkdir()
    tables, marked = [], []
    for reader in range(readers):
        for number, (text, boxes, gaze) in enumerate(
            drifting_trials(reader, most_lines, trials=2, count=150)
        ):
            keys = {"participant": f"P{reader}", "task": f"T{reader}{number}"}
            Path(folder, f"{keys['task']}.py").write_text(text)
            tables.append(gaze.assign(**keys))
            marked.append(boxes.loc[boxes["text"].str.len() > 32, ["line"]].assign(label="long", **keys))
    pd.concat(tables).to_csv(f"{folder}/gaze.csv", index=False)
    pd.concat(marked).to_csv(f"{folder}/highlights.csv", index=False)
    return pd.concat(tables)["true_line"].to_numpy()


def test_a_correction_is_kept_apart_drawn_and_undone():
    true = lab_of(1)
    gazeload.import_study("lab", "study", stimuli=Stimuli(editor=EDITOR))
    recorded, plain = Path("study/fixations.csv").read_bytes(), gazeload.read_study("study").fixations
    for _ in range(2):
        placed = gazeload.check("study", correct_drift=True, out="checked").fixations
        assert (placed["line"] == true).mean() > 0.95
    np.testing.assert_array_equal(placed["recorded_line"], plain["line"])
    np.testing.assert_array_equal(pd.read_csv("checked/check_fixations.csv")["line"], placed["line"])
    assert Path("checked/check.html").read_text().count(">Corrected by ") == 2
    assert Path("study/fixations.csv").read_bytes() == recorded
    Path("study/drift_correction.csv").unlink()
    pd.testing.assert_frame_equal(gazeload.read_study("study").fixations, plain)


@pytest.mark.parametrize("option", ["correct_drift", "correct_offset"])
def test_a_user_can_keep_one_trial_uncorrected(option):
    lab_of(1)
    gazeload.import_study("lab", "study", stimuli=Stimuli(editor=EDITOR, **{option: True}))
    shifts = pd.read_csv("study/drift_correction.csv").groupby("task")["shift_y"].nunique()
    assert ((shifts == 1) == (option == "correct_offset")).all()
    with Path("study/study.toml").open("a") as file:
        file.write('[[uncorrected]]\nparticipant = "P0"\ntask = "T01"\n')
    checked = gazeload.check("study")
    moved = checked.fixations.query("y != recorded_y")
    assert (set(moved["task"]), "drift" in set(checked.findings["code"])) == ({"T00"}, False)


def test_a_trial_that_fits_no_line_is_doubtful():
    lab_of(1)
    gaze = pd.read_csv("lab/gaze.csv")
    noise = np.random.default_rng(0).normal(0, 25, len(gaze)) * (gaze["task"] == "T01")
    gaze.assign(y=gaze["y"] + noise).to_csv("lab/gaze.csv", index=False)
    gazeload.import_study("lab", "study", stimuli=Stimuli(editor=EDITOR, correct_drift=True))
    assert gazeload.check("study").findings.query("code == 'drift'")["task"].tolist() == ["T01"]


def trained_model(option, store):
    lab_of(3)
    gazeload.import_study("lab", "study", stimuli=Stimuli(editor=EDITOR, **{option: True}))
    options = QUICK | {"validation": Validation(folds=3)}
    gazeload.tune("study", "long", store=store, **options).model.save("model")
    return gazeload.Model.load("model")


def test_a_model_repeats_the_drift_correction_of_its_training_study(store, caplog):
    model = trained_model("correct_drift", store)
    expected = model.predict("study")
    assert "so this is too" not in caplog.text
    recorded = pd.read_csv("study/fixations.csv")
    scores = model.predict(recorded)
    pd.testing.assert_frame_equal(gazeload.predict(model, "lab", stimuli=Stimuli(editor=EDITOR)), scores)
    np.testing.assert_allclose(scores["score"], expected["score"])
    assert caplog.text.count("so this is too") == 2
    trial = recorded.query("task == 'T01'")
    trial_scores = scores.query("task == 'T01'")["score"].tolist()
    np.testing.assert_allclose(model.predict(trial)["score"], trial_scores)
    assert model.predict(trial.drop(columns=["x", "y"]))["score"].tolist() != trial_scores
    assert "these lines are used as they are" in caplog.text


def test_a_model_corrects_offsets_but_does_not_place_the_gaze_of_another_screen(store, caplog):
    model = trained_model("correct_offset", store)
    gaze = pd.read_csv("study/fixations.csv").drop(columns=["line", "column", "word"])
    gaze.loc[gaze["participant"] == "P0", ["x", "y"]] /= 2
    scores = model.predict(gaze)
    assert "so this is too" in caplog.text
    assert scores["score"].isna().equals(scores["participant"] == "P0")
    assert "2 times as large" in scores["warning"][0]
    expected = model.predict("study")
    both = scores.dropna(subset="score").merge(expected, "left", ["participant", "task", "line"])
    np.testing.assert_allclose(both["score_x"], both["score_y"])


def test_the_check_writes_the_exclusions_for_errors_and_keeps_the_rest_of_the_file():
    lab_of(2, most_lines=0)
    gaze = pd.read_csv("lab/gaze.csv")
    gaze.loc[(gaze["task"] == "T00") & (gaze.index > 9), "x"] += 900
    gaze.to_csv("lab/gaze.csv", index=False)
    gazeload.import_study("lab", "study", stimuli=Stimuli(editor=EDITOR))
    Path("study/study.toml").write_text("# Mine\n[pupil]\ncleaned = true\n")
    # The second run must not write the exclusion again.
    for _ in range(2):
        assert "error" not in set(gazeload.check("study", exclude_errors=True).findings["severity"])
    text = Path("study/study.toml").read_text()
    assert text.startswith("# Mine\n[pupil]\ncleaned = true\n")
    assert tomllib.loads(text)["exclude"] == [
        {"participant": "P0", "task": "T00", "reason": "93% off the code"}
    ]


def test_drift_needs_a_layout():
    lab_of(1)
    with pytest.raises(InputError, match="needs fixations in pixels, and screenshots"):
        gazeload.import_study("lab", "study", stimuli=Stimuli(correct_drift=True))
