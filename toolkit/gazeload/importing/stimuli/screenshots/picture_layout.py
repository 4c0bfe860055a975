"""A task's boxes from its screenshot, in the screen's pixels, and whether given boxes lie on its ink."""

import numpy as np
import pandas as pd
from PIL import Image

from gazeload.importing.stimuli.screenshots.ink import ink_of
from gazeload.importing.stimuli.screenshots.ink_lines import lines_in
from gazeload.importing.stimuli.screenshots.source_fit import LEAST_FIT, fit_source
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError, argument
from gazeload_features.screen.boxes import (
    EDGES,
    EXTENT,
    PLACEMENTS,
    Size,
    likely_placement,
    line_extents,
    line_pitch,
    shown_at,
)

# Boxes miss if fewer have ink, or they hold less of the ink around them, or have it further off centre.
_LEAST_INKED, _LEAST_HELD, _FURTHEST_LINES = 0.9, 0.85, 0.25


class PlacedPicture:
    """A picture, and where it was on the screen. Without a known screen, it is the screen."""

    def __init__(self, picture: Image.Image, screen: Size | None, placement: str | None) -> None:
        screen = screen or picture.size
        self.placement = placement or likely_placement(picture.size, screen)
        if self.placement is None:
            raise InputError(
                f"It has {picture.width}x{picture.height} pixels and the screen {screen[0]}x{screen[1]}. Say "
                f"how it was shown with {argument('Stimuli.placement')}: {', '.join(PLACEMENTS)}."
            )
        self._factors, self._shifts = shown_at(picture.size, screen, self.placement)
        self._ink = ink_of(picture)

    def layout(self, text: str | None, gaze: Floats) -> tuple[pd.DataFrame, str]:
        """The boxes, and a sentence on how they were found. `gaze` has the task's fixations as x and y."""
        if text is None:
            boxes = lines_in(self._ink, (gaze - self._shifts) / self._factors)
            if boxes.empty:
                raise InputError("It shows no block of text.")
            said = f"Without its code, its {boxes['line'].nunique()} rows of text are the lines."
        else:
            fit = fit_source(text, self._ink)
            if fit.share < LEAST_FIT:
                raise InputError(
                    f"Only {fit.share:.0%} of the code's lines fit it. Give the text that was shown, with "
                    "the same spaces, or give boxes."
                )
            boxes, lines = fit.boxes.assign(is_word=1), fit.boxes["line"]
            said = (
                f"The code fits it: {fit.fitting} of {fit.expected} lines agree with the ink, from line "
                f"{lines.min()} to {lines.max()}."
            )
        edges = boxes[EDGES] * np.tile(self._factors, 2) + np.tile(self._shifts, 2)
        return boxes.assign(**edges.round(1)), said

    def miss(self, boxes: pd.DataFrame) -> str:
        """A sentence on how the boxes miss the ink. It is empty if they don't."""
        mask, pitch = self._ink.mask, line_pitch(boxes) / self._factors[1]
        lines = (line_extents(boxes)[EDGES] - np.tile(self._shifts, 2)) / np.tile(self._factors, 2)
        # Lines below the picture's edge were not shown.
        lines = lines[lines["top"] < mask.shape[0] - pitch / 2].round().clip(0).astype(int)
        if lines.empty:
            return "The boxes lie outside the screenshot."
        covered, margin, rows = np.zeros_like(mask), round(pitch / 4), []
        for left, top, right, bottom in lines.to_numpy():
            covered[max(0, top - margin) : bottom + margin, max(0, left - margin) : right + margin] = True
            rows.append(np.nonzero(mask[top:bottom, left:right])[0] - (bottom - top) / 2)
        left, top, right, bottom = lines.agg(EXTENT)
        around = np.s_[top:bottom, left : right + 2 * round(pitch)]
        inked, held = (
            np.mean([len(one) > 0 for one in rows]),
            (mask & covered)[around].sum() / max(1, mask[around].sum()),
        )
        if inked < _LEAST_INKED or held < _LEAST_HELD:
            return f"The boxes miss the ink: {inked:.0%} of the lines have some, and hold {held:.0%} of it."
        if np.abs(np.concatenate(rows)).mean() > _FURTHEST_LINES * pitch:
            return "The boxes miss the ink: its rows lie on their edges."
        return ""
