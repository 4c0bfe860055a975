import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gazeload_features.syntax.words import Words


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
    lines = np.array([1, 1, 1, 3, 3, 2, 9])
    columns = np.array([3, 4, 1e9, 0, np.nan, 5, 1])
    assert Words.of("ab cdef\n\n  g(h)\n").at(lines, columns).tolist() == [0, 1, 1, 2, 2, 2, 3]
