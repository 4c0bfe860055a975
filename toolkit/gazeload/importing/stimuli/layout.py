"""Where each task's code was on the study's screen, with all gaze brought onto that screen."""

from dataclasses import dataclass, replace

import pandas as pd

from gazeload.importing.import_options import Stimuli
from gazeload.importing.input_files import InputFiles
from gazeload.importing.recordings.trials import TrialTables
from gazeload.importing.stimuli.participant_screens import Conversion, Screens, on_one_screen
from gazeload.importing.stimuli.pictures import boxes_on, conversion_between, pictures_by_task
from gazeload.importing.stimuli.task_boxes import boxes_by_task, find_boxes, on_boxes
from gazeload.importing.stimuli.task_files import Shown
from gazeload_base.findings import Trial
from gazeload_base.wording import trials_in


@dataclass(frozen=True)
class Layout:
    """The `boxes` of all tasks, those tasks whose boxes are `pictured`, and how the pictures were placed.

    `placed` has the trials whose lines come from their pixels.
    """

    gaze: TrialTables
    shown: Shown
    boxes: pd.DataFrame | None
    pictured: list[str]
    placement: str | None
    placed: list[Trial]


def laid_out(
    gaze: TrialTables, shown: Shown, inputs: InputFiles, screens: Screens, stimuli: Stimuli
) -> Layout:
    shown, names = shown.copy(), gaze.stimulus_names
    pictures = pictures_by_task(inputs.pictures, names, screens)
    drawn = find_boxes(gaze, inputs.boxes, shown, stimuli.editor, names)
    # Fractions of an unknown screen are fractions of a picture that fills it.
    placement = stimuli.placement or ("stretch" if screens.is_assumed and pictures else None)
    points = gaze.fixations.reindex(columns=["participant", "task", "x", "y", "line"])
    points = points.assign(
        stimulus=points["task"].map(gaze.stimuli),
        screen=points["participant"].map(lambda name: screens.own[name][0]),
    )
    pictured, conversions = [], dict[Trial, Conversion]()
    for name, picture in pictures.items():
        shown.add_image(name, picture.main)
        own, text = points[points["stimulus"] == name], shown.texts.get(name)
        if own["x"].isna().all() or (name not in drawn and own["line"].notna().any()):
            continue
        on_main = own[~own["participant"].isin(screens.others())]
        if (
            found := boxes_on(picture.main, drawn.get(name), text, on_main, screens.size, placement)
        ) is not None:
            drawn[name] = found
            pictured += [task for task, stimulus in gaze.stimuli.items() if stimulus == name]
        for size, file in picture.others.items() if name in drawn else ():
            theirs = own[own["screen"].isin([size])]
            conversions |= dict.fromkeys(
                trials_in(theirs), conversion_between(drawn[name], file, text, theirs)
            )
    needs_boxes = points["stimulus"].isin(list(drawn)) & points["x"].notna() & points["line"].isna()
    left = [trial for trial in trials_in(points) if trial not in conversions]
    have_lines = any(
        trial in left and trial[0] in screens.others() for trial in trials_in(points[needs_boxes])
    )
    conversions |= screens.conversions(left, stimuli.placement, have_lines)
    fixations, boxes = on_one_screen(gaze.fixations, conversions), boxes_by_task(drawn, gaze.stimuli)
    gaze = replace(
        gaze,
        fixations=fixations if boxes is None else on_boxes(fixations, boxes),
        samples=None if gaze.samples is None else on_one_screen(gaze.samples, conversions),
    )
    return Layout(gaze, shown, boxes, pictured, placement, trials_in(points[needs_boxes]))
