"""A screen that no file states is asked for where the result depends on it, and else is told of."""

import numpy as np
import pandas as pd
import pytest

import gazeload
import made_up_exports as made
from gazeload import Editor, InputError, Reading, Stimuli
from made_up_exports import imported, saved

ASKED = r"Give `Reading\(screen"


def sweeps(step):
    """Make 60 rests of 200 ms, `step` pixels apart, at 100 Hz."""
    rests = np.repeat(np.arange(60), 20)
    gaze = {"time_ms": 10 * np.arange(len(rests)), "x": 300 + step * (rests % 5), "y": 400}
    pd.DataFrame(gaze).to_csv("gaze.csv", index=False)
    return "gaze.csv"


def test_lines_from_fractions_of_an_unknown_screen_are_not_guessed():
    export = saved("p.csv", made.gazepoint())
    stimuli = Stimuli(code=saved("loop.py", f"{'x' * 90}\n" * 9), editor=Editor(100, 100, 10, 20))
    with pytest.raises(InputError, match=ASKED):
        imported(export, stimuli=stimuli)
    for screen, lines in {(1920, 1080): [1, 2, 4, 3], (1920, 1200): [2, 3, 5, 4]}.items():
        assert (
            imported(export, stimuli=stimuli, reading=Reading(screen=screen)).fixations["line"].tolist()
            == lines
        )
    assert "one of 1920x1080 pixels" in gazeload.read_study(imported(export).folder).config.setup.fixations


def test_the_screen_is_asked_for_only_if_another_one_gives_other_fixations():
    with pytest.raises(InputError, match=ASKED):
        imported(sweeps(30))
    assert len(imported(sweeps(30), reading=Reading(screen=(1280, 720))).fixations) == 60
    clear = imported(sweeps(150))
    assert len(clear.fixations) == 60
    stated = gazeload.read_study(clear.folder).config.setup.fixations
    assert "assumed that the screen was 1920 pixels across, 531 mm wide and 650 mm away" in stated
