"""The measures that can be compared: their names, their titles and their scales."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from gazeload.analysis.describe.reading import FIXATIONS, READING_ORDER, READING_TIME
from gazeload.io.raw_table import normal_name
from gazeload.tables.feature_titles import statistic_title
from gazeload_base.errors import InputError, argument
from gazeload_base.wording import some
from gazeload_features.core.areas import area_columns
from gazeload_features.core.levels import AREA, TRIAL_KEYS
from gazeload_features.core.registry import MEASURES, measure_key

KIND_PREFIX = "dwell_on_"
# For the figures that `describe` makes itself. Any other is a ratio, and has its name as its title.
_TITLES_AND_UNITS = {
    READING_TIME: ("reading time", "s"),
    FIXATIONS: ("number of fixations", "count"),
    "mean_fixation_ms": ("mean fixation duration", "ms"),
    "seconds": ("length of the trial", "s"),
    "all_fixations": ("number of all fixations", "count"),
    "vertical_next": ("share of vertical next moves", "ratio"),
    "vertical_later": ("share of vertical later moves", "ratio"),
    "down_to_next_line": ("share of moves down to the next line", "ratio"),
    "down_to_later_line": ("share of moves down to any line", "ratio"),
    "horizontal_later": ("share of horizontal later moves", "ratio"),
}
_USUAL = (READING_TIME, FIXATIONS, "mean_fixation_ms", *READING_ORDER)
_USUAL_IN_AREAS = ("dwell_ms", "fixations", "entries")
_UNITS_OF_TIMES_AND_COUNTS = ("s", "ms", "count")
# A label without a unit is taken as a time or a count if it has more values than a rating, and is skewed.
_MOST_STEPS_OF_A_RATING = 11
_LEAST_SKEW = 1
_MOST_NAMED = 40


@dataclass(frozen=True)
class ComparedMeasure:
    """A measure with its value in each trial."""

    name: str
    title: str
    unit: str
    values: pd.Series

    @cached_property
    def is_ratio(self) -> bool:
        """Whether it is a time or a count. No group is looked at for this, so it can't favour a result."""
        if self.unit:
            is_time_or_count = self.unit in _UNITS_OF_TIMES_AND_COUNTS
        else:
            has_many_values = self.values.nunique() > _MOST_STEPS_OF_A_RATING
            is_time_or_count = has_many_values and self.values.skew() > _LEAST_SKEW
        return bool(is_time_or_count and self.values.min() >= 0)

    @cached_property
    def added(self) -> float:
        """What is added before the logarithm is taken: half the least positive value, if any is 0."""
        if not self.is_ratio:
            return np.nan
        if self.values.min() > 0:
            return 0
        smallest_positive = self.values[self.values > 0].min()
        return np.nan_to_num(smallest_positive / 2, nan=1)

    @cached_property
    def tested(self) -> pd.Series:
        """The values as the model gets them: logarithms for a time or a count."""
        return np.log(self.values + self.added) if self.is_ratio else self.values


class _InArea(NamedTuple):
    """A `column` of the table of areas, for one `area`."""

    column: str
    area: str
    measure: ComparedMeasure


def title_of(name: str) -> str:
    """Give a column of the table of trials its plain name."""
    if name.startswith(KIND_PREFIX):
        return f"share of the dwell on {name.removeprefix(KIND_PREFIX)} tokens"
    if name in _TITLES_AND_UNITS:
        return _TITLES_AND_UNITS[name][0]
    return name.replace("_", " ")


def chosen_measures(
    patterns: Sequence[str],
    trials: pd.DataFrame,
    areas: pd.DataFrame,
    user_areas: Sequence[str],
    labels: pd.DataFrame,
    feature_table: Callable[[], pd.DataFrame],
) -> list[ComparedMeasure]:
    """Find the measures that the patterns name. Without any, return the usual ones.

    A pattern is tried on the trials' measures and labels, then on the measures of areas without the area's
    name, and last on the trials' features. Those are slow, so `feature_table` computes them on demand.
    """
    offered = _trial_measures(trials)
    in_areas = _area_measures(trials, areas)
    if not patterns:
        return _usual_measures(offered.values(), in_areas.values(), user_areas)

    for name, entry in in_areas.items():
        offered[name] = entry.measure
    for name, values in labels.items():
        offered[name] = ComparedMeasure(name, f"label '{name}'", "", values)
    feature_table = cache(feature_table)
    chosen = {}
    for pattern in patterns:
        matches = (
            [offered[name] for name in _matching(pattern, list(offered))]
            or _matching_in_each_area(pattern, in_areas.values(), user_areas)
            or _matching_features(pattern, trials, feature_table())
        )
        if not matches:
            raise InputError(
                f"{argument('measures')} names '{pattern}', which this study does not have. Name a label of "
                "trials that is a number, a feature of trials from the feature reference, or "
                f"any of: {some(offered, _MOST_NAMED)}."
            )
        for measure in matches:
            chosen[measure.name] = measure
    return list(chosen.values())


def _trial_measures(trials: pd.DataFrame) -> dict[str, ComparedMeasure]:
    measures = {}
    for name in trials.columns.drop(TRIAL_KEYS):
        _, unit = _TITLES_AND_UNITS.get(name, ("", "ratio"))
        measures[name] = ComparedMeasure(name, title_of(name), unit, trials[name].astype(float))
    return measures


def _area_measures(trials: pd.DataFrame, areas: pd.DataFrame) -> dict[str, _InArea]:
    """Take each measure in each area, under a name such as `dwell_ms_in_loop`."""
    if areas.empty:
        return {}
    measures = {}
    for area, rows in areas.groupby(AREA, sort=False):
        values = _for_each_trial(rows, trials)
        for column, (definition, _) in area_columns().items():
            if column in values:
                name = f"{column}_in_{area}"
                title = f"{definition.title or title_of(column)} in '{area}'"
                measures[name] = _InArea(
                    column, area, ComparedMeasure(name, title, definition.unit, values[column])
                )
    return measures


def _usual_measures(
    of_trials: Iterable[ComparedMeasure], in_areas: Iterable[_InArea], user_areas: Sequence[str]
) -> list[ComparedMeasure]:
    """Select the leading measures of each of the user's areas, and then those of trials."""
    usual = [
        measure for column, area, measure in in_areas if column in _USUAL_IN_AREAS and area in user_areas
    ]
    usual.sort(key=lambda measure: not measure.name.startswith("dwell_ms"))
    usual += [
        measure for measure in of_trials if measure.name in _USUAL or measure.name.startswith(KIND_PREFIX)
    ]
    return usual


def _matching_in_each_area(
    pattern: str, in_areas: Iterable[_InArea], user_areas: Sequence[str]
) -> list[ComparedMeasure]:
    """Take a name such as `dwell_ms` for that measure in each of the user's areas, or else in all areas."""
    return [
        measure
        for column, area, measure in in_areas
        if _matching(pattern, [column, f"{AREA}__{column}"]) and (area in user_areas or not user_areas)
    ]


def _matching_features(pattern: str, trials: pd.DataFrame, table: pd.DataFrame) -> list[ComparedMeasure]:
    """Find features by their full names, or else by the names of their measures."""
    features = [name for name in table.select_dtypes("number") if "__" in name]
    names = _matching(pattern, features) or _main_statistics(pattern, features)
    values = _for_each_trial(table[[*TRIAL_KEYS, *names]], trials)
    measures = []
    for name in names:
        key = measure_key(name)
        unit = MEASURES[key].unit if key in MEASURES else ""
        measures.append(ComparedMeasure(name, statistic_title(name), unit, values[name].astype(float)))
    return measures


def _main_statistics(pattern: str, features: list[str]) -> list[str]:
    """Take a measure's name, with or without its group, for its mean or else its first statistic."""
    main_statistic: dict[str, str] = {}
    for feature in sorted(features, key=lambda name: not name.endswith("__mean")):
        main_statistic.setdefault(measure_key(feature), feature)
    return [
        feature
        for key, feature in main_statistic.items()
        if _matching(pattern, [key, key.partition("__")[2]])
    ]


def _matching(pattern: str, names: Sequence[str]) -> list[str]:
    """Select the names that equal the pattern, or else those that match its wildcards."""
    wanted = normal_name(pattern)
    equal = [name for name in names if normal_name(name) == wanted]
    return equal or [name for name in names if fnmatchcase(normal_name(name), wanted)]


def _for_each_trial(rows: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    return trials[TRIAL_KEYS].merge(rows, "left").set_axis(trials.index)
