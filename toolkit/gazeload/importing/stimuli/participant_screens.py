"""Each participant's screen, and bringing their gaze onto the one screen that the study has."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gazeload.importing.notes import note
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
    def of(cls, recordings: list[ReadRecording], participants: pd.DataFrame | None) -> "Screens":
        """Find the screens in the table of participants, or else in the recordings."""
        stated = _stated_screens(participants)
        sizes = {}
        scalings = {}
        for recording in recordings:
            sizes[recording.participant], scalings[recording.participant] = _screen_of(recording, stated)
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

    def conversions(
        self, trials: list[Trial], placed_trials: list[Trial], placement: str | None
    ) -> dict[Trial, Conversion]:
        """Find the conversion for each of these trials that was on another screen.

        That takes a `placement`. Without one, it is an error if such a trial's lines come from its pixels.
        """
        others = set(self.others())
        moved = [(participant, task) for participant, task in trials if participant in others]
        if not moved:
            return {}
        names = some(dict.fromkeys(participant for participant, _ in moved))
        if placement and self.size:
            width, height = self.size
            note("read", f"Gaze is brought onto the study's screen of {width}x{height} for {names}.")
            return {
                (name, task): picture_to_screen(
                    self.size, self.sizes[name] or self.size, placement, self.scalings[name]
                )
                for name, task in moved
            }
        needed = f"{argument('Stimuli.placement')} ({', '.join(PLACEMENTS)})"
        if self.size is None:
            needed += f" and {argument('Reading.screen')}"
        problem = f"These had another screen or display scaling: {names}."
        if set(moved) & set(placed_trials):
            raise InputError(f"{problem} Their lines depend on where the code was, so give {needed}.")
        note("assumed", f"{problem} Their pixels are used as they are. To convert them, give {needed}.")
        return {}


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


def _screen_of(recording: ReadRecording, stated: pd.DataFrame) -> tuple[Size | None, float]:
    """Find the size and the display scaling of the screen that a recording's pixels are on."""
    export = recording.export
    # Fractions are already on the screen that the user gave, or else on the usual one.
    if export.usual_screen and not export.screen:
        return None, 1.0
    width, height, scaling = stated.reindex([recording.participant]).to_numpy()[0]
    size = export.screen if np.isnan(width + height) else (int(width), int(height))
    return size, float(np.nan_to_num(scaling, nan=1))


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
