"""Each participant's screen, and bringing their gaze onto the one screen that the study has."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from gazeload.importing.notes import note
from gazeload.importing.readers.export import Export
from gazeload.importing.recordings.read_recordings import ReadRecording
from gazeload.io.raw_table import normal_name
from gazeload_base.arrays import Floats
from gazeload_base.errors import InputError, argument
from gazeload_base.findings import Trial, warn
from gazeload_base.wording import some
from gazeload_features.core.trial_runs import rows_by_trial
from gazeload_features.screen.boxes import PLACEMENTS, Size, picture_to_screen

_COLUMNS = ("screen_width", "screen_height", "display_scaling")
# The factors and the shifts, across and down, from the study's screen to a participant's.
Conversion = tuple[Floats, Floats]
UNCHANGED: Conversion = (np.ones(2), np.zeros(2))
# With more of its gaze beyond its edges, a screen is larger than was stated.
_MOST_BEYOND_SCREEN = 0.1


@dataclass(frozen=True)
class Screens:
    """The study's screen, and each participant's size of screen, where known, and display scaling.

    The study's `size` is the user's, or else the commonest. If it `is_assumed`, it is only the usual one on
    which fractions of the screen became pixels.
    """

    size: Size | None
    sizes: dict[str, Size | None]
    scalings: dict[str, float]
    is_assumed: bool = False

    @classmethod
    def of(cls, recordings: list[ReadRecording], stated_scalings: Mapping[str, float]) -> "Screens":
        """Collect the recordings' screens, and choose the study's."""
        sizes: dict[str, Size | None] = {}
        for recording in recordings:
            sizes[recording.participant] = recording.export.screen or sizes.get(recording.participant)
        scalings = {name: stated_scalings.get(name, 1.0) for name in sizes}
        counts = Counter(size for size in sizes.values() if size)
        commonest = max(sorted(counts), key=lambda size: counts[size], default=None)
        study_size = recordings[0].file.options.screen or commonest
        if not study_size:
            usual_screens = (recording.export.usual_screen for recording in recordings)
            usual = next(filter(None, usual_screens), None)
            return cls(usual, sizes, scalings, is_assumed=usual is not None)

        screens = cls(study_size, sizes, scalings)
        if screens.unknown() and any(size != study_size for size in counts):
            width, height = study_size
            warn(
                "screen",
                f"The participants had different screens, and that of {some(screens.unknown(), 12)} is not "
                f"known. It is taken to be the study's, {width}x{height}.",
                "If it was another, add it to the sheet of participants.",
            )
        return screens

    def unknown(self) -> list[str]:
        """List the participants whose screen is not known."""
        return [name for name, size in self.sizes.items() if not size]

    def others(self) -> list[str]:
        """List the participants whose screen or display scaling is not the study's."""
        return [
            name
            for name, size in self.sizes.items()
            if size not in (None, self.size) or self.scalings[name] != 1
        ]

    def other_meanings(self, participant: str) -> list["Screens"]:
        """List what else a scaled display's entry may mean: its size or its gaze may be in scaled pixels."""
        size = self.sizes[participant] or self.size
        scaling = self.scalings[participant]
        if size is None or scaling == 1:
            return []
        meanings = [(_scaled(size, scaling), scaling), (_scaled(size, 1 / scaling), 1.0), (size, 1.0)]
        return [
            replace(
                self, sizes=self.sizes | {participant: size}, scalings=self.scalings | {participant: factor}
            )
            for size, factor in meanings
        ]

    def screenshot_of(self, participant: str, sizes: Collection[Size]) -> tuple[Size, float] | None:
        """Find among screenshots of these sizes that of a participant's screen, and how much it was enlarged.

        A scaled display shows what a smaller screen does. The study's own screen has no scaling.
        """
        size = self.sizes[participant] or self.size
        scaling = self.scalings[participant]
        if size is None:
            return None
        if size in sizes and size != self.size:
            return size, 1.0
        smaller = _scaled(size, 1 / scaling)
        return (smaller, scaling) if smaller in sizes or smaller == self.size else None

    def conversion(
        self, participant: str, by_screenshot: Mapping[Size, Conversion], placement: str | None
    ) -> Conversion | None:
        """Find the conversion to a participant's screen: by its screenshot, or else by the `placement`."""
        screenshot = self.screenshot_of(participant, by_screenshot)
        if screenshot:
            size, enlargement = screenshot
            factors, shifts = by_screenshot.get(size, UNCHANGED)
            return factors * enlargement, shifts * enlargement
        if placement and self.size:
            size = self.sizes[participant] or self.size
            return picture_to_screen(self.size, size, placement, self.scalings[participant])
        return None

    def describe_others(self, participants: Collection[str]) -> tuple[str, str]:
        """Say that these participants had another screen, and name the options that convert their gaze."""
        options = f"{argument('Stimuli.placement')} ({', '.join(PLACEMENTS)})"
        if self.size is None:
            options += f" and {argument('Reading.screen')}"
        return f"These had another screen or display scaling: {some(participants)}.", options


def adopt_stated_screens(
    recordings: list[ReadRecording], participants: pd.DataFrame | None
) -> dict[str, float]:
    """Give each recording the screen that the table of participants states, and return their scalings.

    This comes before all else, as fractions, degrees and lines all depend on the screen.
    """
    stated = _stated_screens(participants)
    scalings = stated["display_scaling"].dropna().to_dict()
    for participant, (width, height, _) in stated.dropna(subset=list(_COLUMNS[:2])).iterrows():
        exports = [recording.export for recording in recordings if recording.participant == participant]
        size = int(width), int(height)
        enlarged = _scaled(size, scalings.get(participant, 1))
        if enlarged != size and any(_needs_larger_screen(export, size, enlarged) for export in exports):
            note(
                "assumed",
                f"The gaze of {participant} is on {enlarged[0]}x{enlarged[1]} pixels, so the size that is "
                "stated counts the larger pixels of the display scaling.",
            )
            size = enlarged
        for export in exports:
            export.screen = size
    return scalings


def _needs_larger_screen(export: Export, size: Size, enlarged: Size) -> bool:
    """Tell whether an export states the enlarged screen, or has much gaze that only lies on that."""
    if export.screen == enlarged:
        return True
    table = export.tables()[0]
    x, y = (table.filter(regex=f"^{axis}(_|$)").mean(axis=1) for axis in "xy")
    is_beyond = (x > size[0]) | (y > size[1])
    is_on_enlarged = (x <= enlarged[0]) & (y <= enlarged[1])
    return bool((is_beyond & is_on_enlarged).sum() > _MOST_BEYOND_SCREEN * x.count())


def _scaled(size: Size, factor: float) -> Size:
    return round(size[0] * factor), round(size[1] * factor)


def on_one_screen(table: pd.DataFrame, conversions: Mapping[Trial, Conversion]) -> pd.DataFrame:
    """Bring the x and y of the trials that have a conversion onto the study's screen."""
    if not conversions or not {"x", "y"} <= set(table):
        return table
    points = table[["x", "y"]].to_numpy(dtype=float, copy=True)
    for trial, rows in rows_by_trial(table).items():
        if trial in conversions:
            factors, shifts = conversions[trial]
            points[rows] = ((points[rows] - shifts) / factors).round(3)
    return table.assign(x=points[:, 0], y=points[:, 1])


def _stated_screens(participants: pd.DataFrame | None) -> pd.DataFrame:
    """Read each participant's width, height and scaling. A scaling may be written as 1.25, 125 or 125%."""
    if participants is None:
        return pd.DataFrame(columns=_COLUMNS, dtype=float)
    cells = participants.set_index("participant").rename(columns=normal_name).filter(_COLUMNS)
    numbers = pd.DataFrame(np.nan, cells.index, _COLUMNS)
    for name in cells:
        texts = cells[name].astype("str").str.rstrip("% ").str.replace(",", ".")
        numbers[name] = pd.to_numeric(texts, "coerce").astype(float)
        wrong = cells.index[cells[name].notna() & ~(numbers[name] > 0)]
        if len(wrong):
            table_name = participants.attrs["name"]
            raise InputError(f"{table_name}: the {name} of {some(wrong)} is not a number above 0.")
    scaling = numbers["display_scaling"]
    return numbers.assign(display_scaling=scaling.where(scaling < 10, scaling / 100))
