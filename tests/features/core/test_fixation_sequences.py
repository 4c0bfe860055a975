import numpy as np
import pandas as pd

from gazeload_features.core.fixation_sequences import (
    area_fixations,
    area_paths,
    counted_fixations,
    fixation_sequences,
    window_features,
    word_reading_times,
)
from gazeload_features.core.recording import Recording
from gazeload_features.syntax.structure import CodeStructure
from gazeload_features.syntax.words import Words
from support import fixations

TEXT = "ab cdef\n\n  g(h)\n"


def sequence_of(table, fragments=None):
    counted = counted_fixations(Recording(table, code=CodeStructure(fragments)))
    return fixation_sequences(counted, {("t", file): Words.of(TEXT) for file in ("", "a", "b")})["p", "t"]


def test_words_count_on_through_the_files():
    sequence = sequence_of(fixations([1, 1, 3], columns=[4, 4, 3], file=["b", "a", "a"]))
    assert sequence.fixated.tolist() == [5, 1, 2]
    np.testing.assert_allclose(sequence.amplitudes, [0, 0, np.hypot(2, 1)])


def test_windows_of_ten_seconds_move_by_five_and_skip_empty_ones():
    sequence = sequence_of(fixations([1] * 4, [100, 200, 300, 400], onsets=[50, 5049, 10_050, 1e12]))
    windows = window_features(sequence, sequence["duration_ms"], ["count", "sum"])
    assert windows.tolist() == [[2, 300], [1, 300], [1, 300], [1, 400], [1, 400]]


def test_word_durations_are_per_character():
    durations = word_reading_times(sequence_of(fixations([1] * 4, [100, 60, 400, 40], columns=[1, 2, 5, 1])))
    assert durations.tolist() == [[50, 0, 80, 100], [100, 100, 100, 100]]


def test_areas_are_the_fragments_in_code_order():
    fragments = pd.DataFrame({"task": "t", "fragment": ["a", "z"], "first_line": [3, 1], "last_line": [3, 1]})
    sequence = sequence_of(fixations([1, 1, 3, 1], [100, 200, 400, 300]), fragments)
    # The whole trial comes first, and then the two areas.
    counts, sums, means = area_fixations(sequence).reshape(3, -1)[:, :3].tolist()
    assert (counts, sums, means) == ([4, 3, 1], [1000, 600, 400], [250, 200, 400])
    transition_matrix = area_paths(sequence)[0, -64:].reshape(8, 8)
    assert transition_matrix[:2, :2].tolist() == [[0.5, 0.5], [1, 0]]
