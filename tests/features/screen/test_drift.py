import numpy as np
import pandas as pd
import pytest

from gazeload import Editor
from gazeload.datasets.simulated_reading import make_program
from gazeload_features.screen.boxes import editor_boxes
from gazeload_features.screen.drift import offset_corrections

EDITOR = Editor(50, 80, 9.6, 21)


@pytest.mark.parametrize("lines_off", [-2.2, -1, -0.5, 0, 0.6, 1.4])
@pytest.mark.parametrize("seed", range(3))
def test_an_offset_is_found_from_fixations_in_no_order(lines_off, seed):
    rng = np.random.default_rng(seed)
    boxes = editor_boxes("\n".join(make_program(rng).text), EDITOR)
    read = boxes.sample(250, replace=True, random_state=seed)
    y = read["top"] + 21 * (0.5 + lines_off + rng.normal(0, 0.25, 250))
    fixations = pd.DataFrame({"x": rng.uniform(read["left"], read["right"]), "y": y.to_numpy()})
    (correction,) = offset_corrections([("p", boxes, fixations)])
    assert correction.shifts == pytest.approx(-21 * lines_off, abs=3)
