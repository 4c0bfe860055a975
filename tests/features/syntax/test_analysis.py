import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeload import extract_features
from gazeload_features.syntax.analysis import analyse
from gazeload_features.syntax.parsing import SUFFIXES
from support import fixations

BRACED = """{head} {{
    {kind} total = 0;
    {kind} step = 2;

    for ({kind} i = 0; i < n; i++) {{
        total += f(i) * step;
    }}
    if (total > 9 && n > 1) {{
        total = 9;
    }} else if (n < 0) {{
        return 0;
    }}
    return total;
}}"""
PYTHON = """def add(n):
    total = 0
    step = 2

    for i in range(n):
        total += f(i) * step

    if total > 9 and n > 1:
        total = 9
    elif n < 0:
        return 0

    return total
"""
TEXTS = {
    "python": PYTHON,
    "javascript": BRACED.format(head="function add(n)", kind="let"),
    **dict.fromkeys(["java", "c", "cpp", "c_sharp"], BRACED.format(head="int add(int n)", kind="int")),
}


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("language", SUFFIXES)
def test_one_function_in_every_language(language, is_named):
    analysis = analyse(TEXTS[language], language if is_named else None)
    starts = [(name.rsplit(" ", 1)[0], first) for name, first, _ in analysis.fragments.to_numpy()]
    assert starts == [
        ("function add", 1),
        ("statements", 2),
        ("loop", 5),
        ("conditional", 8),
        ("statements", 13),
    ]
    assert analysis.ignored_lines["line"].tolist() == [4, 7, 12, 14]
    lines = analysis.lines.set_index("line")
    assert lines.loc[[1, 2, 6, 9, 11, 13], "nesting"].tolist() == [0, 1, 2, 2, 2, 1]
    assert lines.loc[6, ["operators", "identifiers", "calls", "assignment"]].tolist() == [2, 4, 1, 1]
    assert lines["branches"].sum() == 4
    kinds = lines[["definition", "loop", "conditional", "jump"]]
    assert [kinds.index[kinds[kind] > 0].tolist() for kind in kinds] == [[1], [5], [8, 10], [11, 13]]


def test_generics_and_pointers_are_no_operators():
    assert analyse("List<String> a = b;", "java").lines["operators"].tolist() == [1]
    assert analyse("int *a = b * c;", "c").lines["operators"].tolist() == [2]


@given(
    st.sampled_from(list(SUFFIXES)),
    st.integers(0, 250),
    st.integers(0, 40),
    st.text("{}()\"'é\n\t#/*: ", max_size=4),
)
def test_broken_code_is_still_covered_once(language, start, length, junk):
    text = TEXTS[language][:start] + junk + TEXTS[language][start + length :]
    analysis = analyse(text, language)
    covered = [line for _, first, last in analysis.fragments.to_numpy() for line in range(first, last + 1)]
    assert len(covered) == len(set(covered))
    assert {*covered, *analysis.ignored_lines["line"]} == set(range(1, text.count("\n") + 2))


def test_a_very_deep_tree():
    assert analyse("x = " + "1 + " * 5000 + "1", "python").lines["operators"].tolist() == [5001]


def study(lines, **tables):
    return {"fixations": fixations(lines), "sources": pd.DataFrame({"task": ["t"], "text": PYTHON}), **tables}


def test_the_users_own_structure_comes_first():
    derived = extract_features(study([2, 4, 6]), "fragment")
    assert derived["fragment"].tolist() == ["loop 5-6", "statements 2-3"]
    fragments = pd.DataFrame({"task": ["t"], "fragment": "all", "first_line": 1, "last_line": 13})
    assert extract_features(study([2, 6], fragments=fragments), "fragment")["fragment"].tolist() == ["all"]
    for ignored, left in {None: [2, 6], "2": [4, 6], "none": [2, 4, 6]}.items():
        tasks = pd.DataFrame({"task": ["t"], "ignore_lines": ignored})
        assert extract_features(study([2, 4, 6], tasks=tasks), "line")["line"].tolist() == left


@pytest.mark.parametrize("level", ["fragment", "trial"])
def test_code_features_do_not_depend_on_the_gaze(level):
    after_a_glance = extract_features(study([8]), level).filter(like="code__")
    after_reading = extract_features(study([9, 9, 11]), level).filter(like="code__")
    pd.testing.assert_frame_equal(after_a_glance, after_reading)
    assert after_a_glance["code__lines__value"].tolist() == [4 if level == "fragment" else 10]


def test_code_that_cannot_be_what_was_shown_is_not_used(caplog):
    assert extract_features(study([50, 60]), "line").filter(like="code__").empty
    assert "2 of the 2 fixations" in caplog.text
    assert "past its last line" in caplog.text
