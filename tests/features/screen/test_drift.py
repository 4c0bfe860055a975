"""What one trial's gaze says of its error. All readers here are simulated."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from gazeload import Editor
from gazeload.datasets.simulated_reading import make_program
from gazeload_features.screen.boxes import editor_boxes, locate
from gazeload_features.screen.drift import drift_correction, offset_correction, study_offsets
from gazeload_features.screen.trial_layout import TrialLayout, misfit
from simulated_drift import drifting_trials, with_looks_beside

EDITOR = Editor(50, 80, 9.6, 21)
# Its lines are all alike, so only its top and its bottom tell one alignment from another.
BLOCK = editor_boxes("\n".join(["x" * 60] * 12), EDITOR)


def layout(boxes, gaze):
    return TrialLayout.of(boxes).with_gaze(gaze["x"].to_numpy(), gaze["y"].to_numpy())


def lines(boxes, gaze, is_corrected=True):
    """Find each fixation's line, or 0 if it has none."""
    shifts = drift_correction(layout(boxes, gaze)).shifts if is_corrected else 0
    return locate(boxes, gaze["x"].to_numpy(), gaze["y"].to_numpy() + shifts)["line"].fillna(0)


def reading(order, lines_off):
    """Read these lines of the block from left to right, with ten fixations each."""
    true_lines = np.repeat(order, 10)
    noise = np.random.default_rng(0).normal(0, 0.08, len(true_lines))
    y = 80 + 21 * (true_lines - 0.5 + lines_off + noise)
    return pd.DataFrame({"x": np.tile(np.linspace(70, 600, 10), len(order)), "y": y, "true_line": true_lines})


@pytest.mark.parametrize("lines_off", [-2.2, -1, -0.5, 0, 0.6, 1.4])
@pytest.mark.parametrize("seed", range(3))
def test_an_offset_is_found_from_fixations_in_no_order(lines_off, seed):
    rng = np.random.default_rng(seed)
    boxes = editor_boxes("\n".join(make_program(rng).text), EDITOR)
    read = boxes.sample(250, replace=True, random_state=seed)
    y = read["top"] + 21 * (0.5 + lines_off + rng.normal(0, 0.25, 250))
    fixations = pd.DataFrame({"x": rng.uniform(read["left"], read["right"]), "y": y.to_numpy()})
    assert offset_correction(layout(boxes, fixations)).shifts == pytest.approx(-21 * lines_off, abs=3)


def test_readers_who_jump_about_get_their_lines_back():
    recorded, corrected = [], []
    for _, boxes, gaze in drifting_trials(50):
        recorded.append((lines(boxes, gaze, is_corrected=False) == gaze["true_line"]).mean())
        corrected.append((lines(boxes, gaze) == gaze["true_line"]).mean())
    assert np.mean(corrected) > 0.95 > np.mean(recorded)


@pytest.mark.parametrize("scatter", [0.1, 0.3])
def test_without_drift_hardly_a_fixation_changes_its_line(scatter):
    for _, boxes, gaze in drifting_trials(60, most_lines=0, scatter=scatter):
        assert (lines(boxes, gaze) != lines(boxes, gaze, is_corrected=False)).mean() < 0.01


@pytest.mark.parametrize(
    "order", [range(1, 13), range(12, 0, -1), [5, 1, 9, 9, 12, 3, 2, 7, 11, 4, 10, 6, 8]]
)
def test_the_order_of_the_lines_is_not_assumed(order):
    gaze = reading(list(order), lines_off=np.linspace(0.4, 0.9, 10 * len(order)))
    assert (lines(BLOCK, gaze) == gaze["true_line"]).all()


def test_a_sweep_that_takes_several_saccades_is_one_move():
    gaze = reading(list(range(1, 13)), lines_off=0)
    # The error falls by most of a line in the sweep, which stops twice on its way.
    gaze["y"] += 21 * np.where(gaze.index < 60, 0.4, -0.3)
    stops = pd.DataFrame({"x": [430, 425], "y": gaze["y"][59], "true_line": 6}, index=[59.3, 59.6])
    gaze = pd.concat([gaze, stops]).sort_index(ignore_index=True)
    assert (lines(BLOCK, gaze) == gaze["true_line"]).all()


@pytest.mark.parametrize("where", ["title", "question"])
@pytest.mark.parametrize("lines_off", [-0.8, 0.8])
def test_looks_beside_the_text_stay_off_it_and_do_not_pull_the_others(where, lines_off):
    gaze = reading(list(range(1, 13)), lines_off)
    gaze = with_looks_beside(gaze, BLOCK, where, np.random.default_rng(0), share=0.3)
    assert (lines(BLOCK, gaze) == gaze["true_line"].fillna(0)).all()


@pytest.mark.parametrize("correct", [drift_correction, offset_correction])
def test_gaze_between_two_lines_that_both_fit_is_left_alone_and_doubtful(correct):
    correction = correct(layout(BLOCK, reading([5, 7, 6, 5, 6], lines_off=0.5)))
    assert not correction.shifts.any()
    assert correction.certainty.max() <= 0.5


def test_a_participants_other_trials_show_the_offset_of_one_that_is_in_doubt():
    unclear = layout(BLOCK, reading([5, 7, 6, 5, 6], lines_off=-0.5))
    clear = layout(BLOCK, reading([1, 12, 1, 12, 6], lines_off=-0.5))
    shifts, chances = study_offsets([unclear, clear, clear], ["p"] * 3)
    assert shifts == pytest.approx(10.5, abs=2)
    assert chances[0] > 0.9


@pytest.mark.parametrize("correct", [drift_correction, offset_correction])
@pytest.mark.parametrize(
    "points",
    [
        [(100, 90)],
        [(100, 90), (100, 90)],
        [(5000, 90)] * 9,
        [(100, 5000)] * 9,
        [(100, 90), (np.nan, 110), (200, 1e9), (300, -1e9), (100, np.inf), (400, 130)],
    ],
)
def test_too_little_or_absurd_gaze_is_not_moved(correct, points):
    correction = correct(layout(BLOCK, pd.DataFrame(points, columns=["x", "y"])))
    assert not correction.shifts.any()
    assert ((correction.certainty >= 0) & (correction.certainty <= 1)).all()


def test_the_memory_does_not_grow_with_the_square_of_a_files_lines():
    boxes = editor_boxes("x = 1\n" * 3000, EDITOR)
    rng = np.random.default_rng(0)
    gaze = pd.DataFrame({"task": "t", "x": 70.0, "y": 80 + 21 * (rng.integers(3000, size=300) + 0.5)})
    tracemalloc.start()
    problem = misfit(gaze, boxes.assign(task="t"))
    corrections = [correct(layout(boxes, gaze)) for correct in (offset_correction, drift_correction)]
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 30e6
    assert problem == ""
    assert not any(correction.shifts.any() for correction in corrections)
