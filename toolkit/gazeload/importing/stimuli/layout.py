"""Where each task's code was on the study's screen, with all gaze brought onto that screen."""

from dataclasses import dataclass, replace

import pandas as pd

from gazeload.importing.import_options import Stimuli
from gazeload.importing.input_files import InputFiles
from gazeload.importing.notes import note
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
from gazeload_base.errors import InputError
from gazeload_base.findings import Trial, warn
from gazeload_base.wording import some, trials_in
from gazeload_features.screen.boxes import Size

# For each stimulus, the conversion to each of its screenshots of another size.
_ConversionsByStimulus = dict[str, dict[Size, Conversion]]
# Gains in the share of a participant's fixations that lie on the code.
_NOTABLE_GAIN = 0.1
_CLEAR_GAIN = 0.25
_NEARLY_ALL = 0.95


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
    can_be_placed = points["x"].notna() & points["line"].isna()
    if not options.placement:
        _check_screenshots(
            points[can_be_placed & points["stimulus"].isin([*pictures, *boxes])], pictures, screens
        )

    pictured_tasks = []
    by_screenshot: _ConversionsByStimulus = {}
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
            by_screenshot[stimulus] = _screenshot_conversions(
                screenshots, boxes[stimulus], text, fixations, screens
            )

    placed = points[can_be_placed & points["stimulus"].isin(list(boxes))]
    task_boxes = boxes_by_task(boxes, gaze.stimuli)
    converter = _Converter(gaze.stimuli, by_screenshot, options.placement)
    if task_boxes is not None:
        screens = _fit_scaled_displays(screens, converter, placed, task_boxes)
    conversions = converter.conversions(points, screens)
    _note_conversions(trials_in(points), conversions, screens)
    gaze = _place_gaze(gaze, conversions, task_boxes)
    return Layout(gaze, stimulus_files, task_boxes, pictured_tasks, placement, trials_in(placed))


def _check_screenshots(points: pd.DataFrame, pictures: dict[str, Pictures], screens: Screens) -> None:
    """Refuse other screens that have no screenshot of their own, before any screenshot is searched."""
    on_others = points[points["participant"].isin(screens.others())]
    participants = []
    missing = []
    for participant, stimulus in on_others[["participant", "stimulus"]].drop_duplicates().to_numpy():
        sizes = pictures[stimulus].others if stimulus in pictures else {}
        if not screens.screenshot_of(participant, sizes):
            size = screens.sizes[participant] or screens.size
            participants.append(participant)
            missing.append(f"{stimulus} at {size[0]}x{size[1]}" if size else stimulus)
    if participants:
        problem, options = screens.describe_others(dict.fromkeys(participants))
        raise InputError(
            f"{problem} Their lines depend on where the code was, and these screenshots are missing: "
            f"{some(dict.fromkeys(missing))}. Add them, or give {options}."
        )


def _screenshot_conversions(
    screenshots: Pictures, boxes: pd.DataFrame, text: str | None, fixations: pd.DataFrame, screens: Screens
) -> dict[Size, Conversion]:
    """Find the conversion from one stimulus's boxes to each of its other screenshots."""
    conversions = {}
    for size, file in screenshots.others.items():
        enlargements = {}
        for participant in screens.others():
            screenshot = screens.screenshot_of(participant, screenshots.others)
            if screenshot and screenshot[0] == size:
                enlargements[participant] = screenshot[1]
        places = fixations[["x", "y"]].div(fixations["participant"].map(enlargements).astype(float), axis=0)
        conversions[size] = conversion_between(boxes, file, text, places)
    return conversions


@dataclass(frozen=True)
class _Converter:
    """What is known of how each task was shown on other screens than the study's."""

    stimuli: dict[str, str]
    by_screenshot: _ConversionsByStimulus
    placement: str | None

    def conversions(self, points: pd.DataFrame, screens: Screens) -> dict[Trial, Conversion]:
        """Find the conversion of each trial that was on another screen, where it can be known."""
        conversions = {}
        for participant, task in trials_in(points[points["participant"].isin(screens.others())]):
            by_screenshot = self.by_screenshot.get(self.stimuli[task], {})
            conversion = screens.conversion(participant, by_screenshot, self.placement)
            if conversion is not None:
                conversions[participant, task] = conversion
        return conversions


def _fit_scaled_displays(
    screens: Screens, converter: _Converter, points: pd.DataFrame, boxes: pd.DataFrame
) -> Screens:
    """Change the meaning of a scaled display's size where the gaze then lies on the code far more often."""

    def share_on_code(fixations: pd.DataFrame, meaning: Screens) -> float:
        converted = on_one_screen(fixations, converter.conversions(fixations, meaning))
        return float(place_on_boxes(converted, boxes)["line"].notna().mean())

    for participant, fixations in points.groupby("participant", sort=False):
        meanings = screens.other_meanings(participant)
        if not meanings:
            continue
        stated_share = share_on_code(fixations, screens)
        shares = [share_on_code(fixations, meaning) for meaning in meanings]
        gain = max(shares) - stated_share
        if gain <= _NOTABLE_GAIN:
            continue
        best = meanings[shares.index(max(shares))]
        outcome = "Its lines go by what was stated."
        if gain > _CLEAR_GAIN or max(shares) > _NEARLY_ALL:
            screens = best
            outcome = "Its lines go by that."
        width, height = best.sizes[participant] or (0, 0)
        warn(
            "screen",
            f"The gaze of {participant} fits the code better on {width}x{height} pixels with a display "
            f"scaling of {best.scalings[participant]:g}: {max(shares):.0%} against {stated_share:.0%}. "
            f"{outcome}",
            "Look at the drawings of `check`, and state the right screen in the sheet of participants.",
        )
    return screens


def _note_conversions(trials: list[Trial], conversions: dict[Trial, Conversion], screens: Screens) -> None:
    """Tell whose gaze is brought onto the study's screen, and whose can't be."""
    converted = dict.fromkeys(participant for participant, _ in conversions)
    if converted and screens.size:
        width, height = screens.size
        note("read", f"Gaze is brought onto the study's screen of {width}x{height} for {some(converted)}.")
    others = screens.others()
    left = dict.fromkeys(name for name, task in trials if name in others and (name, task) not in conversions)
    if left:
        problem, options = screens.describe_others(left)
        note("assumed", f"{problem} Their pixels are used as they are. To convert them, give {options}.")


def _place_gaze(
    gaze: TrialTables, conversions: dict[Trial, Conversion], boxes: pd.DataFrame | None
) -> TrialTables:
    fixations = on_one_screen(gaze.fixations, conversions)
    if boxes is not None:
        fixations = place_on_boxes(fixations, boxes)
    samples = None if gaze.samples is None else on_one_screen(gaze.samples, conversions)
    return replace(gaze, fixations=fixations, samples=samples)
