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
from gazeload_features.screen.boxes import PLACEMENTS, Size, shown_at

_COLUMNS = ("screen_width", "screen_height", "display_scaling")
# The factors and the shifts, across and down, from the study's screen to a participant's.
Conversion = tuple[Floats, Floats]


@dataclass(frozen=True)
class Screens:
    """The study's screen, and the size and display scaling of each participant whose own is known.

    The study's `size` is the user's, or else the commonest. If it `is_assumed`, it is only the usual one on
    which fractions of the screen became pixels.
    """

    size: Size | None
    own: dict[str, tuple[Size | None, float]]
    is_assumed: bool = False

    @classmethod
    def of(cls, recordings: list[ReadRecording], sheet: pd.DataFrame | None) -> "Screens":
        stated, own = _stated(sheet), dict[str, tuple[Size | None, float]]()
        for one in recordings:
            width, height, scaling = stated.reindex([one.participant]).to_numpy()[0]
            size = one.export.screen if np.isnan(width + height) else (int(width), int(height))
            # Fractions are already on the screen that the user gave, or else on the usual one.
            if one.export.usual_screen and not one.export.screen:
                size, scaling = None, np.nan
            own[one.participant] = size, float(np.nan_to_num(scaling, nan=1))
        sizes = Counter(size for size, _ in own.values() if size)
        if size := recordings[0].file.options.screen or max(
            sorted(sizes), key=sizes.__getitem__, default=None
        ):
            if len({*sizes, size}) > 1 and (
                unknown := [name for name, (known, _) in own.items() if not known]
            ):
                warn(
                    "screen",
                    f"The participants had different screens, and that of {some(unknown, 12)} is not known. "
                    f"It is taken to be the study's, {size[0]}x{size[1]}.",
                    "If it was another, add it to the sheet of participants.",
                )
            return cls(size, own)
        usual = next(filter(None, (one.export.usual_screen for one in recordings)), None)
        return cls(usual, own, usual is not None)

    def others(self) -> list[str]:
        """Those whose screen or display scaling is not the study's."""
        return [
            name
            for name, (size, scaling) in self.own.items()
            if size not in (None, self.size) or scaling != 1
        ]

    def conversions(
        self, trials: list[Trial], placement: str | None, have_lines: bool
    ) -> dict[Trial, Conversion]:
        """For the trials that were on another screen. If they `have_lines`, that has to be settled."""
        others = set(self.others())
        if not (moved := [trial for trial in trials if trial[0] in others]):
            return {}
        names = some(dict.fromkeys(name for name, _ in moved))
        if placement and self.size:
            note(
                "read",
                f"Gaze is brought onto the study's screen of {self.size[0]}x{self.size[1]} for {names}.",
            )
            return {
                (name, task): shown_at(
                    self.size, self.own[name][0] or self.size, placement, self.own[name][1]
                )
                for name, task in moved
            }
        needed = f"{argument('Stimuli.placement')} ({', '.join(PLACEMENTS)})"
        needed += f" and {argument('Reading.screen')}" * (self.size is None)
        doubt = f"These had another screen or display scaling: {names}."
        if have_lines:
            raise InputError(f"{doubt} Their lines depend on where the code was, so give {needed}.")
        note("assumed", f"{doubt} Their pixels are used as they are. To convert them, give {needed}.")
        return {}


def on_one_screen(table: pd.DataFrame, conversions: Mapping[Trial, Conversion]) -> pd.DataFrame:
    if not conversions or not {"x", "y"} <= set(table):
        return table
    points = table[["x", "y"]].to_numpy(dtype=float, copy=True)
    for trial, rows in rows_by_trial(table).items():
        if trial in conversions:
            factors, shifts = conversions[trial]
            points[rows] = ((points[rows] - shifts) / factors).round(3)
    return table.assign(x=points[:, 0], y=points[:, 1])


def _stated(sheet: pd.DataFrame | None) -> pd.DataFrame:
    """Each participant's width, height and scaling. A scaling may be written as 1.25, 125 or 125%."""
    if sheet is None:
        return pd.DataFrame(columns=_COLUMNS, dtype=float)
    cells = sheet.set_index("participant").rename(columns=normal_name).filter(_COLUMNS)
    numbers = cells.astype("str").apply(
        lambda one: pd.to_numeric(one.str.rstrip("% ").str.replace(",", "."), "coerce")
    )
    for name in cells:
        if len(wrong := cells.index[cells[name].notna() & ~(numbers[name] > 0)]):
            raise InputError(f"{sheet.attrs['name']}: the {name} of {some(wrong)} is not a number above 0.")
    numbers = numbers.reindex(columns=_COLUMNS).astype(float)
    scaling = numbers["display_scaling"]
    return numbers.assign(display_scaling=scaling.where(scaling < 10, scaling / 100))
