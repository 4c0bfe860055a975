"""Each task's screenshot, the boxes that it gives, and those of readers who saw it at another size."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from PIL import Image

from gazeload.importing.readers.export import ExportFile
from gazeload.importing.stimuli.ink import ink_of, lines_in, open_picture
from gazeload.importing.stimuli.participant_screens import Conversion, Screens
from gazeload.importing.stimuli.source_fit import LEAST_FIT, fit_source
from gazeload.importing.stimuli.task_files import best_fitting, only_one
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


# In lines. Beyond it, one picture is no enlarged or moved copy of the other.
_FURTHEST = 0.3


@dataclass(frozen=True)
class Pictures:
    """A task's screenshot for the study's screen, and any that were taken on its participants' other ones."""

    main: ExportFile
    others: dict[Size, ExportFile] = field(default_factory=dict)


def pictures_by_task(
    files: list[ExportFile], tasks: Collection[str], screens: Screens
) -> dict[str, Pictures]:
    found, used = {}, {size for size, _ in screens.own.values()}
    for task, own in best_fitting(files, tasks).items():
        sizes = {open_picture(one.content(), one.name).size: one for one in own} if len(own) > 1 else {}
        if len(sizes) == len(own) and screens.size in sizes and screens.size:
            main = sizes.pop(screens.size)
            found[task] = Pictures(main, {size: one for size, one in sizes.items() if size in used})
        else:
            found[task] = Pictures(only_one(own, f"the task {task}"))
        found[task].main.note("read", f"It is the screenshot of {task}.")
    return found


def boxes_on(
    file: ExportFile,
    given: pd.DataFrame | None,
    text: str | None,
    fixations: pd.DataFrame,
    screen: Size | None,
    placement: str | None,
) -> pd.DataFrame | None:
    """The boxes of a task that has no other layout. Boxes that are `given` are only compared with it."""
    try:
        picture = open_picture(file.content(), "It")
        screenshot = PlacedPicture(picture, screen, placement)
        if screen is None:
            remedy = f"If not, give {argument('Reading.screen')}."
            file.note("assumed", f"The screenshot is the whole screen. {remedy}")
        elif screen != picture.size and not placement:
            placed = argument("Stimuli.placement", screenshot.placement)
            file.note("assumed", f"Its size is not the screen's, so it is placed as by {placed}.")
        if given is not None:
            if len(given) and (miss := screenshot.miss(given)):
                file.warn("boxes", f"{miss} They are used all the same, so look at the check's drawings.")
            return None
        found, said = screenshot.layout(text, fixations[["x", "y"]].dropna().to_numpy())
    except InputError as error:
        file.warn("screenshot", f"No line is taken from this screenshot. {error}")
        return None
    file.note("assumed" if text is None else "read", said)
    return found


def conversion_between(
    boxes: pd.DataFrame, file: ExportFile, text: str | None, fixations: pd.DataFrame
) -> Conversion:
    """From a task's boxes to those in its picture of another screen, by the lines that both show."""
    picture = open_picture(file.content(), file.name)
    theirs = boxes_on(file, None, text, fixations, picture.size, None)
    both = line_extents(boxes).join(
        line_extents(boxes.head(0) if theirs is None else theirs), how="inner", rsuffix="_own"
    )
    if theirs is not None and len(both) > 1:
        fits, misses = [], []
        for edges in (["left", "right"], ["top", "bottom"]):
            ours, own = (both[[f"{edge}{end}" for edge in edges]].to_numpy().ravel() for end in ("", "_own"))
            fits.append(np.polyfit(ours, own, 1))
            misses.append(np.abs(np.polyval(fits[-1], ours) - own).mean())
        if max(misses) <= _FURTHEST * line_pitch(theirs):
            return np.transpose(fits)[0], np.transpose(fits)[1]
    raise InputError(
        f"{file.name} does not show the lines of its task's other screenshot in the same arrangement. Import "
        "each screen's participants as a study of their own."
    )
