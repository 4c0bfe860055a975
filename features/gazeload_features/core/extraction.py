"""Extracting a feature table from a recording.

The steps are: choose the fixations that count, compute each measure for every one of them, and aggregate
those values by the rows of the level.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from gazeload_base.arrays import Bools, Floats
from gazeload_base.errors import InputError
from gazeload_base.findings import notice, warn
from gazeload_base.wording import some, trials_in
from gazeload_features.core.counting import fixations_that_count, with_off_code_counts
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.levels import check_level, key_columns
from gazeload_features.core.recording import SAMPLE_INPUTS, SOURCE_INPUT, Recording, describe_input
from gazeload_features.core.registry import Measure, registered_measures
from gazeload_features.core.settings import FeatureSettings
from gazeload_features.core.signal_quality import off_the_clock, without_useless_pupil
from gazeload_features.core.trial_runs import rows_by_trial

# A function that runs jobs, perhaps on several workers, and returns their results in order.
Spread = Callable[[Sequence[Callable[[], Any]]], list[Any]]

_TRIALS_PER_JOB = 16


def extract(
    recording: Recording,
    level: str,
    settings: FeatureSettings | None = None,
    required: Collection[str] | None = None,
    spread: Spread | None = None,
) -> pd.DataFrame:
    """Compute the feature table of a recording.

    Args:
        recording: The trials to measure.
        level: What a row stands for: a fixation, or a line, fragment or trial that was looked at.
        settings: The windows and thresholds of the measures.
        required: The keys of the measures to compute, such as `pupil__size_mean`. It is an error if one of
            them can't be computed. The default is every measure of the level whose inputs are present.
        spread: Runs the jobs, each of which measures a few trials. By default, all are measured at once.

    Returns:
        The level's key columns and the features, sorted by the key.
    """
    gaze = prepare_gaze(recording, level, settings or FeatureSettings())
    inputs = recording.inputs()
    if required is None:
        return compute_features(gaze, _available_measures(level, inputs), spread)
    return compute_features(gaze, _required_measures(level, inputs, required), spread)


def prepare_gaze(recording: Recording, level: str, settings: FeatureSettings) -> Gaze:
    """Prepare what the measures are given: the fixations that count, and the usable samples."""
    check_level(level)
    inputs = recording.inputs()
    fixations = fixations_that_count(recording, level, inputs)
    if level == "trial" and "line" in inputs:
        fixations = with_off_code_counts(fixations, recording.fixations)
    samples = without_useless_pupil(recording.samples, settings.pupil)
    return Gaze(replace(recording, fixations=fixations, samples=samples), settings, level)


def compute_features(gaze: Gaze, measures: list[Measure], spread: Spread | None = None) -> pd.DataFrame:
    """Compute these measures, and aggregate them into the feature table of the gaze's level."""
    if spread:
        jobs = [partial(_value_table, measures, batch) for batch in _batches_of_trials(gaze)]
        values = pd.concat(spread(jobs), ignore_index=True)
    else:
        values = _value_table(measures, gaze)

    lacks_input = _find_missing_inputs(values, measures, gaze)
    _drop_values_off_the_clock(values, lacks_input, measures, gaze)

    keys = gaze.fixations[key_columns(gaze.level, gaze.fixations.columns)]
    if gaze.level == "fixation":
        return pd.concat([keys, values.add_suffix("__value")], axis=1)
    return _aggregate(keys, values, lacks_input, measures, gaze.level)


def compute_measure(measure: Measure, gaze: Gaze) -> Floats:
    """Compute one measure for each fixation. An infinite value counts as missing."""
    values = np.asarray(measure.compute(gaze), dtype=float)
    if values.shape != (len(gaze.fixations),):
        raise InputError(
            f"The measure '{measure.key}' must return one number for each of the {len(gaze.fixations):,} "
            f"fixations, but returned the shape {values.shape}."
        )
    return np.where(np.isinf(values), np.nan, values)


def _available_measures(level: str, inputs: set[str]) -> list[Measure]:
    """Select the level's measures whose inputs are present, and give notice of those that are left out."""
    measures = []
    for measure in registered_measures():
        if level not in measure.levels:
            continue
        # A stand-in is not missed: it is left out in silence, both if it is not needed and if it can't serve.
        is_stand_in = measure.instead_of is not None
        if is_stand_in and (measure.instead_of in inputs or not inputs.issuperset(measure.inputs)):
            continue
        measures.append(measure)

    for name in _absent_inputs(measures, inputs):
        affected = [measure.key for measure in measures if name in measure.inputs]
        notice(f"Left out for lack of {describe_input(name)}: {some(affected)}.")
    return [measure for measure in measures if inputs.issuperset(measure.inputs)]


def _required_measures(level: str, inputs: set[str], keys: Collection[str]) -> list[Measure]:
    """Select the measures with these keys, and refuse if one is unknown or lacks an input."""
    of_level = [measure for measure in registered_measures() if level in measure.levels]
    measures = [measure for measure in of_level if measure.key in keys]

    unknown = sorted(set(keys) - {measure.key for measure in measures})
    if unknown:
        raise InputError(
            f"These measures are needed but not registered at the {level} level: {some(unknown)}. "
            "Load the code that registers them, or give a feature table."
        )
    absent = _absent_inputs(measures, inputs)
    if absent:
        affected = [measure.key for measure in measures if not inputs.issuperset(measure.inputs)]
        raise InputError(
            f"The data lack {' and '.join(map(describe_input, absent))}, needed for {some(affected)}. "
            "Add that input, or use a model that was trained without it."
        )
    return measures


def _absent_inputs(measures: list[Measure], inputs: set[str]) -> list[str]:
    needed = {name for measure in measures for name in measure.inputs}
    return sorted(needed - inputs)


def _batches_of_trials(gaze: Gaze) -> Iterator[Gaze]:
    """Split the gaze into batches of whole trials. No value changes, as each depends on its trial alone."""
    trials = list(rows_by_trial(gaze.fixations))
    sample_rows = {} if gaze.samples is None else rows_by_trial(gaze.samples)
    for first in range(0, len(trials), _TRIALS_PER_JOB):
        stop = first + _TRIALS_PER_JOB
        is_in_batch = (gaze.trial >= first) & (gaze.trial < stop)
        fixations = gaze.fixations[is_in_batch].reset_index(drop=True)
        samples = None
        if gaze.samples is not None:
            positions = [sample_rows.get(trial, slice(0)) for trial in trials[first:stop]]
            samples = pd.concat([gaze.samples.iloc[rows] for rows in positions])
        yield Gaze(Recording(fixations, samples, gaze.code), gaze.settings, gaze.level)


def _value_table(measures: list[Measure], gaze: Gaze) -> pd.DataFrame:
    """Compute a table with a row for each fixation and a column for each measure."""
    columns = {measure.key: compute_measure(measure, gaze) for measure in measures}
    return _float_table(columns, len(gaze.fixations))


def _find_missing_inputs(values: pd.DataFrame, measures: list[Measure], gaze: Gaze) -> dict[str, Bools]:
    """Find the trials whose samples or code gave no value at all, and warn of them.

    Returns:
        For each measure that is made from samples or code, whether each fixation belongs to such a trial.
    """
    lacks_input = {}
    for name in (*SAMPLE_INPUTS, SOURCE_INPUT):
        keys = [measure.key for measure in measures if name in measure.inputs]
        if not keys:
            continue
        has_value = ~np.isnan(values[keys].to_numpy()).all(axis=1)
        is_empty_trial = np.bincount(gaze.trial, weights=has_value) == 0
        is_lacking = is_empty_trial[gaze.trial]
        for key in keys:
            lacks_input[key] = is_lacking
        if is_lacking.any():
            message = f"It has nothing usable in {describe_input(name)}."
            remedy = f"The measures made from {describe_input(name)} are missing there."
            warn("no_input", message, remedy, trials_in(gaze.fixations[is_lacking]))
    return lacks_input


def _drop_values_off_the_clock(
    values: pd.DataFrame, lacks_input: dict[str, Bools], measures: list[Measure], gaze: Gaze
) -> None:
    """Treat the fixations on another clock than the samples as having none. Both tables change in place."""
    keys = [measure.key for measure in measures if set(measure.inputs) & set(SAMPLE_INPUTS)]
    if not keys or gaze.samples is None:
        return
    is_off = off_the_clock(gaze.fixations, gaze.samples)
    if is_off.any():
        values.loc[is_off, keys] = np.nan
        for key in keys:
            lacks_input[key] = lacks_input[key] | is_off


def _aggregate(
    keys: pd.DataFrame,
    values: pd.DataFrame,
    lacks_input: dict[str, Bools],
    measures: list[Measure],
    level: str,
) -> pd.DataFrame:
    """Take each measure's statistics over the fixations that share a key."""
    row_of_fixation = keys.groupby(list(keys.columns)).ngroup().to_numpy()
    _, first_fixations = np.unique(row_of_fixation, return_index=True)
    values_by_row = values.groupby(row_of_fixation)

    @cache
    def of_all_measures(statistic: str) -> Floats:
        """Take one statistic of all measures at once. The result has the shape (rows, measures)."""
        if statistic == "value":
            return values_by_row.first().to_numpy()
        return values_by_row.agg(statistic).to_numpy()

    features = {}
    for position, measure in enumerate(measures):
        for statistic in measure.statistics_at(level):
            column = of_all_measures(statistic)[:, position]
            if statistic == "sum" and measure.key in lacks_input:
                # An empty sum is 0, but an absent input must not pass for one.
                fixations_with_input = np.bincount(row_of_fixation, weights=~lacks_input[measure.key])
                column = np.where(fixations_with_input == 0, np.nan, column)
            features[f"{measure.key}__{statistic}"] = column

    row_keys = keys.iloc[first_fixations].reset_index(drop=True)
    return pd.concat([row_keys, _float_table(features, len(row_keys))], axis=1)


def _float_table(columns: dict[str, Floats], length: int) -> pd.DataFrame:
    """Join columns into a table of one block, which pandas handles many times faster than separate ones."""
    block = np.reshape(list(columns.values()), (-1, length))
    return pd.DataFrame(block.T, columns=list(columns), copy=False)
