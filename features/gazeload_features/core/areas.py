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
from gazeload_features.core.counting import TIME_ORDER, with_off_code_counts
from gazeload_features.core.extraction import compute_measure
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.levels import AREA, TRIAL_KEYS
from gazeload_features.core.recording import Recording
from gazeload_features.core.registry import Measure, registered_measures
from gazeload_features.core.settings import FeatureSettings
from gazeload_features.core.signal_quality import without_useless_pupil
from gazeload_features.syntax.structure import source_keys

_ELSEWHERE = "elsewhere"
_COLUMN_LIMITS = ["first_column", "last_column"]


def area_table(recording: Recording, areas: pd.DataFrame, settings: FeatureSettings) -> pd.DataFrame:
    """Measure the gaze in each area.

    There is a row for each trial with gaze on the code and each area of its task, whether seen or not.
    """
    fixations = _fixations_on_code(recording)
    inputs = recording.inputs()
    samples = without_useless_pupil(recording.samples, settings.pupil)
    code = replace(recording.code, ignored_lines=None)

    tables = []
    for area, ranges in areas.groupby(AREA, sort=False):
        of_tasks = fixations[fixations["task"].isin(ranges["task"])].reset_index(drop=True)
        if of_tasks.empty:
            continue
        of_tasks = of_tasks.assign(in_area=_smallest_range(of_tasks, ranges) >= 0)
        gaze = Gaze(Recording(of_tasks, samples, code), settings, AREA)
        tables.append(_measure_area(area, gaze, inputs))
    if not tables:
        return pd.DataFrame()

    table = pd.concat(tables).sort_values(TRIAL_KEYS, kind="stable", ignore_index=True)
    unseen = [area for area, counts in table.groupby(AREA)["fixations"] if not counts.any()]
    if unseen:
        warn("areas", f"Nobody looked at the area {some(unseen)}.", "Check its lines and its file.")
    return table


def transition_table(recording: Recording, areas: pd.DataFrame) -> pd.DataFrame:
    """Count each trial's direct moves from one area to another. Where areas overlap, the smallest counts."""
    fixations = _fixations_on_code(recording)
    fixations = fixations[fixations["task"].isin(areas["task"])].reset_index(drop=True)
    # The position -1, of a fixation in no range, picks the last name.
    names = np.array([*areas[AREA], _ELSEWHERE], dtype=object)
    fixated_areas = names[_smallest_range(fixations, areas)]

    trial = fixations.groupby(TRIAL_KEYS).ngroup().to_numpy()
    moves = fixations[TRIAL_KEYS].assign(from_area=previous(fixated_areas, trial), to_area=fixated_areas)
    changes_area = moves["from_area"] != moves["to_area"]
    transitions = moves[follows_directly(fixations, trial) & changes_area]
    return transitions.groupby(list(transitions)).size().rename("transitions").reset_index()


def area_columns() -> dict[str, tuple[Measure, str]]:
    """List the columns of figures in the table of areas, each with its measure and its statistic."""
    columns = {}
    for measure in registered_measures():
        if AREA not in measure.levels:
            continue
        for statistic in measure.statistics:
            name = f"{measure.name}_{statistic}" if len(measure.statistics) > 1 else measure.name
            columns[name] = measure, statistic
    return columns


def measurable_areas(areas: pd.DataFrame, fixations: pd.DataFrame) -> pd.DataFrame:
    """Drop the areas that end within a line, in tasks whose fixations have no column.

    Such an area would get the gaze on the whole line. The result always has both limits of the columns.
    """
    absent_limits = [name for name in _COLUMN_LIMITS if name not in areas]
    areas = areas.reindex(columns=[*areas, *absent_limits])

    tasks_with_columns = []
    if "column" in fixations:
        tasks_with_columns = fixations.loc[fixations["column"].notna(), "task"].unique()
    needs_columns = areas[_COLUMN_LIMITS].notna().any(axis=1)
    is_unmeasurable = needs_columns & ~areas["task"].isin(tasks_with_columns)
    # One such range takes its whole area with it.
    return areas[~is_unmeasurable.groupby([areas["task"], areas[AREA]]).transform("any")]


def follows_directly(fixations: pd.DataFrame, trial: Ints) -> Bools:
    """Flag the fixations that follow the row before in the same trial, with no look off the code between."""
    off_code_before = previous(fixations["off_code_after"].to_numpy(), trial)
    return ~starts_run(trial) & (off_code_before == 0)


def _measure_area(area: str, gaze: Gaze, inputs: set[str]) -> pd.DataFrame:
    """Compute one area's row for each trial, with the measures whose inputs are present."""
    table = gaze.fixations.loc[starts_run(gaze.trial), TRIAL_KEYS].reset_index(drop=True)
    table[AREA] = area
    for column, (measure, statistic) in area_columns().items():
        if inputs.issuperset(measure.inputs):
            values_by_trial = pd.Series(compute_measure(measure, gaze)).groupby(gaze.trial)
            table[column] = values_by_trial.agg("first" if statistic == "value" else statistic)
    return table


def _fixations_on_code(recording: Recording) -> pd.DataFrame:
    """Select the fixations that have a line. Ignored lines count, as the user has said what an area holds."""
    fixations = recording.fixations.sort_values(TIME_ORDER, ignore_index=True)
    fixations["trial_onset_ms"] = fixations.groupby(TRIAL_KEYS)["onset_ms"].transform("min")
    on_code = fixations.dropna(subset="line").astype({"line": "int64"}).reset_index(drop=True)
    return with_off_code_counts(on_code, fixations)


def _smallest_range(fixations: pd.DataFrame, ranges: pd.DataFrame) -> Ints:
    """Find the position of the smallest range that holds each fixation, or -1 where none does."""
    ranges = ranges.reset_index(drop=True)
    sizes = pd.DataFrame(
        {
            "lines": ranges["last_line"] - ranges["first_line"],
            "columns": ranges["last_column"] - ranges["first_column"],
        }
    )
    largest_first = sizes.sort_values(["lines", "columns"], kind="stable").index[::-1]

    keys = source_keys(fixations)
    rows_by_source = {source: rows.index for source, rows in fixations.groupby(keys)}
    all_lines, all_columns = fixations.reindex(columns=["line", "column"]).to_numpy(dtype=float).T

    # Each range overwrites the larger ones before it.
    positions = np.full(len(fixations), -1)
    for span in ranges.loc[largest_first].itertuples():
        source = tuple(getattr(span, key) for key in keys)
        rows = rows_by_source.get(source, [])
        lines = all_lines[rows]
        columns = np.floor(all_columns[rows])
        is_on_its_lines = (span.first_line <= lines) & (lines <= span.last_line)
        is_after_start = (
            (lines > span.first_line) | (columns >= span.first_column) | np.isnan(span.first_column)
        )
        is_before_end = (lines < span.last_line) | (columns <= span.last_column) | np.isnan(span.last_column)
        is_inside = is_on_its_lines & is_after_start & is_before_end
        positions[rows] = np.where(is_inside, span.Index, positions[rows])
    return positions
