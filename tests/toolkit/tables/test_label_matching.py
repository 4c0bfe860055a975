import pandas as pd
import pytest

from gazeload import InputError
from gazeload.tables.label_matching import in_training_coding

SCALE = [1.0, 2.0, 3.0, 4.0, 5.0]
SECONDS = [float(value) for value in range(20, 60)]


def recoded(cells, trained, label_map=None, is_nominal=False):
    cells = in_training_coding(pd.Series(cells, name="hard"), pd.Series(trained), label_map, is_nominal)
    return cells.astype(object).where(cells.notna(), None).tolist()


def test_the_same_coding_needs_no_map():
    assert recoded(["Yes", "no", None], [0.0, 1.0]) == [1, 0, None]
    assert recoded([1.0, 5.0, 3.0], SCALE) == [1, 5, 3]
    assert recoded(["a", "b"], ["A", "B", "C"], is_nominal=True) == ["A", "B"]
    assert recoded([21.5, 50.0], SECONDS) == [21.5, 50]


def test_a_map_reverses_a_scale_and_leaves_values_out():
    assert recoded([1.0, 3.0, 5.0], SCALE, {1: 5, "3": None, 5.0: "1"}) == [5, None, 1]


@pytest.mark.parametrize(
    ("cells", "trained", "label_map", "words"),
    [
        (SCALE, [0.0, 1.0], None, "has the values 1, 2, 3, 4, 5"),
        ([1.0, 2.0], [0.0, 1.0], None, "has the values 1, 2"),
        ([1.0, 2.0, 3.0], SCALE, None, "test_map"),
        (SCALE, SCALE, {1: 5, 2: 4}, "lacks these values .*: 3, 4, 5"),
        ([1.0, 2.0], [0.0, 1.0], {1: 0, 2: 7}, "gives 7"),
        ([20_000.0, 50_000.0], SECONDS, None, "same unit"),
    ],
)
def test_another_coding_is_refused(cells, trained, label_map, words):
    with pytest.raises(InputError, match=words):
        recoded(cells, trained, label_map)
