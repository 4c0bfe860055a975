import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeload import Editor
from gazeload.datasets.simulated_reading import make_program
from gazeload_features.screen.boxes import editor_boxes, locate
from gazeload_features.screen.drift import offset_corrections

EDITOR = Editor(50, 80, 9.6, 21)


@given(st.lists(st.text("ab( \t", max_size=12), min_size=1, max_size=6), st.integers(1, 8), st.integers(1, 2))
def test_the_middle_of_a_character_is_that_character(lines, tab_size, first_line):
    lines = [*lines, "end"]
    boxes = editor_boxes("\n".join(lines), Editor(50, 80, 9.6, 21, tab_size, first_line))
    cells = [
        (
            number,
            column + 1,
            50 + 9.6 * (len(line[:column].expandtabs(tab_size)) + 0.5),
            80 + 21 * (number - first_line + 0.5),
        )
        for number, line in enumerate(lines, 1)
        for column, letter in enumerate(line)
        if not letter.isspace() and number >= first_line
    ]
    line, column, x, y = np.array(cells).T
    found = locate(boxes, x, y)
    assert (found["line"].tolist(), found["column"].tolist()) == (line.tolist(), column.tolist())


def test_a_near_miss_takes_the_nearest_text_and_a_far_one_none():
    found = locate(
        editor_boxes("ab cd\nef", EDITOR),
        np.array([110, 55, 400, 55, np.nan]),
        np.array([90, 130, 90, 10, 90]),
    )
    assert found["word"].fillna("off").tolist() == ["cd", "ef", "off", "off", "off"]


@pytest.mark.parametrize("lines_off", [-2.2, -1, -0.5, 0, 0.6, 1.4])
@pytest.mark.parametrize("seed", range(3))
def test_an_offset_is_found_from_fixations_in_no_order(lines_off, seed):
    rng = np.random.default_rng(seed)
    boxes = editor_boxes("\n".join(make_program(rng).text), EDITOR)
    read = boxes.sample(250, replace=True, random_state=seed)
    y = read["top"] + 21 * (0.5 + lines_off + rng.normal(0, 0.25, 250))
    fixations = pd.DataFrame({"x": rng.uniform(read["left"], read["right"]), "y": y.to_numpy()})
    (found,) = offset_corrections([("p", boxes, fixations)])
    assert found.shifts == pytest.approx(-21 * lines_off, abs=3)
