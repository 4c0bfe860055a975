"""Areas of interest: named ranges of the code, which may overlap and recur, and the gaze within them.

A table of areas has task, area, first_line and last_line, and may have first_column and last_column. It has
`file` exactly when the fixations have it. A range runs from its first place to its last, as a selection in an
editor does, and an area may have several ranges.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from gazeload_base.arrays import Bools, Ints, previous, starts_run
from gazeload_base.findings import warn
from gazeload_base.wording import some
from gazeload_features.core.counting import with_departures
from gazeload_features.core.extraction import values_of
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.levels import AREA, TRIAL_KEYS
from gazeload_features.core.recording import Recording
from gazeload_features.core.registry import Measure, registered_measures
from gazeload_features.core.settings import FeatureSettings
from gazeload_features.core.signal_quality import without_useless_pupil
from gazeload_features.syntax.structure import source_keys

ELSEWHERE = "elsewhere"
COLUMN_LIMITS = ["first_column", "last_column"]


def area_columns() -> dict[str, tuple[Measure, str]]:
    """Each column of figures in the table of areas, with its measure and its statistic."""
    return {
        one.name + f"_{statistic}" * (len(one.statistics) > 1): (one, statistic)
        for one in registered_measures()
        if AREA in one.levels
        for statistic in one.statistics
    }


def measurable(areas: pd.DataFrame, fixations: pd.DataFrame) -> pd.DataFrame:
    """Without the fixations' columns, a part of a line would get the gaze on the whole of it."""
    areas = areas.reindex(columns=list(dict.fromkeys([*areas, *COLUMN_LIMITS])))
    with_columns = fixations.loc[fixations.reindex(columns=["column"])["column"].notna(), "task"].unique()
    is_unknown = areas[COLUMN_LIMITS].notna().any(axis=1) & ~areas["task"].isin(with_columns)
    return areas[~is_unknown.groupby([areas["task"], areas[AREA]]).transform("any")]


def area_table(recording: Recording, areas: pd.DataFrame, settings: FeatureSettings) -> pd.DataFrame:
    """A row for each trial with gaze on the code and each area of its task, whether that was seen or not."""
    fixations, inputs = _on_code(recording), recording.inputs()
    code, parts = replace(recording.code, ignored_lines=None), []
    columns = {name: one for name, one in area_columns().items() if inputs.issuperset(one[0].inputs)}
    samples = without_useless_pupil(recording.samples, settings.pupil)
    for name, ranges in areas.groupby(AREA, sort=False):
        own = fixations[fixations["task"].isin(ranges["task"])].reset_index(drop=True)
        if len(own):
            own = own.assign(in_area=_innermost(own, ranges) >= 0)
            gaze = Gaze(Recording(own, samples, code), settings, AREA)
            figures = {
                column: pd.Series(values_of(measure, gaze))
                .groupby(gaze.trial)
                .agg("first" if statistic == "value" else statistic)
                for column, (measure, statistic) in columns.items()
            }
            trials = own.loc[starts_run(gaze.trial), TRIAL_KEYS].reset_index(drop=True)
            parts.append(trials.assign(**{AREA: name}, **figures))
    if not parts:
        return pd.DataFrame()
    table = pd.concat(parts).sort_values(TRIAL_KEYS, kind="stable", ignore_index=True)
    if unseen := [name for name, own in table.groupby(AREA)["fixations"] if not own.any()]:
        warn("areas", f"Nobody looked at the area {some(unseen)}.", "Check its lines and its file.")
    return table


def transition_table(recording: Recording, areas: pd.DataFrame) -> pd.DataFrame:
    """How often the eyes went from one area straight to another. Where areas overlap, the smallest counts."""
    fixations = _on_code(recording)
    fixations = fixations[fixations["task"].isin(areas["task"])].reset_index(drop=True)
    names = np.array([*areas[AREA], ELSEWHERE], dtype=object)[_innermost(fixations, areas)]
    trial = fixations.groupby(TRIAL_KEYS).ngroup().to_numpy()
    moves = fixations[TRIAL_KEYS].assign(from_area=previous(names, trial), to_area=names)
    moves = moves[follows_directly(fixations, trial) & (moves["from_area"] != moves["to_area"])]
    return moves.groupby(list(moves)).size().rename("transitions").reset_index()


def follows_directly(fixations: pd.DataFrame, trial: Ints) -> Bools:
    """Whether the row before is the trial's previous fixation, with no look away from the code between."""
    return ~starts_run(trial) & (previous(fixations["off_code_after"].to_numpy(), trial) == 0)


def _on_code(recording: Recording) -> pd.DataFrame:
    """Ignored lines count here, as the user has said what an area holds."""
    everything = recording.fixations.sort_values([*TRIAL_KEYS, "onset_ms"], ignore_index=True)
    everything["trial_onset_ms"] = everything.groupby(TRIAL_KEYS)["onset_ms"].transform("min")
    kept = everything.dropna(subset="line").astype({"line": "int64"}).reset_index(drop=True)
    return with_departures(kept, everything)


def _innermost(fixations: pd.DataFrame, ranges: pd.DataFrame) -> Ints:
    """For each fixation, the position of the smallest range that holds it, or -1."""
    lines, columns = fixations.reindex(columns=["line", "column"]).to_numpy(dtype=float).T
    ranges, keys = ranges.reset_index(drop=True), source_keys(fixations)
    sizes = ranges.eval("last_line - first_line").to_frame("lines")
    sizes["columns"] = ranges["last_column"] - ranges["first_column"]
    rows_of, found = {place: own.index for place, own in fixations.groupby(keys)}, np.full(len(lines), -1)
    for one in ranges.loc[sizes.sort_values(list(sizes), kind="stable").index[::-1]].itertuples():
        rows = rows_of.get(tuple(getattr(one, key) for key in keys), [])
        line, column = lines[rows], np.floor(columns[rows])
        has_begun = (line > one.first_line) | (column >= one.first_column) | np.isnan(one.first_column)
        goes_on = (line < one.last_line) | (column <= one.last_column) | np.isnan(one.last_column)
        is_inside = (one.first_line <= line) & (line <= one.last_line) & has_begun & goes_on
        found[rows] = np.where(is_inside, one.Index, found[rows])
    return found
