"""The feature settings that a search may choose, and measuring a study again under a choice of them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace

import pandas as pd

from gazeload.tables.inputs import Inputs
from gazeload.tables.pooling import TaskNorms
from gazeload_base.arrays import Bools
from gazeload_base.findings import listening
from gazeload_features.core.extraction import gaze_of, measured
from gazeload_features.core.gaze import Gaze, RemeasuredGaze
from gazeload_features.core.levels import PARTICIPANT, measured_level
from gazeload_features.core.recording import Recording
from gazeload_features.core.registry import MEASURES, Measure, measure_key
from gazeload_features.core.settings import FeatureSettings
from gazeload_pipelines.data.dataset import FeatureChoice, FeatureSpace, Remeasuring

WINDOW_START, WINDOW_END, _LENGTH = "pupil.window_start_ms", "pupil.window_end_ms", "pupil.window_length_ms"


def _window(tried: FeatureChoice) -> FeatureChoice:
    return {WINDOW_START: tried[WINDOW_START], WINDOW_END: tried[WINDOW_START] + tried[_LENGTH]}


SPACES = {
    "fixation": FeatureSpace(
        {
            "fixation.long_ms": range(150, 451, 25),
            "fixation.very_long_ms": range(500, 1001, 50),
        }
    ),
    "pupil": FeatureSpace(
        {WINDOW_START: range(-500, 2001, 100), _LENGTH: range(200, 2501, 100)},
        # A brief response shows only in windows near it, so the first trials leave no time out.
        [{WINDOW_START: start, _LENGTH: 500} for start in range(-500, 2001, 500)],
        _window,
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


def under(settings: FeatureSettings, choice: FeatureChoice) -> FeatureSettings:
    for name, value in choice.items():
        group, _, setting = name.partition(".")
        settings = settings.model_copy(
            update={group: getattr(settings, group).model_copy(update={setting: float(value)})}
        )
    return settings


@dataclass(frozen=True, eq=False)
class StudyRemeasuring(Remeasuring):
    """`measures` are those that the model reads, and `labelled` flags the rows that have labels.

    Rows of whole participants are corrected by the norms of the `readers`, or else by everyone's.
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
        measures = [
            MEASURES[key] for key in dict.fromkeys(map(measure_key, inputs.groups)) if key in MEASURES
        ]
        # Without samples, the pupil's measures have no window.
        groups = {one.group for one in measures if one.instead_of is None}
        with listening(quiet=True):
            gaze = RemeasuredGaze(gaze_of(recording, measured_level(inputs.level), settings), settings)
        found = cls(
            {name: SPACES[name] for name in SPACES if name in groups}, gaze, measures, inputs, labelled
        )
        if "pupil" in groups:
            # The signal is cleaned now, so that no fold has to.
            found.table({WINDOW_START: settings.pupil.window_start_ms})
        return found

    def columns(self, group: str) -> list[str]:
        return list(self._inputs_for([group]).all_groups())

    def among(self, readers: Collection[str]) -> "StudyRemeasuring":
        return replace(self, readers=readers)

    def table(self, choice: FeatureChoice) -> pd.DataFrame:
        """The keys, and the features as read that the choice may change, for all rows before any pooling."""
        gaze = RemeasuredGaze(self.gaze, under(self.gaze.settings, choice))
        # The first measuring has told of the recording's faults.
        with listening(quiet=True):
            return measured(gaze, self._measures_for(_groups_in(choice)))

    def features(self, choice: FeatureChoice) -> pd.DataFrame:
        inputs, table = self._inputs_for(_groups_in(choice)), self.table(choice)
        if inputs.level == PARTICIPANT:
            table = TaskNorms.of(table, list(inputs.groups), self.readers).pooled(table, list(inputs.groups))
        return inputs.features(table)[self.labelled].reset_index(drop=True)

    def _measures_for(self, groups: Iterable[str]) -> list[Measure]:
        """Our measures read only their own group's settings, and a user's may read any."""
        return [one for one in self.measures if one.group in groups or not one.is_built_in]

    def _inputs_for(self, groups: Iterable[str]) -> Inputs:
        keys = {one.key for one in self._measures_for(groups)}
        own = {name: group for name, group in self.inputs.groups.items() if measure_key(name) in keys}
        return replace(self.inputs, groups=own, text=[], series=[], history=False)


def _groups_in(choice: FeatureChoice) -> set[str]:
    return {name.partition(".")[0] for name in choice}
