from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeload import extract_features
from gazeload_features.core.extraction import extract
from gazeload_features.core.recording import Recording
from gazeload_features.syntax.structure import CodeStructure
from support import fixations

TEXT = "total = first + second\n\nprint(total)\ndone = True\n"


def order(lines, columns=1, text=None, runs=None, **others):
    """Measure one trial's reading order, and name each figure after its measure."""
    tables = {"fixations": fixations(lines, columns=columns, **others)}
    if runs:
        tables["tasks"] = pd.DataFrame({"task": ["t"], "Execution order": runs})
    if text:
        tables["sources"] = pd.DataFrame({"task": ["t"], "text": text})
    row = extract_features(tables, "trial").iloc[0]
    return row.filter(regex="^scanpath__.*__mean$").rename(lambda name: name.split("__")[1])


def test_the_local_measures_count_moves_between_words():
    # On to a word, back within it, back a word, over the blank line, back up, and two lines down.
    measures = order([1, 1, 1, 1, 3, 1, 4], [1, 12, 9, 2, 1, 17, 1], TEXT)
    expected = {
        "vertical_next": 4,
        "vertical_later": 5,
        "horizontal_later": 2,
        "down_to_next_line": 1,
        "down_to_later_line": 2,
        "regression_rate": 2,
        "line_regression_rate": 1,
    }
    assert (6 * measures[list(expected)]).to_dict() == pytest.approx(expected)
    assert measures["element_coverage"] == pytest.approx(5 / 10)


def test_without_the_code_a_word_is_known_by_its_text():
    assert order([1, 1, 1], [12, 9, 2], word=["first", "first", "total"])["regression_rate"] == 0.5


def test_a_move_between_files_has_no_direction():
    assert order([5, 1, 2], file=["a", "b", "b"])["vertical_later"] == 1


def aligned(visits, model):
    """Needleman and Wunsch, with 3 for a match, -3 for a mismatch and -1 for a gap, scaled to 0 to 1."""
    best = -np.add.outer(np.arange(len(visits) + 1), np.arange(len(model) + 1))
    for i, visit in enumerate(visits, 1):
        for j, step in enumerate(model, 1):
            paired = best[i - 1, j - 1] + (3 if visit == step else -3)
            best[i, j] = max(paired, best[i - 1, j] - 1, best[i, j - 1] - 1)
    return 0.4 * (best[-1, -1] / (len(visits) + len(model)) + 1)


def without_repeats(lines):
    return [line for line, _ in groupby(lines)]


@given(st.lists(st.integers(1, 6), min_size=1, max_size=14))
def test_story_order_is_a_global_alignment(lines):
    (trial,) = extract(Recording(fixations(lines)), "trial").iloc
    visits = without_repeats(lines)
    story = sorted(set(lines))
    scores = [aligned(visits, story * readings) for readings in range(1, 15)]
    assert trial["scanpath__story_order__mean"] == pytest.approx(scores[0])
    assert trial["scanpath__repeated_story_order__mean"] == pytest.approx(max(scores))


@given(
    st.lists(st.integers(1, 6), min_size=1, max_size=10), st.lists(st.integers(1, 6), min_size=2, max_size=10)
)
def test_execution_order_is_a_global_alignment_with_the_lines_as_they_run(lines, executed):
    code = CodeStructure(executed=pd.DataFrame({"task": "t", "line": executed}))
    (trial,) = extract(Recording(fixations(lines), code=code), "trial").iloc
    scores = [aligned(without_repeats(lines), without_repeats(executed) * runs) for runs in range(1, 12)]
    assert trial["scanpath__execution_order__mean"] == pytest.approx(scores[0])
    assert trial["scanpath__repeated_execution_order__mean"] == pytest.approx(max(scores))


@pytest.mark.parametrize("runs", ["3,4,1", "3, 4, 1", "3 -> 4 -> 1", "2-4;1"])
def test_an_execution_order_is_read_as_people_write_it_and_skips_ignored_lines(runs):
    assert order([3, 4, 4, 1], text=TEXT, runs=runs)["execution_order"] == 1


def test_a_condition_of_that_name_is_no_list_of_lines():
    assert "execution_order" not in order([1, 2], runs="linear")
