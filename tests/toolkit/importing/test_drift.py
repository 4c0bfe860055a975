"""The correction of drift, from the estimate to a model that repeats it."""

import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import Editor, InputError, Stimuli, Validation
from gazeload_features.screen.boxes import locate
from gazeload_features.screen.drift import drift_corrections
from simulated_drift import EDITOR, drifting_trials
from support import QUICK, real_data


def lines(trials):
    """Find the true lines, those as recorded, and those after the correction, each of all fixations."""
    corrections = drift_corrections([("p", boxes, fixations) for _, boxes, fixations in trials])
    parts = []
    for (_, boxes, fixations), correction in zip(trials, corrections, strict=True):
        x, y = fixations["x"].to_numpy(), fixations["y"].to_numpy()
        recorded = locate(boxes, x, y)["line"]
        corrected = locate(boxes, x, y + correction.shifts)["line"]
        parts.append([fixations["true_line"], recorded, corrected])
    return np.nan_to_num(np.hstack(parts))


def test_simulated_readers_who_jump_about_get_their_lines_back():
    true, recorded, corrected = lines(drifting_trials(50))
    assert (corrected == true).mean() > 0.95 > (recorded == true).mean()


@pytest.mark.parametrize("scatter", [0.1, 0.3])
def test_without_drift_hardly_a_fixation_changes_its_line(scatter):
    _, recorded, corrected = lines(drifting_trials(60, most_lines=0, scatter=scatter))
    assert (corrected != recorded).mean() < 0.01


def test_a_trial_that_tells_nothing_by_itself_follows_the_participants_others():
    trials = [(text, boxes, gaze.assign(y=gaze["y"] + 30)) for text, boxes, gaze in drifting_trials(70, 0)]
    text, boxes, gaze = trials[0]
    # Lines 2 to 4 all have text here, so one line lower fits as well as the truth.
    gaze = gaze.head(12).assign(x=380.0, y=80 + 30 * 2.5, true_line=2)
    assert (lines([(text, boxes, gaze)])[2] == 3).all()
    assert (lines([(text, boxes, gaze), *trials[1:]])[2][:12] == 2).all()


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


def test_a_constant_shift_does_not_change_the_corrected_lines_of_real_readers_of_code():
    folder = real_data("atoms")
    gaze = pd.read_csv(folder / "fixations.csv").query("task == '11A'")
    screens = [folder / f"screens/{task}.png" for task in gaze["task"].unique()]
    first, second = (corrected_lines(gaze, added, code=screens)["line"].fillna(0) for added in (0, 75))
    assert (first != second).mean() < 0.05


def lab_of(readers, folder="lab"):
    """Each reader has tasks of their own. The longer lines are highlighted."""
    Path(folder).mkdir()
    tables, marked = [], []
    for reader in range(readers):
        for number, (text, boxes, gaze) in enumerate(drifting_trials(reader, trials=2, count=150)):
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
    # The study's trials were corrected together, and these each alone.
    both = expected.merge(scores, "left", ["participant", "task", "line"])
    assert ((both["score_x"] - both["score_y"]).abs() < 0.1).mean() > 0.9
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
    assert ((both["score_x"] - both["score_y"]).abs() < 0.1).mean() > 0.9


def test_the_check_writes_the_exclusions_for_errors_and_keeps_the_rest_of_the_file():
    lab_of(2)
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
