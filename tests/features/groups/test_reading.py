import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from gazeload import extract_features
from gazeload_features.core.extraction import extract
from gazeload_features.core.recording import Recording
from support import fixations

NAN = np.nan
# Line 2 is skipped, reached by a regression from 4, and line 3 is ignored.
STUDY = {
    "fixations": fixations([1, 1, 4, 2, 4, 5, 1], [100, 110, 120, 130, 140, 150, 160]),
    "tasks": pd.DataFrame({"task": ["t"], "ignore_lines": ["3"]}),
    "fragments": pd.DataFrame(
        {"task": "t", "fragment": ["a", "b"], "first_line": [1, 4], "last_line": [3, 7]}
    ),
}


@pytest.fixture(scope="module")
def tables():
    return {level: extract_features(STUDY, level) for level in ("line", "fragment", "trial")}


@pytest.mark.parametrize(
    ("column", "by_line", "by_fragment"),
    [
        ("fixation__first_fixation_duration__value", [100, 130, 120, 150], [100, 120]),
        ("fixation__single_fixation_duration__value", [NAN, 130, 120, 150], [NAN, 120]),
        ("fixation__gaze_duration__value", [210, 130, 120, 150], [210, 120]),
        ("fixation__total_duration__value", [370, 130, 260, 150], [500, 410]),
        ("fixation__go_past_duration__value", [210, 130, 390, 310], [210, 700]),
        ("saccade__skipped__value", [0, 1, 0, 0], [0, 0]),
        ("saccade__regression_in__sum", [1, 1, 0, 0], [2, 0]),
        ("saccade__regression_out__sum", [0, 0, 1, 1], [0, 2]),
        ("scanpath__revisit__sum", [1, 0, 1, 0], [2, 1]),
        ("scanpath__linearity__mean", [0, 0, 0.5, 1], [0, 2 / 3]),
    ],
)
def test_worked_example(tables, column, by_line, by_fragment):
    assert_allclose(tables["line"][column], by_line)
    assert_allclose(tables["fragment"][column], by_fragment)


def test_a_trial_takes_statistics_over_its_lines(tables):
    (trial,) = tables["trial"].iloc
    assert trial["fixation__total_duration__mean"] == 910 / 4
    assert trial["saccade__skipped__mean"] == 1 / 4
    assert trial["scanpath__linearity__mean"] == 2 / 5


def test_coverage_counts_only_lines_that_are_not_ignored(tables):
    assert_allclose(tables["fragment"]["scanpath__coverage__mean"], [1, 0.5])
    sparse = {**STUDY, "fixations": fixations([1, 9])}
    assert_allclose(extract_features(sparse, "trial")["scanpath__coverage__mean"], [2 / 8])


def test_the_other_fragment_has_no_place_to_go_past_or_cover():
    other = extract_features({**STUDY, "fixations": fixations([9, 1])}, "fragment").iloc[-1]
    assert other["fragment"] == "other"
    assert other.filter(regex="go_past|skipped|coverage").isna().tolist() == [True] * 3


@given(
    st.lists(
        st.tuples(st.sampled_from("AB"), st.integers(1, 6), st.integers(50, 400)), min_size=1, max_size=40
    )
)
def test_go_past_time_equals_a_plain_walk(rows):
    files, lines, durations = zip(*rows, strict=True)
    features = extract(Recording(fixations(lines, durations, file=files)), "line")
    for file, line, go_past_ms in features[["file", "line", "fixation__go_past_duration__value"]].to_numpy():
        in_file = [row[1:] for row in rows if row[0] == file]
        first = [fixated for fixated, _ in in_file].index(line)
        expected = 0
        for fixated, duration in in_file[first:]:
            if fixated > line:
                break
            expected += duration
        assert go_past_ms == expected
