import pytest

import gazeload
from gazeload import InputError, extract_features, measure
from support import fixations


def test_every_measure_describes_itself():
    listed = gazeload.list_features()
    assert listed.map(bool).all(axis=None)
    assert {"fixation", "saccade", "pupil", "scanpath", "cluster"} < set(listed["group"])


def test_one_decorator_adds_a_measure():
    @measure(group="mine", unit="s", inputs=["duration_ms"], statistics=["max"])
    def seconds(gaze):
        """The duration in seconds."""
        return gaze["duration_ms"] / 1000

    features = extract_features({"fixations": fixations([1, 1], [100, 300])}, "line")
    assert features["mine__seconds__max"].tolist() == [0.3]
    assert "The duration in seconds." in set(gazeload.list_features()["description"])


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"group": "fixation", "name": "duration"}, "already registered"),
        ({"group": "a__b", "name": "c"}, "can't name"),
        ({"group": "a", "name": "b", "inputs": ["eeg"]}, "Unknown input 'eeg'"),
    ],
)
def test_a_wrong_declaration_is_refused(declared, message):
    with pytest.raises(InputError, match=message):
        measure(**declared)(lambda gaze: gaze["duration_ms"])


def test_a_measure_of_the_wrong_length_is_named():
    measure(group="mine", name="short")(lambda gaze: [1.0])
    with pytest.raises(InputError, match="mine__short"):
        extract_features({"fixations": fixations([1, 2])}, "line")
