"""Areas of interest: what `describe` measures in each, and between them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gazeload
from gazeload import InputError, describe
from gazeload_features.syntax.analysis import construct_areas
from support import fixations

_COLUMNS = ["area", "first_line", "last_line", "first_column", "last_column"]


def with_areas(gaze, *areas):
    """Describe one trial. Each area has the values of the first few of `_COLUMNS`."""
    ranges = pd.DataFrame([dict(zip(_COLUMNS, area, strict=False)) for area in areas]).assign(task="t")
    return describe({"fixations": gaze, "areas": ranges})


def test_each_measure_of_an_area():
    lines = [None, 1, 2, 3, 3, 2, 5, 3, None, 2]
    columns = [1, 1, 1, 20, 2, 1, 1, 1, 1, 1]
    gaze = fixations(lines, 100 + 10 * np.arange(10), columns=columns)
    description = with_areas(gaze, ("body", 2, 3), ("Inner", 3, 3, 15, 25), ("inner", 5, 5), ("unseen", 9, 9))
    areas = description.areas.set_index("area").drop(columns=["participant", "task"])
    assert areas.loc["body"].to_dict() == pytest.approx(
        {
            "fixations": 6,
            "dwell_ms": 900,
            "dwell_share": 900 / 1170,
            "first_pass_ms": 540,
            "time_to_first_ms": 2000,
            "entries": 3,
            "regressions_within_lines": 1,
            "regressions_between_lines": 1,
        }
    )
    assert areas.loc["Inner", "dwell_ms"] == 130 + 160
    assert areas.loc["unseen"].fillna(-1).tolist() == [0, 0, 0, -1, -1, 0, 0, 0]
    transitions = description.transition_matrix.set_index("from").stack()
    assert transitions[transitions > 0].to_dict() == {
        ("elsewhere", "body"): 1,
        ("body", "Inner"): 2,
        ("Inner", "body"): 2,
    }
    assert any("area unseen" in warning for warning in description.warnings)


@settings(max_examples=8)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=15), st.integers(1, 5))
def test_two_areas_that_divide_the_code_divide_its_dwell_and_are_entered_by_transitions(lines, cut):
    description = with_areas(fixations(lines), ("top", 1, cut), ("foot", cut + 1, 6))
    assert description.areas[["fixations", "dwell_share"]].sum().tolist() == pytest.approx([len(lines), 1])
    assert description.areas["entries"].sum() == 1 + description.transitions["transitions"].sum()


def test_a_part_of_a_line_is_not_measured_without_columns():
    description = with_areas(fixations([1, 2]).drop(columns="column"), ("whole", 1, 1), ("part", 2, 2, 5, 9))
    assert description.areas["area"].tolist() == ["whole"]
    assert any("part is a part of a line" in warning for warning in description.warnings)


def test_areas_keep_to_their_file():
    ranges = pd.DataFrame({"task": "t", "area": "head", "file": ["b"], "first_line": 1, "last_line": 1})
    description = describe({"fixations": fixations([1, 1, 1], file=["a", "b", "a"]), "areas": ranges})
    assert description.areas["fixations"].tolist() == [1]
    with pytest.raises(InputError, match="does not say which one"):
        describe({"fixations": fixations([1, 1], file=["a", "b"]), "areas": ranges.drop(columns="file")})


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("python", "def f(a,\n      b):\n    for ä in a:\n        if ä: g(ä)\n"),
        ("java", "class A { void f(int[] a,\n int b) {\n    for (int ä : a)\n       if (ä) g(ä);\n}}\n"),
    ],
)
def test_constructs_are_areas_without_any_file(language, text):
    assert construct_areas(text, language).fillna(0).to_numpy().tolist() == [
        ["signature", 1, 2, 0, 0],
        ["loop", 3, 4, 0, 0],
        ["conditional", 4, 4, 0, 0],
        ["call", 4, 4, 15, 18],
    ]
    sources = pd.DataFrame({"task": ["t"], "text": text})
    description = describe({"fixations": fixations([1, 3, 4, 4], columns=[5, 5, 9, 16]), "sources": sources})
    counts = description.areas.set_index("area")["fixations"].to_dict()
    assert counts == {"signature": 1, "loop": 3, "conditional": 2, "call": 1}


def test_a_measure_of_your_own_is_taken_in_each_area():
    @gazeload.measure(group="area", levels=["area"], statistics=["max"], unit="ms")
    def longest(gaze):
        return gaze["in_area"] * gaze["duration_ms"]

    assert with_areas(fixations([1, 2, 2], [900, 200, 300]), ("a", 2, 2)).areas["longest"].tolist() == [300]


def test_another_file_of_that_name_does_not_keep_a_study_from_opening():
    Path("study").mkdir()
    fixations([1, 2]).to_csv("study/fixations.csv", index=False)
    Path("study/areas.csv").write_text("country,size\nChad,1284\n")
    assert "not used" in describe("study").warnings[0]
