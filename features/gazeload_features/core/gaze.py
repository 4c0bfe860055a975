"""What a measure is given: all the fixations that count, in order, across the whole study."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from gazeload_base.arrays import Floats, Ints, number_rows
from gazeload_features.core.recording import Recording
from gazeload_features.core.settings import FeatureSettings
from gazeload_features.core.trial_runs import run_starts

Result = TypeVar("Result")


class Gaze:
    """What a measure is given: all trials' fixations end to end, sorted by participant, task and onset.

    Fixations off the code and on ignored lines are already gone. `gaze["duration_ms"]` gives a column of the
    fixations as an array of floats. gazeload makes this object for you.

    Attributes:
        fixations: The table of fixations.
        samples: The table of samples, or None if the study has none.
        settings: The study's feature settings.
        level: The level of the table that is being made.
        trial: For each fixation, the number of its trial.
        file_id: For each fixation, a number for its file that no other trial uses.
        line_id: The same for its line.
        area: The same for its fragment at that level, and otherwise for its line.
    """

    def __init__(self, recording: Recording, settings: FeatureSettings, level: str = "fixation") -> None:
        self.level = level
        self.fixations = recording.fixations
        self.samples = recording.samples
        self.code = recording.code
        self.settings = settings
        self._results: dict[Callable[[Gaze], Any], Any] = {}

    def __getitem__(self, column: str) -> Floats:
        """Give a numeric column of the fixations, with NaN where a value is missing."""
        return self.fixations[column].to_numpy(dtype=float, na_value=np.nan)

    @cached_property
    def trial(self) -> Ints:
        """Each fixation's trial, numbered from 0."""
        starts = run_starts(self.fixations["participant"], self.fixations["task"])
        fixation_counts = np.diff(starts, append=len(self.fixations))
        return np.repeat(np.arange(len(starts)), fixation_counts)

    @cached_property
    def file_id(self) -> Ints:
        """Each fixation's file, as a number that no other trial uses."""
        if "file" not in self.fixations:
            return self.trial
        file_codes, _ = pd.factorize(self.fixations["file"], sort=True)
        return number_rows(self.trial, file_codes)

    @cached_property
    def line_id(self) -> Ints:
        """Each fixation's (file, line), as a number that no other trial uses."""
        return number_rows(self.file_id, self["line"])

    @cached_property
    def area(self) -> Ints:
        """Each fixation's fragment at that level, and else its line, as a number that no other trial uses."""
        if "fragment" not in self.fixations:
            return self.line_id
        fragment_codes, _ = pd.factorize(self.fixations["fragment"], sort=True)
        return number_rows(self.file_id, fragment_codes)

    def once(self, compute: Callable[["Gaze"], Result]) -> Result:
        """Work something out once for all the measures that ask for it.

        Args:
            compute: A function that takes this `Gaze`.

        Returns:
            What that function returns.
        """
        if compute not in self._results:
            self._results[compute] = compute(self)
        return self._results[compute]


class RemeasuredGaze(Gaze):
    """The same fixations under other settings, for a search over the feature settings.

    One that is made from another `RemeasuredGaze` shares its `shared` results. See `reuse_across_settings`.
    """

    def __init__(self, gaze: Gaze, settings: FeatureSettings) -> None:
        self.shared: dict[object, Any] = {}
        # This also takes over the cached numbers of trials and lines, and `shared` if the other has it.
        vars(self).update(vars(gaze))
        self.settings = settings
        self._results = {}


def reuse_across_settings(gaze: Gaze, key: object, items: Iterable[Result]) -> Iterable[Result]:
    """Keep lazily computed items for when the same gaze is measured again under other settings.

    The items must depend on no setting but those in the key. A gaze that is measured only once keeps
    nothing, which saves the memory.
    """
    if not isinstance(gaze, RemeasuredGaze):
        return items
    if key not in gaze.shared:
        gaze.shared[key] = list(items)
    return gaze.shared[key]
