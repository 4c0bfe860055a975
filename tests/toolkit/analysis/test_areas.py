from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gazeload
from browsing import assert_is_fit_to_share, visit
from gazeload import InputError, describe
from gazeload_features.syntax.analysis import construct_areas
from support import fixations, real_data

_NAMES = ["area", "first_line", "last_line", "first_column", "last_column"]


def with_areas(gaze, *areas, **tables):
    ranges = pd.DataFrame([dict(zip(_NAMES, one, strict=False)) for one in areas]).assign(task="t")
    return describe({"fixations": gaze, "areas": ranges, **tables})


def test_each_measure_of_an_area():
    lines, columns = [None, 1, 2, 3, 3, 2, 5, 3, None, 2], [1, 1, 1, 20, 2, 1, 1, 1, 1, 1]
    gaze = fixations(lines, 100 + 10 * np.arange(10), columns=columns)
    found = with_areas(gaze, ("body", 2, 3), ("Inner", 3, 3, 15, 25), ("inner", 5, 5), ("unseen", 9, 9))
    areas = found.areas.set_index("area").drop(columns=["participant", "task"])
    assert areas.loc["body"].to_dict() == pytest.approx(
        {"fixations": 6, "dwell_ms": 900, "dwell_share": 900 / 1170, "first_pass_ms": 540}
        | {
            "time_to_first_ms": 2000,
            "entries": 3,
            "regressions_within_lines": 1,
            "regressions_between_lines": 1,
        }
    )
    assert areas.loc["Inner", "dwell_ms"] == 130 + 160
    assert areas.loc["unseen"].fillna(-1).tolist() == [0, 0, 0, -1, -1, 0, 0, 0]
    assert found.transition_matrix.set_index("from").stack().loc[lambda count: count > 0].to_dict() == {
        ("elsewhere", "body"): 1,
        ("body", "Inner"): 2,
        ("Inner", "body"): 2,
    }
    assert any("Nobody looked at the area unseen" in one for one in found.warnings)


@settings(max_examples=8)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=15), st.integers(1, 5))
def test_two_areas_that_divide_the_code_divide_its_dwell_and_are_entered_by_transitions(lines, cut):
    found = with_areas(fixations(lines), ("top", 1, cut), ("foot", cut + 1, 6))
    assert found.areas[["fixations", "dwell_share"]].sum().tolist() == pytest.approx([len(lines), 1])
    assert found.areas["entries"].sum() == 1 + found.transitions["transitions"].sum()


def test_a_part_of_a_line_is_not_measured_without_columns():
    found = with_areas(fixations([1, 2]).drop(columns="column"), ("whole", 1, 1), ("part", 2, 2, 5, 9))
    assert found.areas["area"].tolist() == ["whole"]
    assert any("part is a part of a line" in one for one in found.warnings)


def test_areas_keep_to_their_file():
    ranges = pd.DataFrame({"task": "t", "area": "head", "file": ["b"], "first_line": 1, "last_line": 1})
    found = describe({"fixations": fixations([1, 1, 1], file=["a", "b", "a"]), "areas": ranges})
    assert found.areas["fixations"].tolist() == [1]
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
    found = describe({"fixations": fixations([1, 3, 4, 4], columns=[5, 5, 9, 16]), "sources": sources})
    counts = found.areas.set_index("area")["fixations"].to_dict()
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
    assert "The areas of interest are not used" in describe("study").warnings[0]


def test_the_atoms_are_measured_as_their_authors_did_and_compared_within_each(run, browser_page):
    folder = real_data("atoms")
    labels = [word for name in ("tasks", "areas") for word in ("--labels", folder / f"{name}.csv")]
    assert not run(
        "import", folder / "fixations.csv", "--code", folder / "screens", *labels, "--out", "study"
    )[0]
    assert not run(
        "describe", "study", "--by", "version", "--within", "atom", "--measure", "dwell_ms", "--out", "out"
    )[0]
    both = pd.read_csv("out/tables/areas.csv").merge(pd.read_csv(folder / "published.csv"))
    assert len(both) == 383
    assert both["fixations"].corr(both["num_of_fixations_in_aoi"]) > 0.99
    assert both["dwell_ms"].corr(both["fixation_duration_in_aoi_secs"]) > 0.99
    assert both["entries"].corr(both["num_of_entries_in_aoi"]) > 0.98
    tests = pd.read_csv("out/tables/differences.csv").set_index("within")
    # lmer gives 1.395 [0.856, 2.274] in benchmarks/mixed_models.py, with 4.8 degrees of freedom for our 6.
    assert tests.loc["atom3", ["ratio", "ratio_low", "ratio_high"]].tolist() == pytest.approx(
        [1.395, 0.856, 2.274], 0.04
    )
    page = visit(browser_page, "out/describe.html", "#task=41A")
    page.wait_for_selector("#heat a[download*='41A']")
    assert "obfuscated minus" in page.locator(".by-group:visible").text_content()
    assert page.locator("#dwell canvas").count() == 6
    reddest = page.evaluate(
        """() => { const { width, height } = canvas = document.querySelector("#heat canvas");
        const { data } = canvas.getContext("2d").getImageData(0, 0, width, height);
        const red = at => data[at] - data[at + 1];
        let best = 0;
        for (let at = 0; at < data.length; at += 4) best = red(at) > red(best) ? at : best;
        return best / 4 / width / height; }"""
    )
    assert 0.2 < reddest < 0.33, "the atom is the second line"
    assert_is_fit_to_share(page)
