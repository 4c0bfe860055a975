"""The measures that can be compared: their names, their titles and their scales."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache, cached_property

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
# The title and the unit of each figure that `describe` makes itself.
_OWN = {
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
_TIMES_AND_COUNTS = ("s", "ms", "count")
# A label without a unit is taken as a time or a count if it has more values than a rating, and this skew.
_MOST_STEPS, _SKEWED = 11, 1


@dataclass(frozen=True)
class Compared:
    """A measure with its value in each trial."""

    name: str
    title: str
    unit: str
    values: pd.Series

    @cached_property
    def is_ratio(self) -> bool:
        """Whether it is a time or a count. No group is looked at for this, so it can't favour a result."""
        is_skewed = not self.unit and self.values.nunique() > _MOST_STEPS and self.values.skew() > _SKEWED
        return bool((self.unit in _TIMES_AND_COUNTS or is_skewed) and self.values.min() >= 0)

    @cached_property
    def added(self) -> float:
        """What is added before the logarithm is taken, which 0 does not have."""
        if not self.is_ratio:
            return np.nan
        return 0 if self.values.min() > 0 else np.nan_to_num(self.values[self.values > 0].min() / 2, nan=1)

    @cached_property
    def tested(self) -> pd.Series:
        return np.log(self.values + self.added) if self.is_ratio else self.values


def title_of(name: str) -> str:
    """The plain name of a column of the table of trials."""
    if name.startswith(KIND_PREFIX):
        return f"share of the dwell on {name.removeprefix(KIND_PREFIX)} tokens"
    return _OWN[name][0] if name in _OWN else name.replace("_", " ")


def area_measures(trials: pd.DataFrame, areas: pd.DataFrame) -> dict[str, tuple[str, str, Compared]]:
    """Each measure in each area, as in `dwell_ms_in_loop`, with the names of the measure and the area."""
    found = {}
    for area, own in areas.groupby(AREA, sort=False) if len(areas) else ():
        values = trials[TRIAL_KEYS].merge(own, "left").set_axis(trials.index)
        for column, (measure, _) in area_columns().items():
            if column in values:
                name, title = f"{column}_in_{area}", f"{measure.title or title_of(column)} in '{area}'"
                found[name] = column, area, Compared(name, title, measure.unit, values[column])
    return found


def chosen_measures(
    names: Sequence[str],
    trials: pd.DataFrame,
    areas: pd.DataFrame,
    given_areas: Sequence[str],
    labels: pd.DataFrame,
    features: Callable[[], pd.DataFrame],
) -> list[Compared]:
    """Those that are named, or else the usual ones. `features` gives the trials' feature table on demand."""
    own = {
        name: Compared(name, title_of(name), _OWN.get(name, ("", "ratio"))[1], trials[name].astype(float))
        for name in trials.columns.drop(TRIAL_KEYS)
    }
    in_areas = area_measures(trials, areas)
    if not names:
        usual = [one for name, one in own.items() if name in _USUAL or name.startswith(KIND_PREFIX)]
        return usual + [
            one
            for column, area, one in in_areas.values()
            if column in _USUAL_IN_AREAS and area in given_areas
        ]
    offered = own | {name: one for name, (*_, one) in in_areas.items()}
    offered |= {name: Compared(name, f"label '{name}'", "", values) for name, values in labels.items()}
    features, chosen = cache(features), dict[str, Compared]()
    for name in names:
        found = [offered[one] for one in _matching(name, list(offered))] or [
            one
            for column, area, one in in_areas.values()
            if _matching(name, [column, f"{AREA}__{column}"]) and (area in given_areas or not given_areas)
        ]
        if not (found := found or _features_named(name, trials, features())):
            raise InputError(
                f"{argument('measures')} names '{name}', which this study does not have. Name a label of "
                "trials that is a number, a feature of trials from the feature reference, or "
                f"any of: {some(offered, 40)}."
            )
        chosen |= {one.name: one for one in found}
    return list(chosen.values())


def _features_named(name: str, trials: pd.DataFrame, table: pd.DataFrame) -> list[Compared]:
    """A measure's name, with or without its group, stands for its mean or else its first statistic."""
    columns = [one for one in table.select_dtypes("number") if "__" in one]
    stands_for: dict[str, str] = {}
    for one in sorted(columns, key=lambda column: not column.endswith("__mean")):
        stands_for.setdefault(measure_key(one), one)
    found = _matching(name, columns) or [
        one for key, one in stands_for.items() if _matching(name, [key, key.partition("__")[2]])
    ]
    values = trials[TRIAL_KEYS].merge(table[[*TRIAL_KEYS, *found]], "left").set_axis(trials.index)
    units = {one: MEASURES[key].unit for one in found if (key := measure_key(one)) in MEASURES}
    return [
        Compared(one, statistic_title(one), units.get(one, ""), values[one].astype(float)) for one in found
    ]


def _matching(pattern: str, names: Sequence[str]) -> list[str]:
    wanted = normal_name(pattern)
    exact = [name for name in names if normal_name(name) == wanted]
    return exact or [name for name in names if fnmatchcase(normal_name(name), wanted)]
