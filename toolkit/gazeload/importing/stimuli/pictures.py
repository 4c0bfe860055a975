"""Each task's screenshot, the boxes that it gives, and those of readers who saw it at another size."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from gazeload.importing.readers.export import ExportFile
from gazeload.importing.stimuli.participant_screens import Conversion, Screens
from gazeload.importing.stimuli.screenshots.ink import open_picture
from gazeload.importing.stimuli.screenshots.picture_layout import PlacedPicture
from gazeload.importing.stimuli.task_files import best_fitting, only_one
from gazeload_base.errors import InputError, argument
from gazeload_features.screen.boxes import Size, line_extents, line_pitch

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
