"""From a recording to a feature table at one level."""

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
from gazeload_features.core.counting import fixations_that_count, with_departures
from gazeload_features.core.gaze import Gaze
from gazeload_features.core.levels import check_level, key_columns
from gazeload_features.core.recording import SAMPLE_INPUTS, SOURCE_INPUT, Recording, describe_input
from gazeload_features.core.registry import Measure, registered_measures
from gazeload_features.core.settings import FeatureSettings
from gazeload_features.core.signal_quality import off_the_clock, without_useless_pupil
from gazeload_features.core.trial_runs import rows_by_trial

Spread = Callable[[Sequence[Callable[[], Any]]], list[Any]]
_TRIALS_IN_A_JOB = 16


def extract(
    recording: Recording,
    level: str,
    settings: FeatureSettings | None = None,
    required: Collection[str] | None = None,
    spread: Spread | None = None,
) -> pd.DataFrame:
    """One row for each fixation, line, fragment or trial that was looked at, sorted by its key.

    By default every measure of the level is computed, and those whose input is absent are left out with a
    notice. With `required` (keys such as `pupil__size_mean`), exactly those are, or it is an error.
    `spread` runs the jobs that each compute the measures of some trials.
    """
    gaze, inputs = gaze_of(recording, level, settings or FeatureSettings()), recording.inputs()
    measures = _available(level, inputs) if required is None else _required(level, inputs, required)
    return measured(gaze, measures, spread)


def gaze_of(recording: Recording, level: str, settings: FeatureSettings) -> Gaze:
    check_level(level)
    inputs = recording.inputs()
    fixations = fixations_that_count(recording, level, inputs)
    if level == "trial" and "line" in inputs:
        fixations = with_departures(fixations, recording.fixations)
    samples = without_useless_pupil(recording.samples, settings.pupil)
    return Gaze(replace(recording, fixations=fixations, samples=samples), settings, level)


def measured(gaze: Gaze, measures: list[Measure], spread: Spread | None = None) -> pd.DataFrame:
    fixations, level = gaze.fixations, gaze.level
    if spread:
        values = pd.concat(
            spread([partial(_all_values, measures, part) for part in _parts(gaze)]), ignore_index=True
        )
    else:
        values = _all_values(measures, gaze)
    unsampled = _unsampled(values, measures, gaze)
    keys = fixations[key_columns(level, fixations.columns)]
    if level == "fixation":
        return pd.concat([keys, values.add_suffix("__value")], axis=1)
    return _aggregate(keys, values, unsampled, measures, level)


def _available(level: str, inputs: set[str]) -> list[Measure]:
    measures = [entry for entry in registered_measures() if level in entry.levels]
    measures = [
        entry
        for entry in measures
        if entry.instead_of is None or (entry.instead_of not in inputs and inputs.issuperset(entry.inputs))
    ]
    for absent in sorted({name for entry in measures for name in entry.inputs} - inputs):
        affected = [entry.key for entry in measures if absent in entry.inputs]
        notice(f"Left out for lack of {describe_input(absent)}: {some(affected)}.")
    return [entry for entry in measures if inputs.issuperset(entry.inputs)]


def _required(level: str, inputs: set[str], required: Collection[str]) -> list[Measure]:
    measures = [entry for entry in registered_measures() if entry.key in required and level in entry.levels]
    if unknown := sorted(set(required) - {entry.key for entry in measures}):
        raise InputError(
            f"These measures are needed but not registered at the {level} level: {some(unknown)}. "
            "Load the code that registers them, or give a feature table."
        )
    if absent := sorted({name for entry in measures for name in entry.inputs} - inputs):
        affected = [entry.key for entry in measures if not inputs.issuperset(entry.inputs)]
        raise InputError(
            f"The data lack {' and '.join(map(describe_input, absent))}, needed for {some(affected)}. "
            "Add that input, or use a model that was trained without it."
        )
    return measures


def _parts(gaze: Gaze) -> Iterator[Gaze]:
    """A measure's values depend on their own trial alone, so any grouping of trials gives the same."""
    trials = list(rows_by_trial(gaze.fixations))
    samples_of = {} if gaze.samples is None else rows_by_trial(gaze.samples)
    for first in range(0, len(trials), _TRIALS_IN_A_JOB):
        own = gaze.fixations[(gaze.trial >= first) & (gaze.trial < first + _TRIALS_IN_A_JOB)]
        samples = gaze.samples
        if samples is not None:
            rows = [samples_of.get(trial, slice(0)) for trial in trials[first : first + _TRIALS_IN_A_JOB]]
            samples = pd.concat([samples.iloc[one] for one in rows])
        yield Gaze(Recording(own.reset_index(drop=True), samples, gaze.code), gaze.settings, gaze.level)


def _all_values(measures: list[Measure], gaze: Gaze) -> pd.DataFrame:
    return _frame({entry.key: values_of(entry, gaze) for entry in measures}, len(gaze.fixations))


def values_of(entry: Measure, gaze: Gaze) -> Floats:
    values = np.asarray(entry.compute(gaze), dtype=float)
    if values.shape != (len(gaze.fixations),):
        raise InputError(
            f"The measure '{entry.key}' must return one number for each of the {len(gaze.fixations):,} "
            f"fixations, but returned the shape {values.shape}."
        )
    return np.where(np.isinf(values), np.nan, values)


def _unsampled(values: pd.DataFrame, measures: list[Measure], gaze: Gaze) -> dict[str, Bools]:
    """For each measure made from samples or code: whether a fixation gave it nothing to work on.

    Those of fixations on another clock than the samples are taken out of `values`.
    """
    flags: dict[str, Bools] = {}
    sampled = [entry.key for entry in measures if set(entry.inputs) & set(SAMPLE_INPUTS)]
    astray = np.zeros(len(values), dtype=bool)
    if sampled and gaze.samples is not None:
        astray = off_the_clock(gaze.fixations, gaze.samples)
    for name in (*SAMPLE_INPUTS, SOURCE_INPUT):
        if keys := [entry.key for entry in measures if name in entry.inputs]:
            lacking = np.bincount(gaze.trial, ~np.isnan(values[keys].to_numpy()).all(axis=1))[gaze.trial] == 0
            flags |= {key: lacking | astray if key in sampled else lacking for key in keys}
            if lacking.any():
                message = f"It has nothing usable in {describe_input(name)}."
                remedy = f"The measures made from {describe_input(name)} are missing there."
                warn("no_input", message, remedy, trials_in(gaze.fixations[lacking]))
    if astray.any():
        values.loc[astray, sampled] = np.nan
    return flags


def _aggregate(
    keys: pd.DataFrame, values: pd.DataFrame, unsampled: dict[str, Bools], measures: list[Measure], level: str
) -> pd.DataFrame:
    row = keys.groupby(list(keys.columns)).ngroup().to_numpy()
    first = np.unique(row, return_index=True)[1]
    grouped = values.groupby(row)

    @cache
    def of_all(statistic: str) -> Floats:
        return (grouped.first() if statistic == "value" else grouped.agg(statistic)).to_numpy()

    features = {}
    for position, entry in enumerate(measures):
        for statistic in entry.statistics_at(level):
            column = of_all(statistic)[:, position]
            # An empty sum is 0, but an absent input must not pass for one.
            if statistic == "sum" and entry.key in unsampled:
                column = np.where(np.bincount(row, ~unsampled[entry.key]) == 0, np.nan, column)
            features[f"{entry.key}__{statistic}"] = column
    return pd.concat([keys.iloc[first].reset_index(drop=True), _frame(features, len(first))], axis=1)


def _frame(columns: dict[str, Floats], length: int) -> pd.DataFrame:
    """In one block, which pandas handles many times faster."""
    return pd.DataFrame(np.reshape(list(columns.values()), (-1, length)).T, columns=list(columns), copy=False)
