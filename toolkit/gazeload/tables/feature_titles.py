"""Features and their measures in plain words.

`fixation__duration__mean_trial_z` has a measure (`fixation__duration`), a statistic (`mean`) and a form that
is relative to the trial (`_trial_z`). A title may name the first, the first two, or all three.
"""

import re

from gazeload.tables.inputs import Inputs
from gazeload_features.core.registry import MEASURES
from gazeload_features.core.statistics import STATISTICS
from gazeload_pipelines.data.dataset import HISTORY_COLUMNS

_STATISTIC_PHRASES = {
    "mean": "mean {}",
    "sum": "total {}",
    "max": "greatest {}",
    "min": "least {}",
    "median": "median {}",
    "std": "variability of {}",
}
_BINARY_UNIT = "0/1"
_BINARY_PHRASES = {"mean": "rate of {}", "max": "presence of {}"}
_RELATIVE_FORMS = {
    "_trial_z": ", relative to the trial",
    "_trial_share": ", as a share of the trial",
    "_trial_rank": ", as a rank in the trial",
}
# The measures of the pupil's window share a title, and differ in what they take of the window.
_PUPIL_VARIANTS = {
    "sum": " (window's sum)",
    "max": " (window's highest)",
    "min": " (window's lowest)",
    "median": " (window's median)",
}
_HISTORY_TITLES = {name: f"earlier labels of the same {unit}" for unit, name in HISTORY_COLUMNS.items()}
_FEATURE_NAME = re.compile(r"\b[a-z]+__\w+__\w+")


def measure_title(column: str) -> str:
    """Name a column's measure. One that has no title is named by its words."""
    key, _ = _measure_and_statistic(column)
    if key in MEASURES and MEASURES[key].title:
        return MEASURES[key].title
    return " ".join(key.replace("_", " ").split())


def statistic_title(column: str) -> str:
    """Name a column's measure with its statistic, as in "mean fixation duration"."""
    key, statistic = _measure_and_statistic(column)
    title = measure_title(column)
    if key.startswith("pupil__"):
        title += _PUPIL_VARIANTS.get(key.rpartition("_")[2], "")
    if key == "scanpath__mean_degree":
        title += " by mean degree"
    if statistic in _BINARY_PHRASES and _measure_unit(key) == _BINARY_UNIT:
        return _BINARY_PHRASES[statistic].format(title.removeprefix("number of "))
    return _STATISTIC_PHRASES.get(statistic, "{}").format(title)


def feature_title(column: str) -> str:
    """Name any feature in full. No two built-in features have the same title."""
    if column in _HISTORY_TITLES:
        return _HISTORY_TITLES[column]
    base = base_feature(column)
    suffix = column.removeprefix(base)
    return statistic_title(base) + _RELATIVE_FORMS.get(suffix, "")


def measure_titles(inputs: Inputs) -> dict[str, str]:
    """Map each of a model's features to its measure's title, which statistics and relative forms share."""
    titles = dict(_HISTORY_TITLES)
    for column in inputs.groups:
        title = _time_title(column, inputs) if column in inputs.as_time else measure_title(column)
        for name in inputs.with_derived([column]):
            titles[name] = title
    return titles


def statistic_titles(inputs: Inputs) -> dict[str, str]:
    """Map each of a model's features to the title of its statistic, which is what has a direction."""
    titles = dict(_HISTORY_TITLES)
    for column in inputs.groups:
        if column not in inputs.as_time:
            title = statistic_title(column)
        elif column == inputs.dwell:
            title = _time_title(column, inputs)
        else:
            title = f"{_time_title(column, inputs)} (by way of {statistic_title(column)})"
        titles[column] = title
        for name in inputs.derived_from(column):
            titles[name] = f"{title}, relative to the trial"
    return titles


def with_plain_names(text: str) -> str:
    """Put the title before each feature that a message names."""
    return _FEATURE_NAME.sub(lambda match: f"{feature_title(match[0])} ({match[0]})", text)


def base_feature(column: str) -> str:
    """Remove the suffix of a form that is relative to the trial, if the column has one."""
    for suffix in _RELATIVE_FORMS:
        if column.endswith(suffix):
            return column.removesuffix(suffix)
    return column


def unit_of(column: str) -> str:
    """Return a column's unit, or "" if it is unknown. A sum of zeros and ones is a count."""
    key, statistic = _measure_and_statistic(column)
    unit = _measure_unit(key)
    if unit == _BINARY_UNIT and statistic == "sum":
        return "count"
    return unit


def _measure_unit(key: str) -> str:
    return MEASURES[key].unit if key in MEASURES else ""


def _time_title(column: str, inputs: Inputs) -> str:
    """Name a feature of the group `time`. A total grows with reading, and must not pass for its measure."""
    return "reading time" if column == inputs.dwell else "amount of reading"


def _measure_and_statistic(column: str) -> tuple[str, str]:
    """Split `<group>__<measure>__<statistic>` before its statistic. Any other name has none."""
    key, _, statistic = column.rpartition("__")
    if "__" in key and statistic in (*STATISTICS, "value"):
        return key, statistic
    return column, ""
