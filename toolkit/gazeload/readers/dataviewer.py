"""Fixation reports of EyeLink Data Viewer."""

from collections.abc import Sequence

import pandas as pd

from gazeload.errors import InputError
from gazeload.tables.raw import RawTable, name_lookup
from gazeload.tables.reading import parse_text

_KEYS = {"participant": "RECORDING_SESSION_LABEL", "trial": "TRIAL_INDEX"}
_DURATION, _ORDER = "CURRENT_FIX_DURATION", "CURRENT_FIX_INDEX"
_NUMBERS = {
    "onset_ms": "CURRENT_FIX_START",
    "duration_ms": _DURATION,
    "x": "CURRENT_FIX_X",
    "y": "CURRENT_FIX_Y",
    "pupil": "CURRENT_FIX_PUPIL",
}
# An area's id and its label. The nearest area comes first, as it also serves fixations between boxes.
_AREAS = [
    ("CURRENT_FIX_NEAREST_INTEREST_AREA", "CURRENT_FIX_NEAREST_INTEREST_AREA_LABEL"),
    ("CURRENT_FIX_INTEREST_AREA_ID", "CURRENT_FIX_INTEREST_AREA_LABEL"),
]
_REMEDY = "Export a fixation report from Data Viewer with that variable."


def read_fixation_report(content: bytes, name: str, variables: Sequence[str] = ()) -> pd.DataFrame:
    """One row per fixation, in the order of each trial.

    It has participant, trial, duration_ms and the trial `variables` as text, and where the report has them
    onset_ms, x, y, pupil, area and word.
    """
    known = [*_KEYS.values(), *_NUMBERS.values(), _ORDER, *(one for pair in _AREAS for one in pair)]
    raw = parse_text(content, name, name_lookup([*known, *variables], {}), unescaped_quotes=True)
    raw.require([*_KEYS.values(), _DURATION, *variables], _REMEDY)
    if raw.frame.empty:
        raise InputError(f"{name} has a header but no fixations. Export it again.")
    table = pd.DataFrame(
        {ours: _value(raw, theirs) for ours, theirs in _KEYS.items()}
        | {ours: raw.numbers(theirs) for ours, theirs in _NUMBERS.items() if theirs in raw}
        | _areas(raw)
        | {variable: _value(raw, variable) for variable in variables}
    )
    for ours, theirs in {**_KEYS, "duration_ms": _DURATION}.items():
        raw.reject(table[ours].isna(), theirs, "has no value, but every fixation needs one. Remove the row.")
    raw.reject(table["duration_ms"] <= 0, _DURATION, "is not a duration above 0. Correct or remove the row.")
    if _ORDER not in raw:
        return table
    order = raw.numbers(_ORDER)
    raw.reject_duplicates(table[list(_KEYS)].assign(fixation=order), "Export each recording once.")
    trial = table.groupby(list(_KEYS), sort=False).ngroup()
    return table.loc[pd.DataFrame({"trial": trial, "order": order}).sort_values(["trial", "order"]).index]


def onsets_from_durations(report: pd.DataFrame) -> pd.Series:
    """Each fixation starts where the one before it ends, so saccades and blinks take no time."""
    return report.groupby(list(_KEYS))["duration_ms"].cumsum() - report["duration_ms"]


def _value(raw: RawTable, column: str) -> pd.Series:
    cells = raw.text(column)
    return cells.where(cells != ".")


def _areas(raw: RawTable) -> dict[str, pd.Series]:
    for number, label in _AREAS:
        if number in raw:
            area = raw.numbers(number)
            # A full stop is a word as well as the mark of a missing value, and only the id tells which.
            return {"area": area} | ({"word": raw.text(label).where(area.notna())} if label in raw else {})
    return {}
