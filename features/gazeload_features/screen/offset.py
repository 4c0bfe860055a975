"""Estimating by how much a trial's fixations lie above or below the code.

Code is not read in order, so only the shape of the text is used: where its lines are, where they begin and
end, and which are blank. The offset is the one under which the fixations are likeliest to be on text.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from gazeload_features.screen.boxes import line_extents, line_pitch

_FEWEST_FIXATIONS, _MOST_FIXATIONS = 20, 1000
# In line pitches: the search's reach and step, the scatter of gaze, and the spread of usual offsets.
_REACH, _STEP, _SCATTER_DOWN, _SCATTER_ACROSS, _USUAL = 3.0, 0.05, 0.35, 1.0, 1.0
_STRAY_DENSITY = 0.1
# Neighbouring fixations are not independent, so a small gain in log-likelihood is no evidence.
_LEAST_GAIN, _LEAST_GAIN_EACH, _LEAST_OFFSET = 8.0, 0.05, 0.3


def vertical_offset(boxes: pd.DataFrame, fixations: pd.DataFrame) -> float:
    """The pixels to add to `y`, or 0 without clear evidence."""
    lines, pitch = line_extents(boxes), line_pitch(boxes)
    left, right = lines["left"].to_numpy() / pitch, lines["right"].to_numpy() / pitch
    middle = (lines["top"] + lines["bottom"]).to_numpy() / 2 / pitch
    x, y = fixations[["x", "y"]].dropna().to_numpy(dtype=float).T / pitch
    near = (
        (x > left.min() - 1)
        & (x < right.max() + 1)
        & (y > middle.min() - _REACH)
        & (y < middle.max() + _REACH)
    )
    if near.sum() < _FEWEST_FIXATIONS:
        return 0.0
    x, y = (axis[near][:: near.sum() // _MOST_FIXATIONS + 1, None] for axis in (x, y))
    across = ndtr((x - left) / _SCATTER_ACROSS) - ndtr((x - right) / _SCATTER_ACROSS)
    shifts = np.linspace(-_REACH, _REACH, 2 * round(_REACH / _STEP) + 1)

    def likelihood(shift: float) -> float:
        on_text = (across * np.exp(-0.5 * ((y + shift - middle) / _SCATTER_DOWN) ** 2)).sum(axis=1)
        return float(np.log(on_text + _STRAY_DENSITY).sum() - 0.5 * (shift / _USUAL) ** 2)

    best = max(shifts, key=likelihood)
    gain = likelihood(best) - likelihood(0)
    is_clear = gain >= max(_LEAST_GAIN, _LEAST_GAIN_EACH * len(x)) and abs(best) >= _LEAST_OFFSET
    return float(round(best * pitch, 1)) if is_clear else 0.0
