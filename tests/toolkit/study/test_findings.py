"""What `check` finds in a study reaches the commands that rely on it, and costs no more than it must."""

import numpy as np
import pandas as pd
import pytest

import gazeload
from gazeload import InputError, read_study
from study_folders import offered_config, set_config, write_study


@pytest.fixture
def tables(simulated):
    """The fixations, samples and labels of three simulated readers."""
    tables = {"fragments": pd.read_csv(simulated / "fragments.csv")}
    for name in ("fixations", "samples", "trials", "highlights"):
        tables[name] = pd.read_csv(simulated / f"{name}.csv").query("participant < 'P04'")
    return tables


def on_screen(shifts=(0, 0, 0), scales=(1, 1, 1)):
    """Simulate gaze on eight lines of 30 pixels, with a shift in pixels and a scale for each participant."""
    rng = np.random.default_rng(0)
    widths = np.array([500, 150, 400, 100, 600, 250, 120, 450])
    tops = 100 + 30 * np.arange(8)
    boxes = pd.DataFrame(
        {"line": range(1, 9), "left": 100, "right": 100 + widths, "top": tops, "bottom": tops + 30}
    )
    trials = []
    for participant, (shift, scale) in enumerate(zip(shifts, scales, strict=True)):
        for task in "ab":
            lines = rng.integers(0, 8, 80)
            x = 100 + rng.random(80) * widths[lines]
            y = tops[lines] + rng.normal(15, 3, 80) + shift
            trial = {
                "participant": f"P{participant}",
                "task": task,
                "onset_ms": 500 * np.arange(80),
                "duration_ms": rng.integers(100, 400, 80),
                "x": x * scale,
                "y": y * scale,
            }
            trials.append(pd.DataFrame(trial))
    return {"fixations": pd.concat(trials), "boxes": pd.concat(boxes.assign(task=task) for task in "ab")}


def left_out(table):
    return {(trial["participant"], trial["task"]) for trial in table.attrs["left_out"]}


def test_one_readers_offset_is_told_by_every_command_that_uses_lines():
    assert gazeload.extract_features(on_screen(), "line").attrs["warnings"] == []
    study = on_screen(shifts=(0, 30, 0))
    for warnings in (
        gazeload.extract_features(study, "line").attrs["warnings"],
        gazeload.describe(study).warnings,
    ):
        assert any(text.startswith("P1/a") and "below the code" in text for text in warnings)


def test_a_whole_study_that_is_a_line_off_stops_until_its_offsets_are_added():
    study = write_study(on_screen(shifts=(30, 30, 30)))
    with pytest.raises(InputError, match="In 6 of 6 trials"):
        gazeload.describe(study)
    with pytest.raises(InputError, match="below the code") as refusal:
        gazeload.extract_features(study, "line")
    set_config(offered_config(refusal))
    right = read_study(on_screen()).fixations["line"].to_numpy()
    assert (read_study(study).fixations["line"].to_numpy() == right).mean() > 0.98
    assert gazeload.extract_features(study, "line").attrs["warnings"] == []


def test_an_offset_does_not_stop_a_study_whose_lines_come_from_elsewhere():
    study = on_screen(shifts=(30, 30, 30))
    study["fixations"]["line"] = read_study(on_screen()).fixations["line"].to_numpy()
    assert len(gazeload.extract_features(study, "trial")) == 6


def test_gaze_from_another_screen_is_left_out_while_the_screen_is_unknown():
    table = gazeload.extract_features(on_screen(scales=(1, 1, 1.5)), "line")
    assert left_out(table) == {("P2", "a"), ("P2", "b")}
    assert "0.667 times as large" in table.attrs["left_out"][0]["reason"]


def test_the_fixations_of_both_eyes_are_an_error_of_their_trials(tables):
    fixations = tables["fixations"]
    other_eye = fixations.query("participant == 'P01'").eval("onset_ms = onset_ms + 2")
    described = gazeload.describe({"fixations": pd.concat([fixations, other_eye])})
    assert [trial["participant"] for trial in described.left_out] == ["P01"] * 3
    assert described.participants["participant"].tolist() == ["P02", "P03"]


@pytest.mark.parametrize("fault", ["lost", "other clock"])
def test_a_useless_pupil_costs_only_the_pupil_features(tables, fault):
    whole = gazeload.extract_features(tables, "trial")
    samples = tables["samples"].copy()
    is_faulty = samples["participant"] == "P01"
    if fault == "lost":
        samples.loc[is_faulty & (samples.index % 10 < 6), "pupil"] = np.nan
    else:
        samples.loc[is_faulty, "time_ms"] += 1e6
    table = gazeload.extract_features(tables | {"samples": samples}, "trial")
    whole.loc[whole["participant"] == "P01", whole.columns.str.startswith("pupil__")] = np.nan
    pd.testing.assert_frame_equal(table, whole)
    assert table.attrs["warnings"][0].startswith("P01/T01")


def test_a_jump_of_the_clock_is_found_and_its_trial_has_no_length(tables):
    fixations = tables["fixations"].copy()
    fixations.loc[:7, "onset_ms"] += 12 * 3_600_000
    described = gazeload.describe({"fixations": fixations})
    assert "pauses" in described.warnings[0]
    assert described.trials["seconds"].isna().tolist() == [True] + [False] * 8


def test_a_copied_recording_does_not_count_as_a_second_participant(tables):
    fixations = tables["fixations"]
    copy = fixations.query("participant == 'P01'").assign(participant="P09").eval("onset_ms = onset_ms + 70")
    study = {"fixations": pd.concat([fixations, copy])}
    assert left_out(gazeload.extract_features(study, "trial")) == {("P09", f"T0{task}") for task in (1, 2, 3)}
    assert (gazeload.check(study).findings["code"] == "copy").sum() == 3


@pytest.mark.parametrize("known_by", ["boxes", "sources"])
def test_lines_beyond_the_code_are_named_with_their_task(known_by):
    study = on_screen(shifts=[0], scales=[1])
    if known_by == "sources":
        sources = pd.DataFrame({"task": ["a", "b"], "text": "x = 1\n" * 8})
        study = {"fixations": read_study(study).fixations, "sources": sources}
    ranges = pd.DataFrame({"task": ["a", "b"], "first_line": 1, "last_line": [8, 9]})
    study |= {
        "areas": ranges.assign(area="loop"),
        "fragments": ranges.assign(fragment="head"),
        "tasks": pd.DataFrame({"task": ["a", "b"], "ignore_lines": ["8", "2 11"]}),
        "highlights": pd.DataFrame(
            {"participant": "P0", "task": ["a", "b"], "line": [8, 40], "label": "hard"}
        ),
    }
    findings = gazeload.check(study).findings.query("code == 'beyond_code'")
    assert set(findings["task"]) == {"b"}
    named = [message.rpartition(": ")[2] for message in findings["message"]]
    assert named == ["'head' (1 to 9).", "11.", "'loop' (1 to 9).", "40."]
    warnings = " ".join(gazeload.extract_features(study, "line").attrs["warnings"])
    assert all(message in warnings for message in findings["message"])
