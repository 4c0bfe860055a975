"""The feature settings that a search may choose, and measuring a study again under a choice of them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from gazeload.tables.inputs import Inputs
from gazeload.tables.pooling import pool_trials
from gazeload_base.arrays import Bools
from gazeload_base.findings import listening
from gazeload_features.core.extraction import compute_features, prepare_gaze
from gazeload_features.core.gaze import Gaze, RemeasuredGaze
from gazeload_features.core.levels import PARTICIPANT, measured_level
from gazeload_features.core.recording import Recording
from gazeload_features.core.registry import MEASURES, Measure, measure_key
from gazeload_features.core.settings import FeatureSettings
from gazeload_pipelines.data.dataset import FeatureChoice, FeatureSpace, Remeasuring

WINDOW_START = "pupil.window_start_ms"
WINDOW_END = "pupil.window_end_ms"
_WINDOW_LENGTH = "pupil.window_length_ms"


def _pupil_window(parameters: FeatureChoice) -> FeatureChoice:
    """Turn the start and the length that the search draws into the settings' start and end."""
    start = parameters[WINDOW_START]
    return {WINDOW_START: start, WINDOW_END: start + parameters[_WINDOW_LENGTH]}


SPACES = {
    "fixation": FeatureSpace(
        {
            "fixation.long_ms": range(150, 451, 25),
            "fixation.very_long_ms": range(500, 1001, 50),
        }
    ),
    "pupil": FeatureSpace(
        {WINDOW_START: range(-500, 2001, 100), _WINDOW_LENGTH: range(200, 2501, 100)},
        # A brief response shows only in windows near it, so the first search trials leave no time out.
        [{WINDOW_START: start, _WINDOW_LENGTH: 500} for start in range(-500, 2001, 500)],
        _pupil_window,
    ),
    "scanpath": FeatureSpace({"scanpath.window_ms": range(500, 15001, 500)}),
    "cluster": FeatureSpace(
        {
            "cluster.min_duration_ms": range(100, 401, 50),
            "cluster.spatial_eps_columns": range(1, 13),
            "cluster.temporal_eps_ms": range(200, 3001, 100),
        }
    ),
}


def apply_choice(settings: FeatureSettings, choice: FeatureChoice) -> FeatureSettings:
    """Apply a choice, such as `{"fixation.long_ms": 300}`, to a copy of the settings."""
    for name, value in choice.items():
        group, _, setting = name.partition(".")
        section = getattr(settings, group).model_copy(update={setting: float(value)})
        settings = settings.model_copy(update={group: section})
    return settings


@dataclass(frozen=True, eq=False)
class StudyRemeasuring(Remeasuring):
    """A study's gaze, kept so that its features can be computed again under other settings.

    Attributes:
        spaces: The settings to search, for each group that the model reads.
        gaze: The gaze under the study's own settings.
        measures: The measures that the model reads.
        inputs: How the model's features are made from those.
        labelled: Flags the rows that have labels.
        readers: Whose task norms correct the rows of whole participants. None stands for everyone.
    """

    spaces: Mapping[str, FeatureSpace]
    gaze: Gaze
    measures: list[Measure]
    inputs: Inputs
    labelled: Bools
    readers: Collection[str] | None = None

    @classmethod
    def of(
        cls, recording: Recording, settings: FeatureSettings, inputs: Inputs, labelled: Bools
    ) -> "StudyRemeasuring":
        """Prepare a recording for measuring the features of these inputs again."""
        measure_keys = dict.fromkeys(map(measure_key, inputs.groups))
        measures = [MEASURES[key] for key in measure_keys if key in MEASURES]
        # Without samples, the pupil's measures have no window.
        groups = {measure.group for measure in measures if measure.instead_of is None}
        spaces = {group: space for group, space in SPACES.items() if group in groups}
        with listening(quiet=True):
            gaze = prepare_gaze(recording, measured_level(inputs.level), settings)
            gaze = RemeasuredGaze(gaze, settings)

        remeasuring = cls(spaces=spaces, gaze=gaze, measures=measures, inputs=inputs, labelled=labelled)
        if "pupil" in groups:
            # The signal is cleaned now, so that no fold has to.
            remeasuring.table({WINDOW_START: settings.pupil.window_start_ms})
        return remeasuring

    def columns(self, group: str) -> list[str]:
        """List the model's features that this group's settings may change."""
        return list(self._affected_inputs([group]).all_groups())

    def among(self, readers: Collection[str]) -> "StudyRemeasuring":
        """Make a copy that learns its task norms from these readers alone."""
        return replace(self, readers=readers)

    def table(self, choice: FeatureChoice) -> pd.DataFrame:
        """Measure the columns that the choice may change, with the keys, for all rows before any pooling."""
        gaze = RemeasuredGaze(self.gaze, apply_choice(self.gaze.settings, choice))
        measures = self._affected_measures(_groups_in(choice))
        # The first measuring has told of the recording's faults.
        with listening(quiet=True):
            return compute_features(gaze, measures)

    def features(self, choice: FeatureChoice) -> pd.DataFrame:
        """Compute the model's features that the choice may change, for the labelled rows."""
        inputs = self._affected_inputs(_groups_in(choice))
        table = self.table(choice)
        if inputs.level == PARTICIPANT:
            table = pool_trials(table, list(inputs.groups), self.readers)
        return inputs.features(table)[self.labelled].reset_index(drop=True)

    def _affected_measures(self, groups: Collection[str]) -> list[Measure]:
        # A built-in measure reads only its own group's settings, and a user's may read any.
        return [measure for measure in self.measures if measure.group in groups or not measure.is_built_in]

    def _affected_inputs(self, groups: Collection[str]) -> Inputs:
        keys = {measure.key for measure in self._affected_measures(groups)}
        affected = {name: group for name, group in self.inputs.groups.items() if measure_key(name) in keys}
        return replace(self.inputs, groups=affected, text=[], series=[], history=False)


def _groups_in(choice: FeatureChoice) -> set[str]:
    return {name.partition(".")[0] for name in choice}
