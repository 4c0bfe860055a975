import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gazeload import Editor
from gazeload_features.screen.boxes import editor_boxes, locate

EDITOR = Editor(50, 80, 9.6, 21)


@given(st.lists(st.text("ab( \t", max_size=12), min_size=1, max_size=6), st.integers(1, 8), st.integers(1, 2))
def test_the_middle_of_a_character_is_that_character(lines, tab_size, first_line):
    lines = [*lines, "end"]
    boxes = editor_boxes("\n".join(lines), Editor(50, 80, 9.6, 21, tab_size, first_line))
    characters = []
    for number, line in enumerate(lines[first_line - 1 :], first_line):
        for offset, letter in enumerate(line):
            if not letter.isspace():
                x = 50 + 9.6 * (len(line[:offset].expandtabs(tab_size)) + 0.5)
                y = 80 + 21 * (number - first_line + 0.5)
                characters.append((number, offset + 1, x, y))
    numbers, columns, xs, ys = np.array(characters).T
    places = locate(boxes, xs, ys)
    assert places["line"].tolist() == numbers.tolist()
    assert places["column"].tolist() == columns.tolist()


def test_a_near_miss_takes_the_nearest_text_and_a_far_one_none():
    places = locate(
        editor_boxes("ab cd\nef", EDITOR),
        np.array([110, 55, 400, 55, np.nan]),
        np.array([90, 130, 90, 10, 90]),
    )
    assert places["word"].fillna("off").tolist() == ["cd", "ef", "off", "off", "off"]
