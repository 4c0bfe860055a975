from itertools import groupby

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeload import extract_features
from gazeload_features.syntax.tokens import tokens_of
from support import fixations

TEXT = "total = first + second\n\nprint(total)\ndone = True\n"


def order(lines, columns=1, text=None, runs=None, **others):
    tables = {"fixations": fixations(lines, columns=columns, **others)}
    tables |= {"tasks": pd.DataFrame({"task": ["t"], "Execution order": runs})} if runs else {}
    tables |= {"sources": pd.DataFrame({"task": ["t"], "text": text})} if text else {}
    row = extract_features(tables, "trial").iloc[0]
    return row.filter(regex="^scanpath__.*__mean$").rename(lambda name: name.split("__")[1])


def test_the_local_measures_count_moves_between_words():
    # On to a word, back within it, back a word, over the blank line, back up, and two lines down.
    found = order([1, 1, 1, 1, 3, 1, 4], [1, 12, 9, 2, 1, 17, 1], TEXT)
    expected = {"vertical_next": 4, "vertical_later": 5, "horizontal_later": 2}
    expected |= {
        "down_to_next_line": 1,
        "down_to_later_line": 2,
        "regression_rate": 2,
        "line_regression_rate": 1,
    }
    assert (6 * found[list(expected)]).to_dict() == pytest.approx(expected)
    assert found["element_coverage"] == pytest.approx(5 / 10)


def test_without_the_code_a_word_is_known_by_its_text():
    assert order([1, 1, 1], [12, 9, 2], word=["first", "first", "total"])["regression_rate"] == 0.5


def test_a_move_between_files_has_no_direction():
    assert order([5, 1, 2], file=["a", "b", "b"])["vertical_later"] == 1


def aligned(visits, model):
    """Needleman and Wunsch, with 3 for a match, -3 for a mismatch and -1 for a gap, scaled to 0 to 1."""
    best = -np.add.outer(np.arange(len(visits) + 1), np.arange(len(model) + 1))
    for i, one in enumerate(visits, 1):
        for j, other in enumerate(model, 1):
            paired = best[i - 1, j - 1] + (3 if one == other else -3)
            best[i, j] = max(paired, best[i - 1, j] - 1, best[i, j - 1] - 1)
    return 0.4 * (best[-1, -1] / (len(visits) + len(model)) + 1)


@given(st.lists(st.integers(1, 6), min_size=1, max_size=14))
def test_story_order_is_a_global_alignment(lines):
    visits, story = (
        [one for at, one in enumerate(lines) if not at or one != lines[at - 1]],
        sorted(set(lines)),
    )
    found = order(lines)
    assert found["story_order"] == pytest.approx(aligned(visits, story))
    assert found["repeated_story_order"] == pytest.approx(
        max(aligned(visits, story * n) for n in range(1, 15))
    )


@given(*[st.lists(st.integers(1, 6), min_size=size, max_size=10) for size in (1, 2)])
def test_execution_order_is_a_global_alignment_with_the_lines_as_they_run(lines, runs):
    visits, steps = ([one for one, _ in groupby(own)] for own in (lines, runs))
    found = order(lines, runs=" ".join(map(str, runs)))
    assert found["execution_order"] == pytest.approx(aligned(visits, steps))
    assert found["repeated_execution_order"] == pytest.approx(
        max(aligned(visits, steps * n) for n in range(1, 12))
    )


@pytest.mark.parametrize("runs", ["3,4,1", "3, 4, 1", "3 -> 4 -> 1", "2-4;1"])
def test_an_execution_order_is_read_as_people_write_it_and_skips_ignored_lines(runs):
    assert order([3, 4, 4, 1], text=TEXT, runs=runs)["execution_order"] == 1


def test_a_condition_of_that_name_is_no_list_of_lines():
    assert "execution_order" not in order([1, 2], runs="linear")


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        (
            "java",
            'class A { void f(String größe) { int n = g(2, "a b") + 1; } } // note',
            {"class": "keyword", "String": "type", "größe": "identifier", "int": "type", "2": "literal"}
            | {'"a b"': "literal", "+": "operator", "(": "punctuation", "// note": "comment"},
        ),
        (
            "python",
            'def f(x: int):\n    """One.\n\n    Two."""\n    return x not in (2, None) and \'s\'\n',
            {
                "int": "type",
                '"""One.': "comment",
                'Two."""': "comment",
                "return": "keyword",
                "None": "literal",
            }
            | {"and": "operator", "'s'": "literal", ",": "punctuation"},
        ),
        (
            "c",
            "unsigned int *p = &q[0x1F];",
            {"int": "type", "*": "punctuation", "&": "operator", "0x1F": "literal"},
        ),
        (
            "cpp",
            "std::vector<int> v; bool b = a < 2.5;",
            {"vector": "type", ">": "punctuation", "2.5": "literal"},
        ),
        (
            "javascript",
            "const f = x => x === null;",
            {"const": "keyword", "===": "operator", "null": "literal"},
        ),
        ("c_sharp", 'class A { string s = "x"; }', {"string": "type", '"x"': "literal", "s": "identifier"}),
    ],
)
def test_tokens_are_the_parsers_and_stand_where_they_say(language, text, expected):
    tokens = tokens_of(text, language)
    assert {token: dict(tokens[["token", "kind"]].to_numpy()).get(token) for token in expected} == expected
    assert "".join("".join(tokens["token"]).split()) == "".join(text.split())
    for one in tokens.itertuples():
        assert text.split("\n")[one.line - 1].startswith(one.token, one.column - 1)
