"""Whether the finished tables agree with each other and with the screen."""

import pandas as pd

from gazeload.importing.stimuli.participant_screens import Screens
from gazeload.study.folder import Study
from gazeload.study.recording_findings import recording_findings
from gazeload.study.trial_measures import trial_measures
from gazeload_base.errors import argument
from gazeload_base.findings import Finding, heed
from gazeload_features.screen.trial_layout import misfit


def check_trials(fixations: pd.DataFrame, samples: pd.DataFrame | None, boxes: pd.DataFrame | None) -> None:
    """These are the findings on which later commands will act."""
    if len(fixations):
        study = Study(name="the import", fixations=fixations, samples=samples, boxes=boxes)
        heed(recording_findings(trial_measures(study)), fate="is left out by later commands")


def check_fit(fixations: pd.DataFrame, boxes: pd.DataFrame, screens: Screens, is_pictured: bool) -> None:
    """`is_pictured` tells that these boxes come from screenshots, whose place depends on the screen."""
    if not {"x", "y"} <= set(fixations) or not (how := misfit(fixations, boxes)):
        return
    screen = argument("Reading.screen")
    if screens.is_assumed or (is_pictured and screens.size is None):
        remedy = f"The lines depend on the screen, which no file states. Give {screen}."
        heed([Finding("error", "screen", how, remedy)])
    remedy = f"Check {screen} and {argument('Stimuli.placement')}, and the drawings of `check`."
    heed([Finding("warning", "screen", how, remedy)])
