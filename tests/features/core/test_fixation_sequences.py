import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gazeload_features.core.extraction import extract
from gazeload_features.core.fixation_sequences import (
    area_fixations,
    area_paths,
    by_window,
    by_word,
    counted_fixations,
    courses_of,
)
from gazeload_features.core.recording import Recording
from gazeload_features.syntax.structure import CodeStructure
from gazeload_features.syntax.words import Words
from support import fixations

TEXT = "ab cdef\n\n  g(h)\n"


def course(table, fragments=None):
    counted = counted_fixations(Recording(table, code=CodeStructure(fragments)))
    return courses_of(counted, {("t", file): Words.of(TEXT) for file in ("", "a", "b")})["p", "t"]


def test_words_are_cut_at_attributes_calls_and_indexes():
    words = Words.of("x = self.items[0].pop(1.5)\n\tf()")
    assert words.spelled() == ["x", "=", "self.", "items", "[0].", "pop", "(1.5)", "f()"]
    assert (words.lines[-1], words.columns[-1], words.columns[3]) == (2, 2, 10)


@given(st.text("ab1.([) \n\té"))
def test_words_hold_every_letter_once_and_are_found_at_their_own_place(text):
    words = Words.of(text)
    assert "".join(words.spelled()) == "".join(text.split())
    assert words.at(words.lines, words.columns.astype(float)).tolist() == list(range(len(words)))


def test_a_fixation_beside_the_words_takes_one_of_its_line():
    lines, columns = np.array([1, 1, 1, 3, 3, 2, 9]), np.array([3, 4, 1e9, 0, np.nan, 5, 1])
    assert Words.of(TEXT).at(lines, columns).tolist() == [0, 1, 1, 2, 2, 2, 3]


def test_words_count_on_through_the_files():
    both = course(fixations([1, 1, 3], columns=[4, 4, 3], file=["b", "a", "a"]))
    assert both.fixated.tolist() == [5, 1, 2]
    np.testing.assert_allclose(both.amplitudes, [0, 0, np.hypot(2, 1)])


def test_windows_of_ten_seconds_move_by_five_and_skip_empty_ones():
    one = course(fixations([1] * 4, [100, 200, 300, 400], onsets=[50, 5049, 10_050, 1e12]))
    found = by_window(one, one["duration_ms"], ["count", "sum"])
    assert found.tolist() == [[2, 300], [1, 300], [1, 300], [1, 400], [1, 400]]


def test_word_durations_are_per_character():
    found = by_word(course(fixations([1] * 4, [100, 60, 400, 40], columns=[1, 2, 5, 1])))
    assert found.tolist() == [[50, 0, 80, 100], [100, 100, 100, 100]]


def test_areas_are_the_fragments_in_code_order():
    fragments = pd.DataFrame({"task": "t", "fragment": ["a", "z"], "first_line": [3, 1], "last_line": [3, 1]})
    one = course(fixations([1, 1, 3, 1], [100, 200, 400, 300]), fragments)
    assert area_fixations(one).reshape(3, -1)[:, :3].tolist() == [
        [4, 3, 1],
        [1000, 600, 400],
        [250, 200, 400],
    ]
    assert area_paths(one)[0, -64:].reshape(8, 8)[:2, :2].tolist() == [[0.5, 0.5], [1, 0]]


def test_rereading_and_leaving_the_code_stay_within_their_trial():
    table = fixations(
        [1, None, None, 1, 2, None], [99, 50, 50, 900, 9, 50], word=["a", None, None, "a", "a", None]
    )
    later = fixations([None, 1], word=[None, "a"], participant="q")
    first, second = extract(Recording(pd.concat([table, later])), "trial").to_dict("records")
    assert first["fixation__log_word_duration__mean"] == pytest.approx(np.log(100))
    assert first["scanpath__refixation__mean"] == pytest.approx(1 / 3)
    assert (first["scanpath__departure__sum"], first["scanpath__off_code_count__sum"]) == (2, 3)
    assert second["scanpath__refixation__mean"] == second["scanpath__off_code_count__sum"] == 0
