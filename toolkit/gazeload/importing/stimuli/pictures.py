"""Each task's screenshot, the boxes that it gives, and those of readers who saw it at another size."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from PIL import Image

from gazeload.importing.readers.export import ExportFile
from gazeload.importing.stimuli.ink import find_word_boxes, ink_of, open_picture
from gazeload.importing.stimuli.participant_screens import Conversion, Screens
from gazeload.importing.stimuli.source_fit import LEAST_FIT, fit_source
from gazeload.importing.stimuli.task_files import candidates_by_task, only_file
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some
from gazeload_features.screen.boxes import (
    EDGES,
    EXTENT,
    PLACEMENTS,
    Size,
    likely_placement,
    line_extents,
    line_pitch,
    picture_to_screen,
)

# Boxes miss if fewer have ink, or they hold less of the ink around them, or have it further off centre.
_LEAST_INKED_SHARE = 0.9
_LEAST_HELD_SHARE = 0.85
_FURTHEST_INK_LINES = 0.25
# With a larger error, one picture is no enlarged or moved copy of the other.
_LARGEST_ERROR_LINES = 0.3


@dataclass(frozen=True)
class Pictures:
    """A task's screenshot for the study's screen, and any that were taken on its participants' other ones."""

    main: ExportFile
    others: dict[Size, ExportFile] = field(default_factory=dict)


def pictures_by_task(
    files: list[ExportFile], tasks: Collection[str], screens: Screens
) -> dict[str, Pictures]:
    """Find each task's screenshot. It may have several, if each is of another size and one is the study's."""
    pictures = {}
    for task, candidates in candidates_by_task(files, tasks).items():
        files_by_size: dict[Size, list[ExportFile]] = {}
        if len(candidates) > 1:
            for file in candidates:
                files_by_size.setdefault(open_picture(file.content(), file.name).size, []).append(file)
        if len(files_by_size) > 1:
            by_size = {size: only_file(group, f"the task {task}") for size, group in files_by_size.items()}
            pictures[task] = _pictures_of_screens(task, by_size, screens)
        else:
            pictures[task] = Pictures(only_file(candidates, f"the task {task}"))
        pictures[task].main.note("read", f"It is the screenshot of {task}.")
    return pictures


def _pictures_of_screens(task: str, by_size: dict[Size, ExportFile], screens: Screens) -> Pictures:
    """Sort a task's screenshots of different sizes into the study's, and those that are needed too."""
    if screens.size is None or screens.size not in by_size:
        names = some(f"{file.name} of {width}x{height}" for (width, height), file in by_size.items())
        remedy = "Say who had which: give a sheet of participants with screen_width and screen_height."
        if screens.size and not screens.is_assumed:
            width, height = screens.size
            remedy = (
                f"None is of the study's screen, {width}x{height}. Add that one, or choose one of these "
                f"sizes for the study with {argument('Reading.screen')}."
            )
        raise InputError(f"The task {task} has a screenshot for each of several screens: {names}. {remedy}")
    needed = set()
    for participant in screens.others():
        for meaning in (screens, *screens.other_meanings(participant)):
            screenshot = meaning.screenshot_of(participant, by_size)
            needed.add(screenshot[0] if screenshot else None)
    main = by_size.pop(screens.size)
    for size in by_size.keys() - needed:
        by_size.pop(size).warn(
            "screen",
            "It is not used, as nobody is known to have had a screen of its size. If somebody did, give a "
            "sheet of participants with screen_width and screen_height.",
        )
    return Pictures(main, by_size)


def boxes_of_screenshot(
    file: ExportFile,
    known_boxes: pd.DataFrame | None,
    text: str | None,
    fixations: pd.DataFrame,
    screen: Size | None,
    placement: str | None,
) -> pd.DataFrame | None:
    """Find the boxes in a task's screenshot, or warn that it gives none.

    If the task has `known_boxes`, those are only compared with the screenshot.
    """
    try:
        picture = open_picture(file.content(), "It")
        screenshot = PlacedPicture(picture, screen, placement)
        if screen is None:
            remedy = f"If not, give {argument('Reading.screen')}."
            file.note("assumed", f"The screenshot is the whole screen. {remedy}")
        elif screen != picture.size and not placement:
            option = argument("Stimuli.placement", screenshot.placement)
            file.note("assumed", f"Its size is not the screen's, so it is placed as by {option}.")
        if known_boxes is not None:
            miss = screenshot.describe_miss(known_boxes) if len(known_boxes) else ""
            if miss:
                file.warn("boxes", f"{miss} They are used all the same, so look at the check's drawings.")
            return None
        boxes, method = screenshot.find_boxes(text, fixations[["x", "y"]].dropna().to_numpy())
    except InputError as error:
        file.warn("screenshot", f"No line is taken from this screenshot. {error}")
        return None
    file.note("assumed" if text is None else "read", method)
    return boxes


def conversion_between(
    boxes: pd.DataFrame, file: ExportFile, text: str | None, fixations: pd.DataFrame
) -> Conversion:
    """Fit the conversion from a task's boxes to those in its screenshot of another screen."""
    picture = open_picture(file.content(), file.name)
    other_boxes = boxes_of_screenshot(file, None, text, fixations, picture.size, None)
    conversion = None if other_boxes is None else _fit_conversion(boxes, other_boxes)
    if conversion is None:
        raise InputError(
            f"{file.name} does not show the lines of its task's other screenshot in the same arrangement. "
            "Import each screen's participants as a study of their own."
        )
    return conversion


def _fit_conversion(boxes: pd.DataFrame, other_boxes: pd.DataFrame) -> Conversion | None:
    """Fit a factor and a shift for each axis by least squares, to the edges of the lines that both have."""
    lines = line_extents(boxes).join(line_extents(other_boxes).add_suffix("_other"), how="inner")
    if len(lines) < 2:
        return None
    factors = []
    shifts = []
    for start, end in (("left", "right"), ("top", "bottom")):
        edges = lines[[start, end]].to_numpy().ravel()
        other_edges = lines[[f"{start}_other", f"{end}_other"]].to_numpy().ravel()
        factor, shift = np.polyfit(edges, other_edges, 1)
        error = np.abs(factor * edges + shift - other_edges).mean()
        if not error <= _LARGEST_ERROR_LINES * line_pitch(other_boxes):
            return None
        factors.append(factor)
        shifts.append(shift)
    return np.array(factors), np.array(shifts)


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
        self._factors, self._shifts = picture_to_screen(picture.size, screen, self.placement)
        self._ink = ink_of(picture)

    def find_boxes(self, text: str | None, gaze: Floats) -> tuple[pd.DataFrame, str]:
        """Find the words' boxes on the screen, and say in a sentence how they were found.

        `gaze` has the x and y of the task's fixations, with the shape (fixations, 2).
        """
        if text is None:
            boxes = find_word_boxes(self._ink, (gaze - self._shifts) / self._factors)
            if boxes.empty:
                raise InputError("It shows no block of text.")
            method = f"Without its code, its {boxes['line'].nunique()} rows of text are the lines."
        else:
            fit = fit_source(text, self._ink)
            if fit.share < LEAST_FIT:
                raise InputError(
                    f"Only {fit.share:.0%} of the code's lines fit it. Give the text that was shown, with "
                    "the same spaces, or give boxes."
                )
            boxes = fit.boxes.assign(is_word=1)
            method = (
                f"The code fits it: {fit.fitting} of {fit.expected} lines agree with the ink, from line "
                f"{boxes['line'].min()} to {boxes['line'].max()}."
            )
        edges = boxes[EDGES] * np.tile(self._factors, 2) + np.tile(self._shifts, 2)
        return boxes.assign(**edges.round(1)), method

    def describe_miss(self, boxes: pd.DataFrame) -> str:
        """Say in a sentence how the boxes miss the ink. It is empty if they don't."""
        mask = self._ink.mask
        pitch = line_pitch(boxes) / self._factors[1]
        lines = (line_extents(boxes)[EDGES] - np.tile(self._shifts, 2)) / np.tile(self._factors, 2)
        # Lines below the picture's edge were not shown.
        is_shown = lines["top"] < mask.shape[0] - pitch / 2
        lines = lines[is_shown].round().clip(0).astype(int)
        if lines.empty:
            return "The boxes lie outside the screenshot."

        # For each line, how far each pixel of its ink lies from its middle.
        ink_offsets = []
        for left, top, right, bottom in lines.to_numpy():
            ink_rows, _ = np.nonzero(mask[top:bottom, left:right])
            ink_offsets.append(ink_rows - (bottom - top) / 2)
        inked = np.mean([len(offsets) > 0 for offsets in ink_offsets])
        held = self._share_of_ink_held(lines, pitch)
        if inked < _LEAST_INKED_SHARE or held < _LEAST_HELD_SHARE:
            return f"The boxes miss the ink: {inked:.0%} of the lines have some, and hold {held:.0%} of it."
        if np.abs(np.concatenate(ink_offsets)).mean() > _FURTHEST_INK_LINES * pitch:
            return "The boxes miss the ink: its rows lie on their edges."
        return ""

    def _share_of_ink_held(self, lines: pd.DataFrame, pitch: float) -> float:
        """Measure how much of the ink in and just beside the block of lines lies within their boxes."""
        mask = self._ink.mask
        margin = round(pitch / 4)
        covered = np.zeros_like(mask)
        for left, top, right, bottom in lines.to_numpy():
            covered[max(0, top - margin) : bottom + margin, max(0, left - margin) : right + margin] = True
        left, top, right, bottom = lines.agg(EXTENT)
        block = np.s_[top:bottom, left : right + 2 * round(pitch)]
        return (mask & covered)[block].sum() / max(1, mask[block].sum())
