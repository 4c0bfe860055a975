"""Where each task's code was on the study's screen, with all gaze brought onto that screen."""

from dataclasses import dataclass, replace

import pandas as pd

from gazeload.importing.import_options import Stimuli
from gazeload.importing.input_files import InputFiles
from gazeload.importing.recordings.trials import TrialTables
from gazeload.importing.stimuli.participant_screens import Conversion, Screens, on_one_screen
from gazeload.importing.stimuli.pictures import (
    Pictures,
    boxes_of_screenshot,
    conversion_between,
    pictures_by_task,
)
from gazeload.importing.stimuli.task_boxes import boxes_by_task, find_boxes, place_on_boxes
from gazeload.importing.stimuli.task_files import StimulusFiles
from gazeload_base.findings import Trial
from gazeload_base.wording import trials_in


@dataclass(frozen=True)
class Layout:
    """The gaze on the study's screen, with the files and the boxes of all tasks.

    `pictured_tasks` are those whose boxes come from a screenshot, and `placement` tells how those were shown.
    `placed_trials` are those whose lines come from their pixels.
    """

    gaze: TrialTables
    stimulus_files: StimulusFiles
    boxes: pd.DataFrame | None
    pictured_tasks: list[str]
    placement: str | None
    placed_trials: list[Trial]


def lay_out(
    gaze: TrialTables, stimulus_files: StimulusFiles, inputs: InputFiles, screens: Screens, options: Stimuli
) -> Layout:
    """Find each task's boxes, bring all gaze onto one screen, and give each fixation its line.

    The screenshots, and any code that is rebuilt from boxes, are added to `stimulus_files`.
    """
    pictures = pictures_by_task(inputs.pictures, gaze.stimulus_names, screens)
    boxes = find_boxes(gaze, inputs.boxes, stimulus_files, options.editor)
    placement = options.placement
    if not placement and screens.is_assumed and pictures:
        # Fractions of an unknown screen are fractions of a picture that fills it.
        placement = "stretch"
    points = gaze.fixations.reindex(columns=["participant", "task", "x", "y", "line"])
    points["stimulus"] = points["task"].map(gaze.stimuli)

    pictured_tasks = []
    conversions: dict[Trial, Conversion] = {}
    for stimulus, screenshots in pictures.items():
        stimulus_files.add_image(stimulus, screenshots.main)
        fixations = points[points["stimulus"] == stimulus]
        has_editor_lines = stimulus not in boxes and fixations["line"].notna().any()
        if has_editor_lines or fixations["x"].isna().all():
            continue
        text = stimulus_files.texts.get(stimulus)
        on_study_screen = fixations[~fixations["participant"].isin(screens.others())]
        new_boxes = boxes_of_screenshot(
            screenshots.main, boxes.get(stimulus), text, on_study_screen, screens.size, placement
        )
        if new_boxes is not None:
            boxes[stimulus] = new_boxes
            pictured_tasks += [task for task, name in gaze.stimuli.items() if name == stimulus]
        if stimulus in boxes:
            conversions |= _conversions_by_screenshots(screenshots, boxes[stimulus], text, fixations, screens)

    needs_boxes = points["stimulus"].isin(list(boxes)) & points["x"].notna() & points["line"].isna()
    placed_trials = trials_in(points[needs_boxes])
    unconverted = [trial for trial in trials_in(points) if trial not in conversions]
    conversions |= screens.conversions(unconverted, placed_trials, options.placement)
    task_boxes = boxes_by_task(boxes, gaze.stimuli)
    gaze = _place_gaze(gaze, conversions, task_boxes)
    return Layout(gaze, stimulus_files, task_boxes, pictured_tasks, placement, placed_trials)


def _conversions_by_screenshots(
    screenshots: Pictures, boxes: pd.DataFrame, text: str | None, fixations: pd.DataFrame, screens: Screens
) -> dict[Trial, Conversion]:
    """Find the conversion for each trial of one stimulus whose own screen has a screenshot."""
    conversions = {}
    for size, file in screenshots.others.items():
        participants = [name for name, own_size in screens.sizes.items() if own_size == size]
        screen_fixations = fixations[fixations["participant"].isin(participants)]
        conversion = conversion_between(boxes, file, text, screen_fixations)
        conversions.update(dict.fromkeys(trials_in(screen_fixations), conversion))
    return conversions


def _place_gaze(
    gaze: TrialTables, conversions: dict[Trial, Conversion], boxes: pd.DataFrame | None
) -> TrialTables:
    fixations = on_one_screen(gaze.fixations, conversions)
    if boxes is not None:
        fixations = place_on_boxes(fixations, boxes)
    samples = None if gaze.samples is None else on_one_screen(gaze.samples, conversions)
    return replace(gaze, fixations=fixations, samples=samples)
